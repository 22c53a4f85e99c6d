"""Any site or range of a cohort, drawn from the counts that its result keeps."""

import numpy as np
import pyarrow.compute as pc

from fastmotif.engine.cohort import load_range
from fastmotif.engine.cohort.distribution import level_band, pmf
from fastmotif.engine.errors import DataError, UsageError
from fastmotif.engine.formats.names import chromosome_key
from fastmotif.engine.formats.results import Result
from fastmotif.engine.report.figures.cohorts import region_figure
from fastmotif.engine.report.figures.parts import (
    BLUE,
    GREEN,
    INK,
    ORANGE,
    PURPLE,
    SKY,
    VERMILION,
    Row,
    Spec,
    category,
    data,
    drawn,
    layer,
    number,
    share,
)

NO_MODEL = "Not tested: too few comparable samples have reads here"
WIDTH = 420
LONGEST_RANGE = 2_000_000  # the counts of every sample are loaded
MOST_SITES, MOST_POINTS = 1_000, 20_000  # in a range; more would be a smear
MOST_SAMPLES_NAMED = 60
DEEPEST_DRAWN = 500  # at greater depths, the expected counts look the same
GROUP_COLOURS = [BLUE, ORANGE, GREEN, PURPLE, SKY]  # vermilion is for the chosen sample


