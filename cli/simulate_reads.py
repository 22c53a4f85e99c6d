from pathlib import Path
from typing import Annotated

import typer

from fastmotif.cli.options import OutFolder, Quiet, Seed, Threads
from fastmotif.cli.terminal import show, working
from fastmotif.engine.errors import UsageError

DEFAULT_MOTIFS = ["GATC:2", "GAAGNNNNNNTAC:3", "GTANNNNNNCTTC:3", "CCWGG:1"]


def reads(
    out: OutFolder,
    motif: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN:POSITION",
            help="A motif; repeatable. A type and a share of sites may follow, as in GATC:2:m6A:0.5.",
            show_default="four motifs",
        ),
    ] = None,
    organism: Annotated[
        list[str] | None,
        typer.Option(
            metavar="MOTIF,...@COVERAGE",
            help="A member of a mixture, as in GATC:2,CCWGG:1@5; repeatable. '@5' alone is unmethylated.",
        ),
    ] = None,
    random_organisms: Annotated[
        int, typer.Option(min=0, help="Add so many members, with random motifs and uneven abundance.")
    ] = 0,
    coverage: Annotated[float, typer.Option(help="Bases of reads per base of genome.")] = 10.0,
    length: Annotated[int, typer.Option(help="Length of each random genome.")] = 200_000,
    gc: Annotated[float, typer.Option(help="GC share of each random genome.")] = 0.5,
    genome: Annotated[
        Path | None, typer.Option(metavar="FASTA", help="Use this genome, not a random one.")
    ] = None,
    plasmids: Annotated[int, typer.Option(help="Plasmids per organism.")] = 0,
    contig_length: Annotated[
        int | None, typer.Option(help="Cut the genomes into contigs of about this mean length.")
    ] = None,
    hifi: Annotated[bool, typer.Option("--hifi", help="Write HiFi reads, not subreads.")] = False,
    unaligned: Annotated[bool, typer.Option("--unaligned", help="Leave the reads unaligned.")] = False,
    read_length: Annotated[int, typer.Option(help="Mean length of a molecule.")] = 8_000,
    passes: Annotated[
        int | None, typer.Option(help="Passes per molecule.", show_default="1, or 10 for HiFi")
    ] = None,
    unmethylated: Annotated[float, typer.Option(help="Share of molecules without methylation.")] = 0.0,
    control: Annotated[
        float, typer.Option(help="Also write control.bam, at this multiple of the sample's coverage.")
    ] = 0.0,
    seed: Seed = 0,
    chemistry: Annotated[int, typer.Option(min=0, help="Seed of the context effects.")] = 0,
    threads: Threads = None,
    quiet: Quiet = False,
) -> None:
    """Write PacBio reads with kinetics, their reference, and the truth.

    Example: fastmotif simulate reads --motif GATC:2 --motif RGATCY:5 --coverage 2 --out sim
    """
    from fastmotif.engine.simulate import reads as simulator

    wanted = [_member(text, coverage) for text in organism or []]
    if motif or not (wanted or random_organisms):
        wanted.insert(0, (motif or DEFAULT_MOTIFS, coverage))
    members = [
        simulator.Organism(motifs, depth, length, gc, genome, plasmids=plasmids) for motifs, depth in wanted
    ]
    members += simulator.random_organisms(
        random_organisms, coverage=coverage, length=length, plasmids=plasmids, seed=seed
    )
    with working(quiet) as progress:
        result = simulator.simulate_reads(
            members,
            out=out,
            hifi=hifi,
            aligned=not unaligned,
            read_length=read_length,
            passes=passes,
            unmethylated=unmethylated,
            control=control,
            contig_length=contig_length,
            seed=seed,
            chemistry=chemistry,
            threads=threads,
            progress=progress,
        )
    if not quiet:
        show(result, "true_motifs")


def _member(text: str, usual_coverage: float) -> tuple[list[str], float]:
    motifs, _, coverage = text.partition("@")
    try:
        return motifs.replace(",", " ").split(), float(coverage or usual_coverage)
    except ValueError:
        raise UsageError(f"--organism {text}: give a coverage after the @, as in GATC:2@5") from None
