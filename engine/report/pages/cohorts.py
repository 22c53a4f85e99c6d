"""The reports of a cohort, of new samples, of one patient, and of a power study."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

import pyarrow as pa

from fastmotif.engine.formats.results import Result
from fastmotif.engine.report.figures.cohorts import (
    calibration_figure,
    power_figure,
    region_figure,
    sample_figure,
)
from fastmotif.engine.report.figures.parts import Row, Spec
from fastmotif.engine.report.html import Html, code, figure, figures, note, section, table
from fastmotif.engine.wording import first_few

MOST_ROWS = 2_000  # a page stays quick; the tables beside it are whole
MOST_NAMES_IN_A_CELL = 5
STATUSES = ("outlying", "not tested", "normal")  # of a target, as they are listed
Columns = dict[str, str | Callable[[Row], object]]


def place_of(row: Row) -> str:
    return f"{row['chrom']}:{row['start']:,}-{row['end']:,}"


def _names(field: str) -> Callable[[Row], str]:
    """A comma-separated list that can wrap."""
    return lambda row: (row.get(field) or "").replace(",", ", ")


def _shared_with(row: Row) -> str:
    return first_few((row["shared_with"] or "").split(","), MOST_NAMES_IN_A_CELL)


ANNOTATION: Columns = {
    "Genes": _names("genes"),
    "Promoters": _names("promoters"),
    "Features": _names("features"),
}
REGIONS: Columns = {
    "Region": place_of,
    "CpGs": "cpgs",
    "Direction": "direction",
    "Level": "level",
    "Cohort's level": "cohort_level",
    "q": "q",
    **ANNOTATION,
}
SITES: Columns = {
    "Site": lambda row: f"{row['chrom']}:{row['pos']:,}",
    "Methylated": "methylated",
    "Reads": "depth",
    "Cohort's level": "cohort_level",
    "Effect": "effect",
    "p": "p",
    "q": "q",
    **ANNOTATION,
}
TARGETS: Columns = {
    "Target": "target",
    "Region": place_of,
    "Status": "status",
    "Reason": "reason",
    "CpGs": "cpgs",
    "Reads": "reads",
    "Level": "level",
    "Cohort's level": "cohort_level",
    "q": "q",
}
QUALITY: Columns = {
    "Sample": "sample",
    "Flagged": lambda row: row["flagged"] or None,
    "Group": "group",
    "Sex": "sex",
    "Inferred sex": "inferred_sex",
    "CpGs": "sites",
    "Tested": "tested",
    "Mean depth": "coverage",
    "Mean methylation": "mean_methylation",
    "Outlying sites": "outlier_sites",
    "Regions": "regions",
    "Departure": "departure",
    "In the model": "in_model",
    "Note": "note",
}
ABOUT_REGIONS = (
    "A region is a run of CpGs at which one sample departs from the others. q is the false discovery rate "
    "within that sample: at q ≤ 0.05, about one ordinary sample in twenty has a region by chance. "
)
ABOUT_FIGURES = (
    "Each point is the sample's level at one CpG. The bar behind it holds the levels that 95% of the cohort "
    "would show with many reads; a point with few reads can stray from it by chance. "
)


def cohort_page(result: Result) -> Iterator[Html]:
    samples, regions = result.table("samples").to_pylist(), result.table("regions")
    if len(regions):
        kept = _fair_share(regions["sample"].to_pylist())
        rows = (regions if len(kept) == len(regions) else regions.take(kept)).to_pylist()
        flagged: Columns = {"Sample flagged": lambda row: row["flagged"] or None}
        yield section(
            "Regions",
            note(ABOUT_REGIONS, "Click a heading to sort, or type a gene to filter."),
            table(
                rows, {"Sample": "sample", **REGIONS, "Shared with": _shared_with, **flagged}, choose="Sample"
            ),
            _rest(len(kept), len(regions), "each sample's best", "regions.tsv"),
        )
        yield section(
            "Top regions",
            note(
                ABOUT_FIGURES,
                "To draw any other: ",
                code("fastmotif plot RESULT CHROM:START-END --sample NAME"),
            ),
            figures(_top_regions(result, regions)),
        )
    if result.has("targets"):
        yield targets_section(result.table("targets"), {"Sample": "sample", **TARGETS})
    if sites := result.table("top_sites").to_pylist():
        yield section(
            "Top sites",
            note("The single CpGs that depart most. outliers.parquet has the rest."),
            table(sites, {"Sample": "sample", **SITES}, choose="Sample"),
        )
    yield section(
        "Samples",
        note(
            "Sites and regions are counted up to q = 0.05. A flagged sample departs from the others at many "
            "places."
        ),
        figure(sample_figure(samples)) if len(samples) > 1 else Html(),
        table(sorted(samples, key=lambda row: not row["flagged"]), quality_columns(result)),
    )
    yield section(
        "Calibration",
        note(
            "All p-values of the samples that are not flagged. Most points should lie on the diagonal, or "
            "below it, since counts are discrete. True outliers lift the right end. If the whole curve is "
            "lifted, the samples are not comparable: give their groups in a sample sheet."
        ),
        figure(calibration_figure(result)),
    )


def quality_columns(result: Result) -> Columns:
    """BOREALIS looks for no regions, so its count of 0 would mislead."""
    sites_only = result.run["settings"]["method"] == "borealis"
    return {heading: field for heading, field in QUALITY.items() if not (sites_only and field == "regions")}


def _fair_share(samples: list[str]) -> list[int]:
    """Which rows of a ranked table to show: every sample's best, then its second best, and so on."""
    seen: Counter[str] = Counter()
    ranks = []
    for sample in samples:
        ranks.append(seen[sample])
        seen[sample] += 1
    return sorted(sorted(range(len(ranks)), key=ranks.__getitem__)[: max(MOST_ROWS, len(seen))])


