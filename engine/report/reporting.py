"""Write the page of a result."""

from collections.abc import Iterator
from pathlib import Path

from fastmotif.engine.errors import UsageError
from fastmotif.engine.formats.results import PathLike, Result
from fastmotif.engine.report import html
from fastmotif.engine.report.pages.cohorts import cohort_page, power_page
from fastmotif.engine.report.pages.run import provenance, skipped
from fastmotif.engine.report.pages.scan import scan_page
from fastmotif.engine.report.request import open_for
from fastmotif.engine.report.vega import write_whole

TITLES = {
    "scan": "Methylation motifs",
    "bin": "Metagenome bins",
    "cohort": "Methylation outliers in a cohort",
    "score": "Methylation outliers against a saved cohort",
    "power": "Power of a planned cohort",
}


def write_report(result: Result) -> None:
    """Write `report.html` into the folder of a result that is being made."""
    (result.folder / "report.html").write_bytes(_whole_page(result))


def report(result: Result | PathLike, *, out: PathLike, sample: str | None = None) -> Path:
    """Write a result's page to the HTML file `out`, and return its path.

    sample: for a cohort or a score, make the page for this sample alone. It names no other.
    """
    opened, path = open_for(result, sample), Path(out)
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{out}: give --out a file name that ends in .html")
    if opened.run["command"] not in TITLES:
        raise UsageError(f"{opened.folder}: simulated data has no report; give the result of an analysis")
    write_whole(path, _whole_page(opened) if sample is None else _patient_page(opened, sample))
    return path


def _whole_page(result: Result) -> bytes:
    parts = [html.answer(result.summary), *_sections(result), provenance(result)]
    return html.document(TITLES[result.run["command"]], parts)


def _sections(result: Result) -> Iterator[html.Html]:
    match result.run["command"]:
        case "power":
            yield from power_page(result)
            return
        case "scan":
            yield from scan_page(result)
        case "bin":
            from fastmotif.engine.report.pages.bins import bin_page  # loads Arrow's compute functions

            yield from bin_page(result)
        case _:
            yield from cohort_page(result)
    yield skipped(result)


def _patient_page(result: Result, sample: str) -> bytes:
    from fastmotif.engine.report.pages.patient import patient_page  # loads the cohort's kernels

    parts = [*patient_page(result, sample), provenance(result, with_files=False)]
    return html.document(f"Methylation outliers in {sample}", parts)