def range_figure(
    result: Result, chrom: str, start: int, end: int, sample: str | None, width: int = 640
) -> Spec:
    """One sample, or all of them, against the band of the samples that it was compared with."""
    place = f"{chrom}:{start:,}-{end:,}"
    if end - start > LONGEST_RANGE:
        raise UsageError(f"{place} is too long to draw; give a range of up to {LONGEST_RANGE:,} bases")
    loaded = load_range(result, chrom, start, end)
    counts, model = loaded.counts, loaded.model
    if sample is not None:
        counts, model = counts.filter(pc.equal(counts["sample"], sample)), loaded.model_for(sample)
    if not len(counts):
        who = sample or "the cohort"
        raise DataError(result.folder, f"{who} has no reads of a CpG in {place}; give a wider range")
    if len(pc.unique(model["pos"])) < len(model):
        raise UsageError(f"{place} has a model for each group or sex; choose one with --sample")
    sites, title = np.unique(counts["pos"]), {"text": place, "frame": "group"}
    if (step := 1 + max(len(sites) // MOST_SITES, len(counts) // MOST_POINTS)) > 1:
        counts, model = (table.filter(np.isin(table["pos"], sites[::step])) for table in (counts, model))
        title["subtitle"] = f"One CpG in {step} is drawn"
    if not len(model):
        title["subtitle"] = NO_MODEL
    low, high = level_band(model["mu"].to_numpy(), model["sigma"].to_numpy())
    band = {
        row["pos"]: {"mu": row["mu"], "low": below, "high": above}
        for row, below, above in zip(model.to_pylist(), low.tolist(), high.tolist(), strict=True)
    }
    profile = [row | band.get(row["pos"], dict.fromkeys(("mu", "low", "high"))) for row in counts.to_pylist()]
    regions = result.table("regions")
    called = [
        row
        for row in regions.filter(pc.equal(regions["sample"], sample or "")).to_pylist()
        if chromosome_key(row["chrom"]) == chromosome_key(chrom)
        and row["start"] <= end
        and row["end"] >= start
    ]
    return region_figure(profile, chrom, sample or "samples", title, called, width)


def site_figure(result: Result, chrom: str, position: int, sample: str | None) -> Spec:
    """The fitted distribution, above each sample's level. With a `sample`, the others go unnamed."""
    loaded = load_range(result, chrom, position - 1, position)
    found = set(loaded.counts["pos"].to_pylist())
    if not found:
        raise DataError(
            result.folder,
            f"no sample has reads of a CpG at {chrom}:{position}; give the place of its C, from 1, or a "
            "range",
        )
    position = max(found)  # the G of a CpG names it too
    counts = [row for row in loaded.counts.to_pylist() if row["pos"] == position]
    if sample is not None and sample not in (row["sample"] for row in counts):
        raise DataError(
            result.folder, f"{sample} has no reads at {chrom}:{position}; give another site, or a range"
        )
    fits = [
        row
        for row in (loaded.model if sample is None else loaded.model_for(sample)).to_pylist()
        if row["pos"] == position and row["mu"] is not None
    ]
    by = [name for name in ("group", "sex") if any(fit[name] is not None for fit in fits)]
    samples = {row["sample"]: row for row in result.table("samples").to_pylist()}
    for row in fits:
        row["peers"] = ", ".join(str(row[name]) for name in by) or "cohort"
    for row in counts:
        row["peers"] = ", ".join(str(samples[row["sample"]][name]) for name in by) or "cohort"
    if sample is not None and fits:
        counts = [row for row in counts if row["peers"] == fits[0]["peers"] or row["sample"] == sample]
    groups = sorted({row["peers"] for row in fits + counts})
    colour = category(
        "peers", scale={"domain": groups, "range": GROUP_COLOURS}, legend={"symbolOpacity": 1} if by else None
    )
    depths = sorted(row["depth"] for row in counts if sample in (None, row["sample"]))
    depth = min(depths[len(depths) // 2], DEEPEST_DRAWN)
    described = [f"{fit['peers']}: μ = {fit['mu']:.3g}, σ = {fit['sigma']:.3g}" for fit in fits]
    return {
        "title": {
            "text": f"{chrom}:{position:,}",
            "subtitle": described or NO_MODEL,
            "frame": "group",
        },
        "spacing": 10,
        "vconcat": [*([_fitted(fits, depth, colour)] if fits else []), _levels(counts, sample, colour)],
    }


def _fitted(fits: list[Row], depth: int, colour: Spec) -> Spec:
    """The beta-binomial at one depth. Unlike its beta, it can be drawn where sigma is 0."""
    methylated = np.arange(depth + 1)
    rows = [
        {"peers": fit["peers"], "level": count / depth, "chance": chance}
        for fit in fits
        for count, chance in enumerate(pmf(methylated, depth, fit["mu"], fit["sigma"]).tolist())
    ]
    x = _level_axis("level")
    x["axis"] |= {"title": None, "labels": False}
    y = number(
        "chance", stack=None, axis={"title": ["Fitted probability", f"in {depth} reads"], "tickCount": 3}
    )
    encoding = {"x": x, "y": y, "color": colour}
    layers = [
        layer("area", encoding, opacity=0.2),
        layer("line", encoding, strokeWidth=1.5),
        *([layer("circle", encoding, size=14, opacity=1)] if depth <= WIDTH / 6 else []),
    ]
    return {"width": WIDTH, "height": 110, "data": data(rows), "layer": layers}


def _level_axis(field: str) -> Spec:
    axis = share(field, "Methylation, with exact 95% interval")
    return axis | {"scale": {"domain": [-0.015, 1.015], "nice": False}}


def _levels(counts: list[Row], sample: str | None, colour: Spec) -> Spec:
    from scipy.special import betaincinv

    named = sample is None and len(counts) <= MOST_SAMPLES_NAMED
    counts = sorted(counts, key=lambda row: (row["peers"], -row["methylated"] / row["depth"], row["sample"]))
    rows = []
    for rank, row in enumerate(counts):
        methylated, unmethylated = row["methylated"], row["depth"] - row["methylated"]
        rows.append(
            {
                "rank": rank,
                "name": row["sample"] if named or row["sample"] == sample else "",
                "peers": row["peers"],
                "level": methylated / row["depth"],
                "low": betaincinv(methylated, unmethylated + 1, 0.025)
                if methylated
                else 0.0,  # Clopper and Pearson
                "high": betaincinv(methylated + 1, unmethylated, 0.975) if unmethylated else 1.0,
                "reads": f"{methylated}/{row['depth']}",
            }
        )
    step = 14.0 if named else min(11.0, 420 / len(rows))
    margin = 8 / step
    y = number("rank", scale={"domain": [len(rows) - 1 + margin, -margin], "nice": False}, axis=None)
    layers = []
    for chosen in (False, True):  # the chosen sample lies on top, and stays bold in a crowd
        own = [row for row in rows if (row["name"] == sample) == chosen]
        place = {"x": _level_axis("level"), "y": y, "color": {"value": VERMILION} if chosen else colour}
        interval = place | {"x": _level_axis("low"), "x2": {"field": "high"}}
        layers += drawn(layer("rule", interval, strokeWidth=2 if chosen else min(1.2, step / 2)), own)
        layers += drawn(
            layer("circle", place, size=50 if chosen else min(30, 1 + step**2 / 3), opacity=1), own
        )
        for field, x, align in (("name", -4, "right"), ("reads", WIDTH + 4, "left")):
            label = {"x": {"value": x}, "y": y, "text": category(field)}
            style = {"align": align, "color": VERMILION if chosen else INK}
            layers += drawn(layer("text", label, **style), [row for row in own if row["name"]])
    return {"width": WIDTH, "height": round(step * (len(rows) - 1 + 2 * margin)), "layer": layers}
