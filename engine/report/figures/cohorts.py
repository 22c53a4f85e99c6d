"""A cohort's quality and calibration, a region against the cohort's band, and the power of a study."""

import json
import math

from fastmotif.engine.formats.results import Result
from fastmotif.engine.report.figures.parts import (
    BLUE,
    DASHED,
    GREY,
    SHAPES,
    VERMILION,
    Row,
    Spec,
    category,
    colours,
    data,
    drawn,
    layer,
    number,
    share,
    tooltip,
)

MOST_SAMPLES_LABELLED = 8
BAND, MEAN, REGION = "95% of the cohort", "cohort mean", "region"
BAND_BLUE, SHADE = "#A5D3F0", "#EEEEEE"
FLAT_SYMBOL, TALL_SYMBOL = "M-0.8,-0.2H0.8V0.2H-0.8Z", "M-0.4,-1.1H0.4V1.1H-0.4Z"  # for legends
OUTLIER_COUNTS = {1: "One outlier", 2: "Two alike", 3: "Three alike"}


def sample_figure(samples: list[Row]) -> Spec:
    """Each sample's depth against its mean methylation, and against its number of outlying sites."""
    columns = ("sample", "coverage", "mean_methylation", "outlier_sites")
    rows = [
        {name: row[name] for name in columns} | {"state": "flagged" if row["flagged"] else "not flagged"}
        for row in samples
    ]
    flagged = [row for row in rows if row["state"] == "flagged"]
    state: Spec = colours("state", {"not flagged": BLUE, "flagged": VERMILION}) | (
        {} if flagged else {"legend": None}
    )
    shape = state | {"scale": {**state["scale"], "range": SHAPES[:2]}}
    most = max((row["outlier_sites"] or 0 for row in rows), default=0)
    counts = [0, *(10**power for power in range(len(str(most)) + 1))]
    panels = []
    for y in (
        number(
            "mean_methylation",
            "Mean methylation",
            scale={"zero": False, "padding": 12},
            axis={"format": "~%", "tickCount": 5},
        ),
        number(
            "outlier_sites",
            "Outlying sites (q ≤ 0.05)",
            scale={"type": "symlog", "domain": [0, counts[-1]]},
            axis={"values": counts, "format": ",d"},
        ),
    ):
        place = {
            "x": number(
                "coverage", "Mean depth (reads)", scale={"zero": False, "padding": 12}, axis={"tickCount": 6}
            ),
            "y": y,
        }
        points = place | {"color": state, "shape": shape, "tooltip": tooltip(*columns)}
        names = layer("text", place | {"text": category("sample")}, align="left", dx=7, color=VERMILION)
        layers = [
            layer("point", points, filled=True, size=45),
            *drawn(names, flagged[:MOST_SAMPLES_LABELLED]),
        ]
        panels.append({"width": 260, "height": 220, "layer": layers})
    return {"data": data(rows), "hconcat": panels}


def calibration_figure(result: Result) -> Spec:
    """A Q-Q plot of all p-values, from their counts below a ladder of thresholds."""
    ladder = result.table("calibration").to_pylist()
    total = max((row["tests"] for row in ladder), default=0)
    lowest_p = {row["tests"]: row["p"] for row in reversed(ladder) if row["tests"] and row["p"] > 0}
    points = [
        {"expected": math.log10(total / tests), "observed": -math.log10(p), "p": p, "tests": tests}
        for tests, p in lowest_p.items()
    ]
    end = math.log10(max(total, 10))
    place = {
        "x": number("expected", "Expected −log10 p", axis={"tickCount": 6}),
        "y": number("observed", "Observed −log10 p", axis={"tickCount": 6}),
    }
    diagonal = [{"expected": at, "observed": at} for at in (0.0, end)]
    dots = place | {"tooltip": tooltip("p", "tests")}
    layers = [
        *drawn(layer("line", place, color=GREY, strokeDash=DASHED, strokeWidth=1), diagonal),
        *drawn(layer("point", dots, color=BLUE, filled=True, size=22, opacity=1), points),
    ]
    return {"width": 240, "height": 220, "layer": layers}


