"""Simulate a sample, and write its reads, its reference and the truth."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fastmotif.engine.errors import UsageError
from fastmotif.engine.formats.results import Draft, PathLike, Result, new_result, open_result
from fastmotif.engine.progress import SILENT, Progress
from fastmotif.engine.simulate.reads.chemistry import make_chemistry
from fastmotif.engine.simulate.reads.genomes import Contig, Genome, build_genomes, methylate, site_table
from fastmotif.engine.simulate.reads.organisms import Methylase, Organism
from fastmotif.engine.simulate.reads.sequencer import LONGEST_READ, SHORTEST_READ, Sequencer
from fastmotif.engine.workers import thread_workers

USUAL_HIFI_PASSES = 10
FASTA_WIDTH = 80
TRUE_MOTIFS = pa.schema(
    {
        "organism": pa.string(),
        "motif": pa.string(),
        "position": pa.int64(),
        "type": pa.string(),
        "fraction": pa.float64(),
        "ipd_ratio": pa.float64(),
        "sites": pa.int64(),
    }
)
TRUE_SITES = pa.schema(
    {
        "contig": pa.string(),
        "pos": pa.int64(),
        "strand": pa.string(),
        "motif": pa.string(),
        "position": pa.int64(),
        "methylated": pa.bool_(),
    }
)


def simulate_reads(
    organisms: Organism | Sequence[Organism],
    *,
    out: PathLike,
    hifi: bool = False,
    aligned: bool = True,
    read_length: int = 8_000,
    passes: int | None = None,
    unmethylated: float = 0.0,
    control: float = 0.0,
    contig_length: int | None = None,
    seed: int = 0,
    chemistry: int = 0,
    threads: int | None = None,
    progress: Progress = SILENT,
) -> Result:
    """Simulate PacBio reads with kinetics, of one organism or a mixture.

    The folder `out` gets reads.bam, reference.fa and the tables "true_motifs", "true_contigs" and
    "true_sites". The same arguments give the same files, whatever the number of threads.

    hifi: write HiFi reads with `fi` and `ri`, not subreads with `ip`.
    aligned: write the true alignments, sorted by position.
    read_length: the mean length of a molecule.
    passes: subreads per molecule (default 1), or the mean passes behind a HiFi read (default 10).
    unmethylated: the share of molecules that carry no mark.
    control: also write unmethylated reads to control.bam, at this multiple of the sample's coverage.
    contig_length: cut the genomes into contigs of about this mean length.
    chemistry: the seed of the context effects. Samples with the same one can be each other's controls.
    """
    members = [organisms] if isinstance(organisms, Organism) else list(organisms)
    passes = (USUAL_HIFI_PASSES if hifi else 1) if passes is None else passes
    for fits, cure in (
        (members, "at least one organism"),
        (2 * SHORTEST_READ <= read_length <= LONGEST_READ // 2, "a read length from 100 to 50,000"),
        (passes >= 1, "1 pass or more"),
        (0 <= unmethylated <= 1, "an unmethylated share from 0 to 1"),
        (0 <= control < np.inf, "a control depth of 0 or more"),
        (contig_length is None or contig_length > 0, "a contig length above 0"),
    ):
        if not fits:
            raise UsageError(f"this cannot be simulated; give {cure}")
    methylases = [[Methylase.parse(motif) for motif in member.motifs] for member in members]
    settings = {
        "organisms": [asdict(member) for member in members],
        "hifi": hifi,
        "aligned": aligned,
        "read_length": read_length,
        "passes": passes,
        "unmethylated": unmethylated,
        "control": control,
        "contig_length": contig_length,
        "seed": seed,
        "chemistry": chemistry,
    }
    with new_result(out, "simulate reads", settings) as draft, thread_workers(threads) as workers:
        progress.stage("Making genomes")
        genomes = list(build_genomes(members, contig_length, seed))
        contigs = _name_contigs(genomes, np.random.default_rng([seed, 0]))
        _methylate_all(draft, genomes, methylases, seed)
        _write_contigs(draft, contigs)
        sequencer = Sequencer(
            contigs,
            make_chemistry(chemistry, hifi),
            sample="sample",
            hifi=hifi,
            aligned=aligned,
            read_length=read_length,
            passes=passes,
            unmethylated=unmethylated,
            depth=1.0,
            seed=(seed, 0, 1),
        )
        reads, bases = sequencer.write(draft.folder / "reads.bam", workers, progress)
        if control:
            amplified = replace(
                sequencer, sample="control", unmethylated=1.0, depth=control, seed=(seed, 0, 2)
            )
            amplified.write(draft.folder / "control.bam", workers, progress)
        length = sum(contig.length for contig in contigs)
        draft.run["inputs"] = [str(member.genome) for member in members if member.genome]
        draft.run["summary"] = [
            f"Simulated {reads:,} {'HiFi reads' if hifi else 'subreads'}, which cover "
            f"{length:,} bases at {bases / length:.3g}x."
        ]
    return open_result(out)


def _name_contigs(genomes: Sequence[Genome], random: np.random.Generator) -> list[Contig]:
    """Name the genomes' contigs in place, and return them in an order that gives no organism away."""
    places = [(genome.contigs, index) for genome in genomes for index in range(len(genome.contigs))]
    if len(genomes) > 1:
        places = [places[index] for index in random.permutation(len(places))]
    for number, (contigs, index) in enumerate(places, 1):
        contigs[index] = contigs[index]._replace(name=contigs[index].name or f"contig_{number}")
    return [contigs[index] for contigs, index in places]


def _methylate_all(
    draft: Draft, genomes: Sequence[Genome], methylases: Sequence[Sequence[Methylase]], seed: int
) -> None:
    motifs = []
    with pq.ParquetWriter(draft.folder / "true_sites.parquet", TRUE_SITES, compression="zstd") as sites:
        for number, (genome, own) in enumerate(zip(genomes, methylases, strict=True), 1):
            for marks in methylate(genome, own, np.random.default_rng([seed, number, 1])):
                sites.write_table(site_table(marks, genome.contigs))
                motifs.append(
                    {
                        "organism": genome.organism,
                        "motif": marks.methylase.motif.pattern,
                        "position": marks.methylase.motif.position,
                        "type": marks.methylase.type,
                        "fraction": marks.methylated.mean() if len(marks.positions) else None,
                        "ipd_ratio": np.exp(marks.slowdown),
                        "sites": len(marks.positions),
                    }
                )
    draft.write_table("true_motifs.tsv", pa.Table.from_pylist(motifs, TRUE_MOTIFS))


def _write_contigs(draft: Draft, contigs: Sequence[Contig]) -> None:
    letter_of_byte = b"ACGT" * 64
    with (draft.folder / "reference.fa").open("wb") as file:
        for contig in contigs:
            text = contig.genome[contig.start :][: contig.length].tobytes().translate(letter_of_byte)
            lines = [text[start : start + FASTA_WIDTH] for start in range(0, len(text), FASTA_WIDTH)]
            file.write(b"\n".join([f">{contig.name}".encode(), *lines, b""]))
    columns = {
        "contig": "name",
        "organism": "organism",
        "length": "length",
        "coverage": "coverage",
        "plasmid": "plasmid",
    }
    table = {column: [getattr(contig, field) for contig in contigs] for column, field in columns.items()}
    draft.write_table("true_contigs.tsv", pa.table(table))
