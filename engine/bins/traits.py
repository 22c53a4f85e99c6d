"""What a contig shows apart from methylation: its composition and its coverage."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastmotif.engine.formats.fasta import Genome
from fastmotif.engine.motifs.pileup import Pileup
from fastmotif.engine.workers import Workers
from fastmotif.kernels.compile import F32, F64, I64, U8
from fastmotif.kernels.contigs import WORD, count_words, sum_coverage

_WORDS = np.arange(4**WORD)
MIRRORS = sum((3 - (_WORDS >> 2 * place & 3)) << 2 * (WORD - 1 - place) for place in range(WORD))
CANONICAL = _WORDS[_WORDS <= MIRRORS]
DIMENSIONS = 32
WINDOW, MOST_WINDOWS = 4000, 5000
LONG_RANGE_SCATTER = 0.12  # what stays of a window's variance, however long the contig
COVERAGE_SCATTER = 0.15**2  # in the log: replication and library bias
CONTIGS_PER_TASK = 500


@dataclass(frozen=True)
class Traits:
    """A row per contig. In `composition`, a genome's 4 kb windows scatter by 1 in every direction."""

    lengths: I64
    covered: F64  # sites with data
    coverage: F64  # reads per site and strand
    reads: F64  # about how many independent reads that rests on
    composition: F64

    @cached_property
    def scatter(self) -> F64:
        return WINDOW / np.maximum(self.lengths, 1) + LONG_RANGE_SCATTER

    @cached_property
    def log_coverage(self) -> F64:
        return np.log(self.coverage + 1e-3)

    @cached_property
    def coverage_scatter(self) -> F64:
        return 1 / np.maximum(self.reads, 0.5) + COVERAGE_SCATTER


def contig_ranges(genome: Genome) -> list[I64]:
    """Rows of start and end, in tasks."""
    ranges = np.column_stack([genome.starts, genome.starts + genome.lengths])
    return [ranges[first : first + CONTIGS_PER_TASK] for first in range(0, len(ranges), CONTIGS_PER_TASK)]


def measure_traits(pileup: Pileup, read_length: float, workers: Workers) -> Traits:
    genome = pileup.genome
    whitening = _whitening(genome)

    def measure(ranges: I64) -> tuple[F64, F64]:
        sums = np.empty((len(ranges), 2))
        sum_coverage(pileup.sites, ranges, sums)
        return sums, _root_frequencies(genome.codes, ranges) @ whitening

    sums, points = map(np.concatenate, zip(*workers.map(measure, contig_ranges(genome)), strict=True))
    weights = np.minimum(genome.lengths, 25 * WINDOW) + 1.0
    points -= weights @ points / weights.sum()
    axes = np.linalg.eigh(points.T * weights @ points)[1][:, -DIMENSIONS:]
    coverage = sums[:, 0] / np.maximum(genome.lengths, 1)
    return Traits(
        genome.lengths, sums[:, 1], coverage, coverage * (genome.lengths / read_length + 1), points @ axes
    )


def _root_frequencies(codes: U8, ranges: I64) -> F32:
    """Of 4-mers on both strands. Square roots give rare and common ones the same sampling noise."""
    counts = np.zeros((len(ranges), 4**WORD), np.float32)
    count_words(codes, ranges, counts)
    both = (counts + counts[:, MIRRORS])[:, CANONICAL] + np.float32(0.25)
    return np.asarray(np.sqrt(both / both.sum(axis=1, keepdims=True)))


def _whitening(genome: Genome) -> F64:
    """Learnt from pairs of windows in one contig, which surely share a genome."""
    pairs = genome.lengths // (2 * WINDOW)
    contigs = np.repeat(np.arange(len(pairs)), pairs)
    within = np.arange(len(contigs)) - (np.cumsum(pairs) - pairs)[contigs]
    chosen = slice(None, None, len(contigs) // MOST_WINDOWS + 1)
    first = (genome.starts[contigs] + within * WINDOW)[chosen]
    second = first + pairs[contigs[chosen]] * WINDOW
    left, right = (
        _root_frequencies(genome.codes, np.column_stack([at, at + WINDOW])) for at in (first, second)
    )
    differences, size = (left - right).astype(float), len(CANONICAL)
    sampling = np.eye(size) / (4 * WINDOW)  # stands in where contigs are too short to have pairs
    values, axes = np.linalg.eigh(
        (differences.T @ differences / 2 + 2 * size * sampling) / (len(first) + 2 * size)
    )
    return np.asarray(axes / np.sqrt(np.maximum(values, sampling[0, 0] / 2)))