def region_figure(
    profile: list[Row], chrom: str, sample: str, title: Spec, called: list[Row], width: int = 430
) -> Spec:
    """Levels of CpGs against the cohort's band, with the `called` regions shaded.

    The band is a bar at each CpG, since nothing is known between them. The profile's rows have pos,
    methylated and depth; and mu, low and high where the cohort has a model.
    """
    covered = [row for row in profile if row["depth"]]
    band = {row["pos"]: {name: row[name] for name in ("pos", "mu", "low", "high")} for row in covered}
    points = [
        {"pos": row["pos"], "level": row["methylated"] / row["depth"], "reads": row["depth"]}
        for row in covered
    ]
    first, last = min(row["pos"] for row in profile), max(row["pos"] for row in profile)
    margin = max(2, round((last - first) / 50))
    x = number(
        "pos",
        f"Position on {chrom}",
        scale={"domain": [first - margin, last + margin], "nice": False, "zero": False},
        axis={"format": ",d", "tickCount": width // 110, "tickMinStep": 1, "labelBound": 20},
    )
    y = share("level", "Methylation")
    modelled = [row for row in band.values() if row["mu"] is not None]
    keys = {sample: (VERMILION, "circle")}
    keys |= {MEAN: (BLUE, FLAT_SYMBOL), BAND: (BAND_BLUE, TALL_SYMBOL)} if modelled else {}
    keys |= {REGION: (SHADE, "square")} if called else {}
    scale = {"domain": list(keys), "range": [colour for colour, _ in keys.values()]}
    symbols = {"expr": f"{json.dumps([symbol for _, symbol in keys.values()])}[datum.index]"}
    legend = {"orient": "bottom", "title": None, "symbolOpacity": 1, "symbolStrokeWidth": 0, "offset": 10}

    def of(name: str) -> Spec:
        return {"x": x, "fill": {"datum": name, "scale": scale, "legend": legend | {"symbolType": symbols}}}

    spans = [{"pos": row["start"] - margin // 2, "end": row["end"] + margin // 2} for row in called]
    size = number(
        "reads",
        scale={"type": "sqrt", "domain": [0, 50], "range": [4, 50], "clamp": True},
        legend={
            "title": "Reads",
            "values": [2, 10, 50],
            "symbolFillColor": VERMILION,
            "symbolStrokeWidth": 0,
        },
    )
    bars = of(BAND) | {"y": y | {"field": "low"}, "y2": {"field": "high"}}
    dots = of(sample) | {"y": y, "size": size, "tooltip": tooltip("pos", "level", "reads")}
    crowded = len(points) > len(band)  # with every sample
    layers = [
        *drawn(layer("rect", of(REGION) | {"x2": {"field": "end"}}, clip=True), spans),
        *drawn(layer("bar", bars, orient="vertical", size=4), modelled),
        *drawn(
            layer(
                "tick",
                of(MEAN) | {"y": y | {"field": "mu"}},
                orient="horizontal",
                size=6,
                thickness=2,
                opacity=1,
            ),
            modelled,
        ),
        *drawn(layer("circle", dots, opacity=0.3 if crowded else 0.85), points),
    ]
    return {"title": title, "width": width, "height": 170, "layer": layers}


def power_figure(table: list[Row]) -> Spec:
    """Power by cohort size and depth, for each number of outliers inside or outside the fit."""
    rows = sorted(map(dict, table), key=lambda row: (row["fit"] == "inside", row["outliers"]))
    for row in rows:
        count = OUTLIER_COUNTS.get(row["outliers"], f"{row['outliers']} alike")
        row["case"] = f"{count}, {row['fit']} the fit"
    sizes = sorted({row["samples"] for row in rows})
    x = number(
        "samples",
        "Samples in the cohort",
        scale={"type": "log", "nice": False, "padding": 8},
        axis={"values": sizes},
    )
    place = {"x": x, "y": share("power", "Power")}
    curve = place | {"stroke": category("depth", legend=None)}
    interval = curve | {"y": share("power_low", "Power"), "y2": {"field": "power_high"}}
    points = place | {
        "fill": category("depth", "Mean depth"),
        "shape": category("depth", "Mean depth", scale={"range": SHAPES}),
        "tooltip": tooltip("samples", "depth", "power"),
    }
    facet = {"column": category("case", sort=list(dict.fromkeys(row["case"] for row in rows)))}
    layers = [
        layer("line", curve, strokeWidth=1.5),
        layer("rule", interval),
        layer("point", points, filled=True, size=40, opacity=1),
    ]
    return {
        "data": data(rows),
        "facet": facet | {"row": category("method")},
        "spec": {"width": 190, "height": 190, "layer": layers},
    }
