"""The figures of the motif experiments."""

from motif_experiments import METHODS

from fastmotif.engine.report.figures.parts import BLUE, GREEN, VERMILION, category, data, layer, number, share

# Each method's marks are hollow and of their own size, so that all show where they agree.
LOOKS = {
    "stroke": (VERMILION, BLUE, GREEN),
    "shape": ("triangle-up", "circle", "square"),
    "size": (35, 75, 115),
}


def steps(field, title, format):
    return {"field": field, "type": "ordinal", "title": title, "axis": {"labelAngle": 0, "format": format}}


def curves(rows, x, y, panel, legend=False):
    """A panel for each value of `panel`, and in it a curve for each method."""
    drawn = [index for index, name in enumerate(METHODS) if any(row["method"] == name for row in rows)]
    looks = {
        channel: category(
            "method",
            scale={
                "domain": [list(METHODS)[index] for index in drawn],
                "range": [values[index] for index in drawn],
            },
            legend={"orient": "top"} if legend else None,
        )
        for channel, values in LOOKS.items()
    }
    place = {"x": x, "y": y}
    layers = [
        layer("line", place | {"color": looks["stroke"] | {"legend": None}}, strokeWidth=1.2),
        layer("point", place | looks, strokeWidth=1.5, opacity=1),
    ]
    return {
        "data": data(rows),
        "facet": category(panel, sort=list(dict.fromkeys(row[panel] for row in rows))),
        "spec": {"width": 190, "height": 130, "layer": layers},
    }


def stacked(*figures):
    return {
        "vconcat": list(figures),
        "spacing": 12,
        "resolve": {"scale": dict.fromkeys(LOOKS, "independent")},
    }


def mean(field, title):
    return share(field, title) | {"aggregate": "mean"}


def three_rows(rows, x, panel):
    """Recovery, spare calls, and the rank of each organism's first motif if it is a plain one."""
    firsts = {row["organism"]: row["motif"] for row in reversed(rows)}
    ranked = [
        row | {panel: f"{row['motif']}, {row[panel]}"}
        for row in rows
        if row["motif"] == firsts[row["organism"]] and row["rank"]
    ]
    rank = number(
        "rank", "Rank by LLR", scale={"type": "log", "reverse": True}, axis={"values": [1, 10, 100, 1000]}
    )
    spare = number("spare_calls", "False or spare calls", aggregate="max", axis={"tickMinStep": 1})
    return stacked(
        curves(rows, x, mean("recovered", "Motifs recovered"), panel, legend=True),
        curves(rows, x, spare, panel),
        curves(ranked, x, rank, panel),
    )


def coverage(rows):
    return three_rows(rows, steps("coverage", "Coverage", "~g"), "organism")


def dilution(rows):
    rows = [row | {"case": f"{row['organism']}, {row['coverage']}x"} for row in rows]
    return three_rows(rows, steps("unmethylated", "Unmethylated reads", ".0%"), "case")


def mixtures(rows):
    x = steps("coverage", "Coverage of C. salexigens", "d")
    return stacked(
        curves(rows, x, mean("placed", "Bases in the right bin"), "organism", legend=True),
        curves(rows, x, mean("before", "Motifs, before binning"), "organism"),
        curves(rows, x, mean("after", "Motifs, after binning"), "organism"),
    )
