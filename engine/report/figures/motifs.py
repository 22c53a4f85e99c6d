"""The evidence for a motif, and the coverage of a scan."""

import json
import math
from collections import defaultdict

from fastmotif.engine.formats.results import Result
from fastmotif.engine.report.figures.parts import (
    BLUE,
    GREEN,
    GREY,
    INK,
    PURPLE,
    VERMILION,
    Row,
    Spec,
    category,
    colours,
    data,
    guide,
    layer,
    level,
    number,
    tooltip,
)

HEIGHT = 170
THIN_TAIL = 0.002  # the share of sites left off either end of a histogram, lest a few stretch its axis
HEADROOM = 1.18  # for a legend above the tallest bar
FEWEST_SITES_FOR_MERGING = {
    1: 1500,
    2: 150,
    4: 0,
}  # neighbouring bars are merged, or few sites would look ragged
BASE_COLOURS = {"A": GREEN, "C": BLUE, "G": INK, "T": PURPLE}


def motif_name(row: Row) -> str:
    return f"{row['motif']}:{row['position']}"


def motif_figures(result: Result) -> dict[str, Spec]:
    """For each motif that has sites with reads: its distribution, its footprint and its neighbours."""
    signal = result.run.get("signal", "ipd_ratio")
    panels: dict[str, list[Spec]] = defaultdict(list)
    for table, draw in (
        ("distributions", _distribution),
        ("footprints", _footprint),
        ("neighbours", _neighbours),
    ):
        rows_of_motif: dict[str, list[Row]] = defaultdict(list)
        for row in result.table(table).to_pylist() if result.has(table) else []:
            if row["level"] is not None:
                rows_of_motif[motif_name(row)].append(row)
        for name, rows in rows_of_motif.items():
            if any(row["sites"] for row in rows if row.get("group") != "background"):
                panels[name].append(draw(rows, signal))
    independent = {"scale": {"color": "independent"}, "legend": {"color": "independent"}}
    return {name: {"title": name, "hconcat": own, "resolve": independent} for name, own in panels.items()}


def _panel(title: str, width: int, rows: list[Row], layers: list[Spec]) -> Spec:
    heading = {"text": title, "fontWeight": "normal", "fontSize": 12, "frame": "group"}
    return {"title": heading, "width": width, "height": HEIGHT, "data": data(rows), "layer": layers}


def _distribution(rows: list[Row], signal: str) -> Spec:
    counts = {
        group: [row["sites"] for row in rows if row["group"] == group] for group in ("background", "motif")
    }
    centres = [row["level"] for row in rows if row["group"] == "motif"]
    edges = _edges(centres, in_logs=signal == "ipd_ratio")
    merged = next(step for step, fewest in FEWEST_SITES_FOR_MERGING.items() if sum(counts["motif"]) >= fewest)
    points: list[Row] = []
    held = []
    for group, sites in counts.items():
        below, share = 0.0, 0.0
        for start in range(0, len(sites), merged):
            share = sum(sites[start : start + merged]) / (sum(sites) or 1)
            points.append({"group": group, "level": edges[start], "share": share})
            if below < 1 - THIN_TAIL and below + share > THIN_TAIL:
                held += [edges[start], edges[min(start + merged, len(sites))]]
            below += share
        points.append({"group": group, "level": edges[-1], "share": share})
    top = HEADROOM * max(point["share"] for point in points)
    legend = {"orient": "top-left", "direction": "horizontal", "offset": 4, "symbolType": "square"}
    encoding = {
        "x": level("level", signal, held, margin=0),
        "y": number("share", "Share of sites", stack=None, axis={"format": "~%", "tickCount": 4}),
        "color": colours("group", {"background": GREY, "motif": VERMILION}, **legend),
    }
    encoding["y"]["scale"] = {"domain": [0, top], "nice": False}
    if signal == "ipd_ratio" and {edges[0], edges[-1]} & set(held):
        encoding["x"]["title"] = "IPD ratio (the end bars are open)"
    style = {"interpolate": "step-after", "clip": True}
    layers = [
        layer("area", encoding, opacity=0.25, **style),
        layer("line", encoding, strokeWidth=1.5, **style),
    ]
    return _panel(f"Its {sum(counts['motif']):,} sites with reads", 220, points, layers)


def _edges(centres: list[float], in_logs: bool) -> list[float]:
    """The edges of a histogram's even bins."""
    if in_logs:
        return [math.exp(edge) for edge in _edges([math.log(centre) for centre in centres], in_logs=False)]
    half = (centres[1] - centres[0]) / 2
    return [centres[0] - half, *(centre + half for centre in centres)]


