"""`fastmotif simulate cohort`"""

from typing import Annotated

import typer

from fastmotif.cli.options import OutFolder, Quiet, Seed, Threads, given_options
from fastmotif.cli.terminal import show, working


def cohort(
    out: OutFolder,
    samples: Annotated[int, typer.Option(help="Samples.")] = 20,
    sites: Annotated[int, typer.Option(help="CpGs.")] = 100_000,
    depth: Annotated[float, typer.Option(help="Mean reads a CpG.")] = 30,
    events: Annotated[int, typer.Option(help="Regions at which one sample, or two, departs.")] = 40,
    covered: Annotated[
        float, typer.Option(help="The share of the genome that a sample covers, as in RRBS.")
    ] = 1.0,
    males: Annotated[
        int | None, typer.Option(help="Add chrX and chrY, with this many of the samples male.")
    ] = None,
    seed: Seed = 1,
    threads: Threads = None,
    quiet: Quiet = False,
) -> None:
    """Write Bismark coverage files for a cohort with known outliers.

    Example: fastmotif simulate cohort --samples 12 --sites 50000 --out counts
    """
    options = given_options(locals())
    with working(quiet) as progress:
        from fastmotif.engine.simulate.cohort import simulate_cohort

        result = simulate_cohort(**options, progress=progress)
    if not quiet:
        show(result, "truth")
