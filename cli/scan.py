from pathlib import Path
from typing import Annotated

import typer

from fastmotif.cli import read_options as shared
from fastmotif.cli.options import OutFolder, Quiet, Threads
from fastmotif.cli.terminal import show, working

SHOWN = {
    shared.Method.POOLED: [
        "motif",
        "position",
        "type",
        "partner",
        "fraction",
        "ipd_ratio",
        "sites",
        "covered_sites",
    ],
    shared.Method.TWO_PHASE: ["motif", "position", "type", "llr", "p_adjusted", "phase"],
}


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
    with working(quiet) as progress:
        from fastmotif.engine import motifs as engine

        result = engine.scan(
            inputs,
            out=out,
            reference=reference,
            control=control,
            method=method.value,
            motifs=motifs or [],
            max_bases=max_bases,
            min_mapq=min_mapq,
            sample=sample,
            control_sample=control_sample,
            all_samples=all_samples,
            min_k=min_k,
            max_k=max_k,
            gamma_p=gamma_p,
            neighbour_p=neighbour_p,
            threads=threads,
            progress=progress,
        )
    if not quiet:
        show(result, "motifs", SHOWN[method])
