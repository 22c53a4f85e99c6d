"""The covered sites that a search works on, each with the bases around it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastmotif.engine.formats.fasta import Genome
from fastmotif.engine.motifs.pileup import Pileup
from fastmotif.engine.workers import Workers
from fastmotif.kernels.compile import F32, I64, U8, U64
from fastmotif.kernels.contexts import SLOTS, count_covered, list_sites, read_sites
from fastmotif.kernels.site_sets import list_members, match_words, size_of, slice_contexts

BASES = "AC"
MOST_SITES = 6_000_000  # all of most genomes; a larger one is sampled evenly
TASK_SITES = 1 << 17  # a multiple of 64


@dataclass
class SiteSample:
    """The sites of one base. A set of them is an array of words, with a bit per site."""

    contexts: I64
    positions: I64
    levels: F32
    weights: F32
    slices: U64

    @classmethod
    def at(cls, positions: I64, pileup: Pileup, workers: Workers) -> "SiteSample":
        size = len(positions)
        contexts, (levels, weights) = np.empty(size, np.int64), np.empty((2, size), np.float32)
        slices = np.empty((2 * SLOTS, -(-size // 64)), np.uint64)

        def fill(start: int) -> None:
            part = slice(start, start + TASK_SITES)
            read_sites(
                pileup.genome.codes,
                pileup.sites,
                positions[part],
                contexts[part],
                levels[part],
                weights[part],
            )
            slice_contexts(contexts[part], slices, start // 64)

        workers.run(fill, range(0, size, TASK_SITES))
        return cls(contexts, positions, levels, weights, slices)

    def __len__(self) -> int:
        return len(self.contexts)

    @cached_property
    def everything(self) -> U64:
        words = np.full(-(-len(self) // 64), ~np.uint64(0))
        words[-1:] >>= np.uint64(-len(self) % 64)
        return words

    def match(self, flanks: U8, among: U64) -> tuple[U64, U64]:
        """The sites `among` that match, and those that are one letter off."""
        inside, near = np.empty_like(among), np.empty_like(among)
        match_words(self.slices, flanks, among, inside, near)
        return inside, near


def members(words: U64) -> I64:
    return list_members(words, 1)


def some_members(words: U64, most: int) -> tuple[I64, int]:
    """About `most` of a set, spread evenly, and how many each stands for."""
    step = size_of(words) // most + 1
    return list_members(words, step), step


def sample_sites(
    pileup: Pileup, workers: Workers, ranges: I64 | None = None, most: int | None = None
) -> dict[str, SiteSample]:
    """Sites by base, from `ranges` of positions (rows of start and end) or from the whole genome."""
    most = most or MOST_SITES
    ranges = pileup.genome.ranges() if ranges is None else ranges
    covered = count_covered(pileup.sites, ranges)
    positions = np.empty((len(BASES), min(covered, most) + 1), np.int64)  # untouched room takes no memory
    counts = list_sites(
        pileup.genome.codes, pileup.sites, ranges, min(1.0, most / max(covered, 1)), positions
    )
    return {
        base: SiteSample.at(positions[row, : counts[row]], pileup, workers) for row, base in enumerate(BASES)
    }


def evenly(sites: I64, most: int) -> I64:
    return np.ascontiguousarray(sites[:: len(sites) // most + 1])


def strand_values(genome: Genome, values: Iterable[tuple[I64, F32]], part: slice) -> F32:
    """Spread the values of sorted positions over a range, in rows for the plus and the minus strand."""
    rows = np.full((2, part.stop - part.start), np.nan, np.float32)
    for positions, own in values:
        inside = slice(*np.searchsorted(positions, [part.start, part.stop]))
        rows[genome.codes[positions[inside]] >> 1, positions[inside] - part.start] = own[inside]
    return rows
