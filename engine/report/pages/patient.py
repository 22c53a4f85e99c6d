"""A report for one sample of a cohort, which names no other."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fastmotif.engine.cohort.settings import SIGNIFICANT
from fastmotif.engine.formats.results import Result
from fastmotif.engine.report.figures.parts import Row, Spec
from fastmotif.engine.report.figures.places import LONGEST_RANGE, range_figure
from fastmotif.engine.report.html import Html, answer, figures, note, section, table
from fastmotif.engine.report.pages import cohorts

MOST_REGIONS_DRAWN, MOST_SITES = 12, 100
SHORTEST_FLANK = 500


def patient_page(result: Result, sample: str) -> Iterator[Html]:
    def own(name: str) -> pa.Table:
        whole = result.table(name)
        return whole.filter(pc.equal(whole["sample"], sample))

    (quality,), regions = own("samples").to_pylist(), own("regions").to_pylist()
    yield answer(_answer(quality, regions, result.run["settings"]["method"]))
    if regions:
        shared: cohorts.Columns = {
            "Other samples with it": lambda row: row["shared_with"] and row["shared_with"].count(",") + 1
        }
        shown = regions[: cohorts.MOST_ROWS]
        rest = f"These are the best {len(shown):,} of {len(regions):,}." * (len(shown) < len(regions))
        yield section("Regions", note(cohorts.ABOUT_REGIONS, rest), table(shown, cohorts.REGIONS | shared))
        short = [region for region in regions if region["end"] - region["start"] < LONGEST_RANGE // 2]
        drawn = (_with_flanks(result, region) for region in short[:MOST_REGIONS_DRAWN])
        yield section("Top regions", note(cohorts.ABOUT_FIGURES), figures(drawn))
    if result.has("targets"):
        yield cohorts.targets_section(own("targets"), cohorts.TARGETS)
    if sites := _top_sites(result, sample):
        yield section("Top sites", table(sites, cohorts.SITES))
    yield section("Quality", table([quality], cohorts.quality_columns(result)))


def _answer(quality: Row, regions: list[Row], method: str) -> Iterator[str]:
    sample, confident = quality["sample"], [row for row in regions if row["q"] <= SIGNIFICANT]
    notes = [f"Note: {quality['note']}."] if quality["note"] else []
    if not quality["tested"] and not regions:
        yield from (f"No CpG of {sample} could be tested, so this says nothing about it.", *notes)
        return
    count, kind = (quality["outlier_sites"], "site") if method == "borealis" else (len(confident), "region")
    places = f"{count:,} {kind}s" if count > 1 else f"{count or 'no'} {kind}"
    yield f"{sample} departs from the cohort at {places} (q ≤ {SIGNIFICANT})."
    if quality["flagged"]:
        yield "It is off at many places, as with a failed conversion, another tissue or some diseases."
    for best in confident[:1]:
        yield (
            f"The strongest is {cohorts.region_title(best)['text']}, where it is {best['level']:.0%} "
            f"methylated and the cohort {best['cohort_level']:.0%}."
        )
    yield from notes
    yield f"{quality['tested']:,} CpGs were tested; nothing is known of the rest."


def _with_flanks(result: Result, region: Row) -> Spec:
    flank = max(SHORTEST_FLANK, (region["end"] - region["start"]) // 2)
    start, end = max(1, region["start"] - flank), region["end"] + flank
    figure = range_figure(result, region["chrom"], start, end, region["sample"], width=430)
    return figure | {"title": cohorts.region_title(region)}


def _top_sites(result: Result, sample: str) -> list[Row]:
    """With --max-p 1 the table holds every test of every sample, so it is read in batches."""
    file = pq.ParquetFile(result.folder / "outliers.parquet")
    best = file.schema_arrow.empty_table()
    for batch in file.iter_batches():
        if len(own := batch.filter(pc.equal(batch["sample"], sample))):
            best = pa.concat_tables([best, pa.table(own)]).sort_by("p").slice(0, MOST_SITES)
    return list(best.to_pylist())
