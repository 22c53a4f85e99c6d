"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

OutFolder = Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="Folder for the result.")]
Threads = Annotated[
    int | None, typer.Option("--threads", "-t", min=1, help="Threads.", show_default="the usable cores")
]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print nothing but errors.")]
Seed = Annotated[int, typer.Option(min=0, help="Seed of the random numbers.")]
ResultFolder = Annotated[Path, typer.Argument(metavar="RESULT", help="The --out folder of an earlier run.")]
OneSample = Annotated[
    str | None,
    typer.Option("--sample", metavar="NAME", help="Show this sample of a cohort, and name no other."),
]


def given_options(arguments: dict[str, Any]) -> dict[str, Any]:
    """A command's arguments are named as the engine's keywords are."""
    return {name: value for name, value in arguments.items() if value is not None and name != "quiet"}
