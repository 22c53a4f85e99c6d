from pathlib import Path
from typing import Annotated

import typer

from fastmotif.cli import read_options as shared
from fastmotif.cli.options import OutFolder, Quiet, Threads, given_options
from fastmotif.cli.terminal import show, working


def scan(
    inputs: shared.ReadFiles,
    out: OutFolder,
    reference: Annotated[
        Path | None, typer.Option("--reference", "-r", help="FASTA. Without it, reads are their own contigs.")
    ] = None,
    control: shared.ControlFile = None,
    method: shared.MotifMethod = shared.Method.POOLED,
    motifs: Annotated[
        list[str] | None, typer.Option("--motif", metavar="GATC:2", help="Measure a known motif. Repeatable.")
    ] = None,
    max_bases: Annotated[
        int, typer.Option(min=1, help="Without a reference, stop after this many.")
    ] = 50_000_000,
    min_mapq: shared.MinMapq = 1,
    sample: shared.Sample = None,
    control_sample: shared.ControlSample = None,
    all_samples: shared.AllSamples = False,
    min_k: shared.MinK = 4,
    max_k: shared.MaxK = 7,
    gamma_p: shared.GammaP = 1e-6,
    neighbour_p: shared.NeighbourP = 7.62e-24,
    threads: Threads = None,
    quiet: Quiet = False,
) -> None:
    """Find the motifs that a bacterium methylates.

    Example: fastmotif scan reads.bam --reference genome.fa --out result
    """
    options = given_options(locals())
    with working(quiet) as progress:
        from fastmotif.engine import motifs as engine

        result = engine.scan(**options, progress=progress)
    if not quiet:
        pooled = ["partner", "fraction", result.run["signal"], "sites", "covered_sites"]
        figures = pooled if method == shared.Method.POOLED else ["llr", "p_adjusted", "phase"]
        show(result, "motifs", ["motif", "position", "type", *figures])
