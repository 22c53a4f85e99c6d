"""`fastmotif power`"""

from typing import Annotated

import typer

from fastmotif.cli.cohort import Method
from fastmotif.cli.options import OutFolder, Quiet, Seed, Threads, given_options
from fastmotif.cli.terminal import show, working
from fastmotif.engine.errors import UsageError


def power(
    out: OutFolder,
    method: Method = "predictive",
    sizes: Annotated[str, typer.Option(metavar="LIST", help="Numbers of samples.")] = "3,5,10,20,50,100",
    depths: Annotated[str, typer.Option(metavar="LIST", help="Mean depths.")] = "10,20,30,50",
    outliers: Annotated[str, typer.Option(metavar="LIST", help="Numbers of identical outliers.")] = "1,2,3",
    mu: Annotated[float, typer.Option(help="The cohort's mean level.")] = 0.8,
    sigma: Annotated[float, typer.Option(help="The cohort's dispersion.")] = 0.1,
    level: Annotated[float, typer.Option(help="The outliers' level.")] = 0.3,
    alpha: Annotated[float, typer.Option(help="The p that counts as found.")] = 0.05,
    runs: Annotated[int, typer.Option(help="Simulated cohorts for each figure.")] = 10_000,
    seed: Seed = 1,
    threads: Threads = None,
    quiet: Quiet = False,
) -> None:
    """Estimate how often a planned cohort would show an outlier at one CpG.

    Example: fastmotif power --sizes 5,10,20 --depths 15,30 --out power
    """
    options = given_options(locals())
    for name in ("sizes", "depths", "outliers"):
        try:
            options[name] = [int(number) for number in options[name].replace(",", " ").split()]
        except ValueError:
            raise UsageError(f"--{name} is {options[name]}; give whole numbers, split by commas") from None
    with working(quiet) as progress:
        from fastmotif.engine.cohort import estimate_power

        result = estimate_power(**options, progress=progress)
    if not quiet:
        show(result, "power", ("samples", "depth", "outliers", "fit", "power"))
