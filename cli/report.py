from pathlib import Path
from typing import Annotated

import typer

from fastmotif.cli.options import OneSample, Quiet, ResultFolder
from fastmotif.cli.terminal import file_name, printable, working


def report(
    result: ResultFolder,
    sample: OneSample = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="FILE", help="An .html file.", show_default="a new file here"),
    ] = None,
    quiet: Quiet = False,
) -> None:
    """Write a result's page again, or a page for one patient.

    Example: fastmotif report result --sample patient_72 --out patient_72.html
    """
    from fastmotif.engine.report import report as write

    with working(quiet):
        path = write(result, sample=sample, out=out or file_name("report", sample, suffix=".html"))
    if not quiet:
        print(printable(f"The page is in {path}"))
