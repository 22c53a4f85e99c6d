from pathlib import Path
from typing import Annotated

import typer

from fastmotif.cli.options import OneSample, Quiet, ResultFolder
from fastmotif.cli.terminal import file_name, printable, working


def plot(
    result: ResultFolder,
    where: Annotated[
        str,
        typer.Argument(
            metavar="WHERE",
            help="Of a cohort: CHROM:POS, CHROM:START-END, samples or calibration. Of a scan: a motif such "
            "as GATC:2, or coverage. Of bins: contigs or profiles. Of a power study: power.",
        ),
    ],
    sample: OneSample = None,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", metavar="FILE", help="A .png, .svg or .pdf file.", show_default="a new PNG here"
        ),
    ] = None,
    quiet: Quiet = False,
) -> None:
    """Draw a site or range of a cohort, or any figure of a report, for a paper.

    Example: fastmotif plot result chr14:24780288 --sample patient_72 --out site.pdf
    """
    from fastmotif.engine.report import plot as draw

    with working(quiet):
        path = draw(result, where, sample=sample, out=out or file_name(where, sample, suffix=".png"))
    if not quiet:
        print(printable(f"The figure is in {path}"))
