from pathlib import Path
from typing import Annotated

import typer

from fastmotif.cli import read_options as shared
from fastmotif.cli.options import OutFolder, Quiet, Threads, given_options
from fastmotif.cli.terminal import show, working


def bin_contigs(
    inputs: shared.ReadFiles,
    reference: Annotated[Path, typer.Option("--reference", "-r", help="The assembly, as FASTA.")],
    out: OutFolder,
    bins: Annotated[
        Path | None,
        typer.Option(help="Check these bins instead: a table of contig and bin, or a folder of FASTA files."),
    ] = None,
    control: shared.ControlFile = None,
    method: shared.MotifMethod = shared.Method.POOLED,
    clusters: Annotated[int | None, typer.Option(min=1, help="two-phase: the number of organisms.")] = None,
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
    """Sort a metagenome's contigs by their methylation, and give plasmids their hosts.

    Example: fastmotif bin reads.bam --reference contigs.fa --out result
    """
    options = given_options(locals())
    with working(quiet) as progress:
        from fastmotif.engine import bins as engine

        result = engine.bin_contigs(**options, progress=progress)
    if not quiet:
        show(result, "bin_summary")
