"""The options of the commands that read kinetics."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Method(StrEnum):
    POOLED = "pooled"
    TWO_PHASE = "two-phase"


ReadFiles = Annotated[
    list[Path],
    typer.Argument(
        metavar="INPUT...",
        help="PacBio reads with kinetics (BAM, CRAM, SAM, or - for standard input), or site calls "
        "(ipdSummary's CSV or GFF, modkit's bedMethyl).",
    ),
]
ControlFile = Annotated[
    Path | None,
    typer.Option(
        "--control", help="Reads of amplified DNA or of a knockout strain, or an earlier scan's result."
    ),
]
MotifMethod = Annotated[Method, typer.Option(help="two-phase is Beckmann et al. 2014, and needs a control.")]
MinMapq = Annotated[int, typer.Option(min=0, help="Skip reads of lower mapping quality.")]
Sample = Annotated[str | None, typer.Option(help="The sample or barcode to use, of a file that has several.")]
ControlSample = Annotated[str | None, typer.Option(help="The same, for the control.")]
AllSamples = Annotated[
    bool, typer.Option("--all-samples", help="Pool the samples of a file that has several.")
]
MinK = Annotated[int, typer.Option(help="Shortest k-mer of the k-mer table.")]
MaxK = Annotated[int, typer.Option(help="Longest k-mer of the k-mer table, up to 9.")]
GammaP = Annotated[float, typer.Option(help="two-phase: the corrected p that a k-mer must beat.")]
NeighbourP = Annotated[
    float, typer.Option(help="two-phase: the corrected p that a motif's neighbour must beat.")
]