def _rest(shown: int, count: int, which: str, file: str) -> Html:
    if shown == count:
        return Html()
    return note(
        f"These are {shown:,} of {count:,} rows, {which}, and the filter searches only them. {file} has all, "
        "and ",
        code("fastmotif report RESULT --sample NAME"),
        " makes a page for one sample.",
    )


def region_title(row: Row) -> Spec:
    genes = list(dict.fromkeys(f"{row.get('promoters') or ''},{row.get('genes') or ''}".split(",")))
    named = ", ".join([gene for gene in genes if gene][:3])
    facts = [f"{row['direction']}methylated", f"{row['cpgs']:,} CpGs", f"q = {row['q']:.2g}"]
    return {
        "text": place_of(row) + f" ({named})" * bool(named),
        "subtitle": ", ".join(facts),
        "frame": "group",
    }


def _top_regions(result: Result, regions: pa.Table) -> Iterator[Spec]:
    profiles = defaultdict(list)
    for row in result.table("region_profiles").to_pylist():
        profiles[row["region"]].append(row)
    for index, profile in sorted(profiles.items()):
        (region,) = regions.slice(index, 1).to_pylist()
        yield region_figure(profile, region["chrom"], region["sample"], region_title(region), [region])


def targets_section(targets: pa.Table, columns: Columns) -> Html:
    import pyarrow.compute as pc  # slow to load, and seldom needed

    parts = {status: targets.filter(pc.equal(targets["status"], status)) for status in STATUSES}
    shown = pa.concat_tables(parts.values()).slice(0, MOST_ROWS).to_pylist()
    tally = ", ".join(f"{len(part):,} {status}" for status, part in parts.items())
    return section(
        "Targets",
        note(f"{tally}. Not tested does not mean normal."),
        table(shown, columns, choose="Sample" if "Sample" in columns else "Status"),
        _rest(len(shown), len(targets), "the outlying ones first", "targets.tsv"),
    )


def power_page(result: Result) -> Iterator[Html]:
    columns: Columns = {
        "Method": "method",
        "Samples": "samples",
        "Mean depth": "depth",
        "Outliers": "outliers",
        "Place in the fit": "fit",
        "Power": "power",
        "95% interval": lambda row: f"{row['power_low']:.3f} to {row['power_high']:.3f}",
    }
    rows = result.table("power").to_pylist()
    yield section("Power", figure(power_figure(rows)), table(rows, columns))
