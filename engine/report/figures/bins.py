"""A metagenome's contigs and bins."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from fastmotif.engine.formats.results import Result
from fastmotif.engine.report.figures.motifs import motif_name
from fastmotif.engine.report.figures.parts import (
    GREY,
    PALE,
    PALETTE,
    SHAPES,
    Row,
    Spec,
    category,
    data,
    layer,
    number,
    tooltip,
)

MOST_CONTIGS_DRAWN = 4_000  # more would only hide one another, and weigh on the page
MOST_BINS_NAMED = 28  # in the legend, each with its own pair of colour and shape
CELL = 15


def bins_by_size(result: Result) -> list[str]:
    rows = sorted(result.table("bin_summary").to_pylist(), key=lambda row: -row["length"])
    return [str(row["bin"]) for row in rows]


def contig_figure(result: Result, contigs: pa.Table) -> Spec:
    """The longest contigs on the first two principal components of their methylation."""
    placed = np.flatnonzero(np.isfinite(contigs["pc1"].to_numpy().astype(float)))
    drawn = placed[np.argsort(-contigs["length"].to_numpy()[placed], kind="stable")[:MOST_CONTIGS_DRAWN]]
    rows = contigs.select(["contig", "length", "bin", "pc1", "pc2"]).take(drawn).to_pylist()
    looks = {
        name: (PALETTE[index % len(PALETTE)], SHAPES[index % len(SHAPES)])
        for index, name in enumerate(bins_by_size(result)[:MOST_BINS_NAMED])
    }
    for row in rows:
        row["group"] = "undecided" if row["bin"] is None else str(row["bin"])
        if row["bin"] is not None and row["group"] not in looks:
            row["group"] = "smaller bins"
    groups = {row["group"] for row in rows}
    looks |= {
        name: (grey, "cross")
        for name, grey in (("smaller bins", GREY), ("undecided", PALE))
        if name in groups
    }
    rows.sort(key=lambda row: row["bin"] is not None)  # the undecided lie underneath
    legend = {"columns": 1 + len(looks) // 22, "symbolOpacity": 1, "symbolSize": 70}
    encoding = {
        "x": number(
            "pc1", "First principal component", scale={"zero": False, "padding": 12}, axis={"tickCount": 6}
        ),
        "y": number(
            "pc2", "Second principal component", scale={"zero": False, "padding": 12}, axis={"tickCount": 6}
        ),
        **{
            channel: category(
                "group",
                "Bin",
                scale={"domain": [*looks], "range": [look[part] for look in looks.values()]},
                legend=legend,
            )
            for part, channel in enumerate(("color", "shape"))
        },
        "size": number(
            "length",
            scale={"type": "sqrt", "range": [8, 80] if len(rows) > 1_000 else [20, 160]},
            legend=None,
        ),
        "tooltip": tooltip("contig", "bin", "length"),
    }
    figure = {
        "width": 480,
        "height": 400,
        "data": data(rows),
        **layer("point", encoding, filled=True, opacity=0.65),
    }
    if len(drawn) < len(placed):
        figure["title"] = {
            "text": f"The {len(drawn):,} longest of {len(placed):,} contigs",
            "fontWeight": "normal",
        }
    return figure


def motifs_of_bins(result: Result) -> dict[str, list[str]]:
    """The motifs called in each bin, from the largest bin down."""
    motifs: dict[str, list[str]] = {name: [] for name in bins_by_size(result)}
    for row in result.table("motifs").to_pylist():
        motifs.setdefault(str(row["bin"]), []).append(motif_name(row))
    return motifs


def profile_figure(result: Result, most_bins: int | None = None, most_motifs: int | None = None) -> Spec:
    """Bins by motifs. A dot marks the motifs that were called in a bin."""
    called = motifs_of_bins(result)
    bins = list(called)[:most_bins]
    motifs = list(dict.fromkeys(motif for name in bins for motif in called[name]))[:most_motifs]
    rows = [row | {"column": str(row["bin"])} for row in result.table("bin_profiles").to_pylist()]
    figure = heat_map(result, rows, "Bin", bins, motifs)
    dots = [{"column": name, "motif": motif} for name in bins for motif in called[name] if motif in motifs]
    figure["layer"].append(
        layer("point", {}, filled=True, color="white", stroke="black", strokeWidth=0.6, size=22, opacity=1)
        | {"data": data(dots)}
    )
    if len(bins) < len(called) or len(motifs) < len({motif for own in called.values() for motif in own}):
        text = f"The {len(bins)} largest of {len(called)} bins, and their first {len(motifs)} motifs"
        figure["title"] = {"text": text, "fontWeight": "normal"}
    return figure


def heat_map(result: Result, rows: Sequence[Row], title: str, columns: list[str], motifs: list[str]) -> Spec:
    """The level of each motif in each `column` of the rows. A cell without sites stays empty."""
    wanted_columns, wanted_motifs = set(columns), set(motifs)
    cells = [
        {"column": row["column"], "motif": name, "level": row["level"], "sites": row["sites"]}
        for row in rows
        if row["column"] in wanted_columns and row["sites"] and (name := motif_name(row)) in wanted_motifs
    ]
    if result.run.get("signal", "ipd_ratio") == "ipd_ratio":
        colour = number("level", "IPD ratio", legend={"values": [1, 2, 4, 8], "format": "d"})
        scale: Spec = {"type": "log", "domain": [1, 8], "clamp": True, "nice": False}
    else:
        colour, scale = number("level", "Modified reads", legend={"format": ".0%"}), {"domain": [0, 1]}
    colour["legend"] |= {"gradientLength": 90}
    colour["scale"] = scale | {"scheme": "yellowgreenblue"}
    roomy = len(columns) <= 12
    angle = 0 if max(map(len, columns), default=0) <= 2 + 3 * roomy else -90
    plain = {"domain": False, "ticks": False, "labelPadding": 4}
    axis = plain | {
        "orient": "top",
        "labelAngle": angle,
        **({"labelAlign": "left", "labelBaseline": "middle"} if angle else {}),
    }
    return {
        "width": {"step": 2 * CELL + 4 if roomy else CELL},
        "height": {"step": CELL},
        "data": data(cells),
        "encoding": {
            "x": category("column", title, scale={"domain": columns}, axis=axis),
            "y": category("motif", scale={"domain": motifs}, axis=plain),
        },
        "layer": [
            layer(
                "rect",
                {
                    "color": colour,
                    "tooltip": [{"field": "column", "title": title}, *tooltip("motif", "level", "sites")],
                },
                stroke="white",
                strokeWidth=0.5,
            )
        ],
    }