def _letter_axis(motif: Row, offsets: list[int], title: str, numbered: bool) -> Spec:
    """The motif's letters, at their offsets from the modified base."""
    letters = {str(index + 1 - motif["position"]): letter for index, letter in enumerate(motif["motif"])}
    letter = f"{json.dumps(letters)}[toString(datum.value)] || ''"
    modified = "datum.value == 0"
    axis = {
        "labelAngle": 0,
        "labelOverlap": False,
        "labelExpr": f"[{letter}, datum.value % 5 ? '' : format(datum.value, 'd')]" if numbered else letter,
        "labelColor": {"condition": {"test": modified, "value": VERMILION}, "value": INK},
        "labelFontWeight": {"condition": {"test": modified, "value": "bold"}, "value": "normal"},
    }
    scale = {"type": "band", "domain": list(range(min(offsets), max(offsets) + 1))}
    return {"field": "offset", "type": "ordinal", "title": title, "axis": axis, "scale": scale}


def _unmodified(signal: str) -> float:
    return 1.0 if signal == "ipd_ratio" else 0.0


def _footprint(rows: list[Row], signal: str) -> Spec:
    points = [{name: row[name] for name in ("offset", "level", "sites")} for row in rows if row["sites"]]
    encoding = {
        "x": _letter_axis(
            rows[0], [point["offset"] for point in points], "Offset on the modified strand, 5′ to 3′", True
        ),
        "y": level("level", signal, (point["level"] for point in points)),
        "y2": {"datum": _unmodified(signal)},
        "color": {"condition": {"test": "datum.offset == 0", "value": VERMILION}, "value": GREY},
        "tooltip": tooltip("offset", "level", "sites"),
    }
    return _panel(
        "Footprint",
        340,
        points,
        [layer("bar", encoding, orient="vertical", size=11), guide("y", _unmodified(signal))],
    )


def _neighbours(rows: list[Row], signal: str) -> Spec:
    columns = ("neighbour", "offset", "base", "sites", "level", "level_low", "level_high")
    points: list[Row] = [
        {name: row[name] for name in columns} | ({} if row["base"] else {"offset": 0, "base": ""})
        for row in rows
        if row["sites"]
    ]
    itself = [point for point in points if not point["base"]]
    for point in points:  # a column's letters stand side by side, about its middle
        column = sorted(other["base"] for other in points if other["offset"] == point["offset"])
        point["place"] = column.index(point["base"]) - (len(column) - 1) / 2
    offsets = [point["offset"] for point in points]
    levels = [point["level"] for point in points] + [point["level_high"] for point in itself]
    place = {
        "x": _letter_axis(rows[0], offsets, "Letter that is changed", False),
        "xOffset": number("place", scale={"domain": [-2, 2]}),
        "y": level("level", signal, levels),
    }
    interval = place | {"y": place["y"] | {"field": "level_low"}, "y2": {"field": "level_high"}}
    letter = place | {
        "text": category("base"),
        "color": colours("base", BASE_COLOURS) | {"legend": None},
        "tooltip": tooltip("neighbour", "level", "sites"),
    }
    layers = [
        guide("y", _unmodified(signal)),
        *(guide("y", point["level"], VERMILION) for point in itself),
        layer("rule", interval, color=GREY, opacity=0.4, clip=True),
        layer("text", letter, fontSize=10, fontWeight="bold"),
        layer("point", place, color=VERMILION, filled=True, size=50, opacity=1)
        | {"transform": [{"filter": "datum.base == ''"}]},
    ]
    width = min(max(32 * (max(offsets) - min(offsets) + 1), 220), 460)
    return _panel("The motif (dot) and its one-letter neighbours", width, points, layers)


def coverage_figure(result: Result) -> Spec:
    rows = sorted(result.table("coverage").to_pylist(), key=lambda row: row["coverage"])
    width = rows[1]["coverage"] - rows[0]["coverage"] if len(rows) > 1 else 1
    total, below, points = sum(row["sites"] for row in rows), 0, []
    for row in rows:
        if below < (1 - THIN_TAIL) * total:
            edges = {"from": row["coverage"] - 0.5, "to": row["coverage"] + width - 0.5}
            points.append(row | edges | {"share": row["sites"] / total})
        below += row["sites"]
    axis = {"tickMinStep": 1, "format": "d", "tickCount": min(len(points), 8)}
    encoding = {
        "x": number(
            "from", "Reads of a site, on its own strand", scale={"nice": False, "zero": False}, axis=axis
        ),
        "x2": {"field": "to"},
        "y": number("share", "Share of sites", axis={"format": "~%", "tickCount": 4}),
        "y2": {"datum": 0},
        "tooltip": tooltip("coverage", "sites"),
    }
    bars = layer("rect", encoding, color=BLUE, stroke="white", strokeWidth=0.5)
    return {"width": 420, "height": HEIGHT, "data": data(points), **bars}
