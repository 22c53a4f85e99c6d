"""`fastmotif score`"""

from pathlib import Path
from typing import Annotated

import typer

from fastmotif.cli import cohort
from fastmotif.cli.options import OutFolder, Quiet, Threads, given_options
from fastmotif.cli.terminal import working
from fastmotif.engine.cohort.settings import CohortSettings as Defaults


def score(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A cohort's result, its model.parquet, or BOREALIS's CSV.")
    ],
    out: OutFolder,
    files: cohort.CountFiles = None,
    sample_sheet: cohort.SampleSheet = None,
    group: Annotated[
        str | None, typer.Option(metavar="NAME", help="The model's group to compare with.")
    ] = None,
    annotation: cohort.Annotation = None,
    exclude: cohort.Exclude = None,
    targets: cohort.Targets = None,
    reference: cohort.Reference = None,
    genome_build: cohort.GenomeBuild = None,
    format: cohort.Format = None,
    chromosomes: cohort.Chromosomes = None,
    max_p: cohort.MaxP = Defaults.max_p,
    min_depth: cohort.MinDepth = Defaults.min_depth,
    borealis_tables: cohort.BorealisTables = False,
    scheduler: cohort.Scheduler = None,
    threads: Threads = None,
    quiet: Quiet = False,
) -> None:
    """Score new samples against a saved cohort, with no refit.

    Example: fastmotif score result/model.parquet patient.cov.gz --out patient
    """
    options = given_options(locals())
    with working(quiet) as progress:
        from fastmotif.engine.cohort import score_samples

        result = score_samples(**options, progress=progress)
    if not quiet:
        cohort.show_findings(result)
