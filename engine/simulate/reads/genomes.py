"""The DNA of a simulated sample: its sequence, its marks, and the contigs that it is cut into."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fastmotif.engine.errors import UsageError
from fastmotif.engine.formats.fasta import read_genome
from fastmotif.engine.formats.results import PathLike
from fastmotif.engine.simulate.reads.organisms import SLOWDOWNS, Methylase, Organism
from fastmotif.kernels.compile import I64, U8, Bools
from fastmotif.kernels.matching import bit_planes
from fastmotif.kernels.simulate_reads import LOG_STEP, MARK_STEP, walk_chain

PADDING = 32  # bases on either side of a genome, so that the ends of its contigs have a context
COMPOSITION_SPREAD = 0.25  # of the log frequency of a word of four bases, between organisms
STRAIN_DIVERGENCE = 0.01
SITE_SPREAD = 0.25  # of the log slowdown, between the sites of one motif
PLASMID_LENGTHS = (8_000, 60_000)
PLASMID_GC = (0.35, 0.6)
PLASMID_COPIES = (1.0, 3.0)
SHORTEST_CONTIG = 1_000


class Replicon(NamedTuple):
    bases: U8
    name: str | None = None
    plasmid: bool = False


class Contig(NamedTuple):
    genome: U8  # of the whole organism, in the kernels' layout
    start: int
    length: int
    coverage: float
    organism: str
    plasmid: bool
    name: str | None  # None until the sample's contigs are numbered


@dataclass(frozen=True)
class Genome:
    organism: str
    letters: U8
    contigs: list[Contig]


def build_genomes(organisms: Sequence[Organism], contig_length: int | None, seed: int) -> Iterator[Genome]:
    """The unmethylated genome of each organism."""
    parents = {organism.strain_of for organism in organisms}
    earlier: dict[str, list[Replicon]] = {}
    keeps_names = len(organisms) == 1 and contig_length is None
    for number, organism in enumerate(organisms, 1):
        random = np.random.default_rng([seed, number])
        name = organism.name or f"organism_{number}"
        if name in earlier:
            raise UsageError(f"two organisms are named {name}; give each its own name")
        chromosomes = _chromosomes(organism, earlier, random)
        earlier[name] = chromosomes if name in parents else []
        replicons = chromosomes + [_plasmid(random) for _ in range(organism.plasmids)]
        padding = np.zeros(PADDING, np.uint8)
        letters = np.concatenate([padding, *(replicon.bases for replicon in replicons), padding])
        contigs, start = [], PADDING
        for bases, given_name, plasmid in replicons:
            coverage = organism.coverage * (random.uniform(*PLASMID_COPIES) if plasmid else 1)
            kept_name = given_name if keeps_names else None
            for length in _cut(len(bases), None if plasmid else contig_length, random):
                contigs.append(Contig(letters, start, length, coverage, name, plasmid, kept_name))
                start += length
        yield Genome(name, letters, contigs)


def _chromosomes(
    organism: Organism, earlier: Mapping[str, list[Replicon]], random: np.random.Generator
) -> list[Replicon]:
    if organism.strain_of is not None:
        if organism.strain_of not in earlier:
            raise UsageError(f"no organism named {organism.strain_of} comes before its strain; list it first")
        return [Replicon(_mutated(parent.bases, random)) for parent in earlier[organism.strain_of]]
    if organism.genome is not None:
        return _read_bases(organism.genome, random)
    return [Replicon(_random_bases(organism.length, organism.gc, random))]


def _plasmid(random: np.random.Generator) -> Replicon:
    length, gc = int(random.integers(*PLASMID_LENGTHS)), random.uniform(*PLASMID_GC)
    return Replicon(_random_bases(length, gc, random), plasmid=True)


def _random_bases(length: int, gc: float, random: np.random.Generator) -> U8:
    """A Markov chain of order 3 with its own taste in words, which is alike on both strands."""
    taste = random.normal(0, COMPOSITION_SPREAD / np.sqrt(2), (4, 4, 4, 4))
    weights = np.exp(taste + taste[::-1, ::-1, ::-1, ::-1].T)
    words = np.full((4, 4, 4), 1 / 64)
    for _ in range(50):  # the taste moves the GC share, so steer back while the chain settles
        weights /= weights.sum(axis=3, keepdims=True)
        words = np.einsum("abc,abcd->bcd", words, weights)
        reached = words[:, :, 1:3].sum()
        weights[..., 1:3] *= np.sqrt(gc * (1 - reached) / (reached * (1 - gc)))
    bounds = np.cumsum(weights / weights.sum(axis=3, keepdims=True), axis=3).reshape(64, 4, 1)
    next_base = ((np.arange(256) + 0.5) / 256 > bounds).sum(axis=1, dtype=np.uint8)
    letters = random.integers(256, size=length, dtype=np.uint8)
    walk_chain(next_base, letters)
    return letters


def _read_bases(path: PathLike, random: np.random.Generator) -> list[Replicon]:
    """The sequences of a FASTA file, with random bases in place of unknown ones."""
    genome = read_genome(Path(path))
    unknown = genome.codes > 3
    genome.codes[unknown] = random.integers(4, size=np.count_nonzero(unknown))
    return [
        Replicon(genome.bases(index), name)
        for index, name in enumerate(genome.names)
        if genome.lengths[index]
    ]


def _mutated(original: U8, random: np.random.Generator) -> U8:
    bases = original.copy()
    changed = random.integers(len(bases), size=round(STRAIN_DIVERGENCE * len(bases)))
    bases[changed] = (bases[changed] + random.integers(1, 4, len(changed))) % 4
    return bases


def _cut(length: int, usual: int | None, random: np.random.Generator) -> Iterator[int]:
    """Lengths that add up to `length`: as in an assembly, many are short and a few long."""
    while (
        usual
        and (piece := max(SHORTEST_CONTIG, int(usual * random.lognormal(-0.5, 1)))) < length - SHORTEST_CONTIG
    ):
        yield piece
        length -= piece
    yield length


class Marks(NamedTuple):
    """The sites of one motif in one genome."""

    methylase: Methylase
    slowdown: float
    positions: I64  # indexes into the genome's letters
    minus: Bools
    methylated: Bools


def methylate(genome: Genome, methylases: Sequence[Methylase], random: np.random.Generator) -> list[Marks]:
    """Put the marks into the genome's letters."""
    planes = bit_planes(genome.letters[PADDING:-PADDING])
    found = []
    for methylase in methylases:
        on_plus, on_minus = (methylase.motif.find(planes, minus) for minus in (False, True))
        positions = np.concatenate([on_plus, on_minus]).astype(np.int64) + PADDING
        methylated = random.random(len(positions)) < methylase.share
        slowdown = random.uniform(*SLOWDOWNS[methylase.type])
        marked = positions[methylated]
        if slowdown:
            steps = random.normal(slowdown, SITE_SPREAD, len(marked)) / (LOG_STEP * MARK_STEP)
            genome.letters[marked] = (
                genome.letters[marked] & 3 | steps.round().clip(1, 63).astype(np.uint8) << 2
            )
        found.append(
            Marks(methylase, slowdown, positions, np.arange(len(positions)) >= len(on_plus), methylated)
        )
    return found


def site_table(marks: Marks, contigs: Sequence[Contig]) -> pa.Table:
    """Where a motif's sites lie on the contigs of its genome, which are given in the genome's order."""
    starts = np.array([contig.start for contig in contigs])
    index = np.searchsorted(starts, marks.positions, side="right") - 1
    motif = marks.methylase.motif
    return pa.table(
        {
            "contig": pa.array([contig.name for contig in contigs]).take(index),
            "pos": marks.positions - starts[index] + 1,
            "strand": pa.array(["+", "-"]).take(marks.minus.view(np.uint8)),
            "motif": pa.repeat(motif.pattern, len(index)),
            "position": pa.repeat(motif.position, len(index)),
            "methylated": marks.methylated,
        }
    )
