"""The covered sites that a search works on, each with the bases around it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastmotif.engine.formats.fasta import Genome
from fastmotif.engine.motifs.pileup import Pileup
from fastmotif.kernels.compile import F32, I64, U8, U64
from fastmotif.kernels.contexts import SLOTS, Packed, marked_sites, match_words, pack_sites, slice_contexts

BASES = "AC"
MOST_SITES = 6_000_000  # all of most genomes; a larger one is sampled evenly


@dataclass
class SiteSample:
    """The sites of one base. A set of them is an array of words, with a bit per site."""

    contexts: I64
    positions: I64
    levels: F32
    weights: F32

    def __len__(self) -> int:
        return len(self.contexts)

    @cached_property
    def everything(self) -> U64:
        words = np.full(-(-len(self) // 64), ~np.uint64(0))
        words[-1:] >>= np.uint64(-len(self) % 64)
        return words

    @cached_property
    def slices(self) -> U64:
        slices = np.empty((2 * SLOTS, len(self.everything)), np.uint64)
        slice_contexts(self.contexts, slices)
        return slices

    def match(self, flanks: U8, among: U64) -> tuple[U64, U64]:
        """The sites `among` that match, and those that are one letter off."""
        inside, near = np.empty_like(among), np.empty_like(among)
        match_words(self.slices, flanks, among, inside, near)
        return inside, near


def size_of(words: U64) -> int:
    return int(np.bitwise_count(words).sum())


def members(words: U64) -> I64:
    found = np.empty(size_of(words), np.int64)
    marked_sites(words, found)
    return found


def some_members(words: U64, most: int) -> tuple[I64, int]:
    """About `most` of a set, spread evenly, and how many each stands for."""
    step = size_of(words) // most + 1
    found = members(np.ascontiguousarray(words[::step]))
    return found + (found & ~63) * (step - 1), step


def sample_sites(pileup: Pileup, ranges: I64 | None = None, most: int | None = None) -> dict[str, SiteSample]:
    """Sites by base, from `ranges` of positions (rows of start and end) or from the whole genome."""
    genome = pileup.genome
    most = most or MOST_SITES
    ranges = genome.ranges() if ranges is None else ranges
    covered = sum(np.count_nonzero(pileup.sites["weight"][start:end]) for start, end in ranges.tolist())
    shape = (len(BASES), min(covered, most))  # untouched room takes no memory
    contexts, positions = np.empty(shape, np.int64), np.empty(shape, np.int64)
    packed = Packed(contexts, positions, np.empty(shape, np.float32), np.empty(shape, np.float32))
    counts = np.zeros(len(BASES), np.int64)
    pack_sites(genome.codes, pileup.sites, ranges, min(1.0, most / max(covered, 1)), packed, counts)
    parts: list[Any] = list(packed)
    return {base: SiteSample(*(part[row, : counts[row]] for part in parts)) for row, base in enumerate(BASES)}


def evenly(sites: I64, most: int) -> I64:
    return np.ascontiguousarray(sites[:: len(sites) // most + 1])


def strand_values(genome: Genome, values: Iterable[tuple[I64, F32]], part: slice) -> F32:
    """Spread the values of sorted positions over a range, in rows for the plus and the minus strand."""
    rows = np.full((2, part.stop - part.start), np.nan, np.float32)
    for positions, own in values:
        inside = slice(*np.searchsorted(positions, [part.start, part.stop]))
        rows[genome.codes[positions[inside]] >> 1, positions[inside] - part.start] = own[inside]
    return rows
