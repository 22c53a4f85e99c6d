"""Reads as their own contigs. A stretch that an earlier read covers is piled on it, so a site counts once.

That joins the subreads of one molecule, and the many molecules of an amplicon or a small genome.
"""

from typing import NamedTuple

import numpy as np

from fastmotif.kernels.bam import TRACKS, Reads
from fastmotif.kernels.compile import I64, U8, inner, kernel
from fastmotif.kernels.machine import as_int
from fastmotif.kernels.pileup import Tally, add_levels, log_levels
from fastmotif.kernels.reads import timed_minus, unpack_bases, unpack_waits

SEED = 15  # rare by chance in fifty megabases, and common between two subreads
SEED_MASK = (1 << 2 * SEED) - 1
RESUME = 6  # matches that show that an overlap goes on after an error
WIDEST_ERROR, WIDEST_SHIFT = 20, 5
LEAST_MATCHES = 50  # fewer is a chance seed
SHORTEST_NEW = 400  # a shorter stretch beside an overlap is only noisy, not new
UNKNOWN = ord("N")


class ReadPool(NamedTuple):
    """Reads end to end. `levels` and `passes` have a row for the strand of SEQ, and one for its opposite."""

    bounds: I64
    bases: U8
    levels: U8
    passes: I64


@kernel
def unpack_reads(data: U8, reads: Reads, pool: ReadPool) -> None:
    for index in range(len(reads)):
        read, start, length = reads[index], pool.bounds[index], reads[index]["length"]
        bases = unpack_bases(data, read)
        for j in range(length):
            pool.bases[start + j] = min(bases[j], UNKNOWN)
        for track in range(TRACKS):
            if read["waits_at"][track]:
                minus = as_int(timed_minus(read, track))
                levels = log_levels(unpack_waits(data, read, track), read["passes"][track])
                pool.passes[minus, index] = read["passes"][track]
                for j in range(length):
                    pool.levels[minus, start + j] = levels[j]


@inner
def _run_length(bases: U8, at: int, genome: U8, position: int, step: int, most: int) -> int:
    run, flip = 0, 0 if step > 0 else 3
    while run < most and at + run < len(bases) and bases[at + run] < 4:
        if bases[at + run] ^ flip != genome[position + step * run]:
            break
        run += 1
    return run


@inner
def _follow(bases: U8, at: int, genome: U8, position: int, step: int, target: I64) -> tuple[int, int]:
    """Follow an overlap greedily, noting where each base lies. Gives its end in the read, and its matches."""
    matches = 0
    while True:
        run = _run_length(bases, at, genome, position, step, len(bases))
        for j in range(run):
            target[at + j] = position + step * j if 0 < j < run - 1 else 0
        at, position, matches = at + run, position + step * run, matches + run
        skip = shift = -1
        for width in range(1, WIDEST_ERROR if genome[position] < 4 else 0):
            for in_read in range(max(width - WIDEST_SHIFT, 0), width + 1):
                for ahead, along in ((in_read, width), (width, in_read)):
                    run = _run_length(
                        bases, at + ahead, genome, position + step * along, step, as_int(RESUME)
                    )
                    if run == RESUME and skip < 0:
                        skip, shift = ahead, along
            if skip >= 0:
                break
        if skip < 0:
            return at, matches
        target[at : at + skip] = 0
        at, position = at + skip, position + step * shift


@inner
def _pile_stretch(pool: ReadPool, read: int, first: int, target: I64, opposite: bool, tally: Tally) -> None:
    """Add a read's levels from `first` on at their `target` positions, where those are not 0."""
    low, high = len(tally.genome), 0
    for position in target:
        if position:
            low, high = min(low, position), max(high, position + 1)
    for minus in range(2):
        if pool.passes[minus, read] and low < high:
            placed, levels = np.zeros(high - low, np.uint8), pool.levels[minus, pool.bounds[read] + first :]
            for j in range(len(target)):
                if target[j]:
                    placed[target[j] - low] = levels[j]
            add_levels(tally, low, placed, bool(minus) != opposite, pool.passes[minus, read])


@inner
def _roll(forward: int, backward: int, base: int, table_size: int) -> tuple[int, int, int]:
    """The next seed on both strands, and its slot; or -1 for the three seeds in four that are passed over."""
    forward = (forward << 2 | base & 3) & SEED_MASK
    backward = backward >> 2 | (3 - (base & 3)) << 2 * (SEED - 1)
    mixed = min(forward, backward) * 0x1_9E37_79B1 >> 28
    return forward, backward, -1 if mixed & 3 else mixed >> 2 & table_size - 1


@inner
def _add_contig(bases: U8, start: int, genome: U8, seeds: I64, target: I64) -> None:
    forward = backward = as_int(0)
    for j in range(len(bases)):
        genome[start + j], target[j] = bases[j], start + j
        forward, backward, slot = _roll(forward, backward, as_int(bases[j]), len(seeds))
        if slot >= 0 and j >= SEED:
            seeds[slot] = (start + j) << 2 * SEED | forward


@kernel
def fold_reads(pool: ReadPool, order: I64, gap: int, seeds: I64, tally: Tally, contigs: I64) -> int:
    """Build `tally.genome` from the reads. `contigs` gets rows of start, length, read and offset in it."""
    count, end = 0, gap
    for read in order:
        bases = pool.bases[pool.bounds[read] : pool.bounds[read + 1]]
        target = np.zeros(len(bases), np.int64)
        new_from = at = forward = backward = as_int(0)
        while new_from < len(bases):
            first = last = len(bases)  # of the next overlap
            if at < len(bases):
                forward, backward, slot = _roll(forward, backward, as_int(bases[at]), len(seeds))
                at += 1
                if slot < 0 or at - new_from < SEED or seeds[slot] == 0:
                    continue
                seed, seed_end, first = seeds[slot] & SEED_MASK, seeds[slot] >> 2 * SEED, at - SEED
                if seed != forward and seed != backward:
                    continue
                position, step = (seed_end - SEED + 1, 1) if seed == forward else (seed_end, -1)
                last, matches = _follow(bases, first, tally.genome, position, step, target)
                if matches < LEAST_MATCHES:
                    continue
                _pile_stretch(pool, read, first, target[first:last], step < 0, tally)
            if first - new_from >= min(SHORTEST_NEW, len(bases)):
                _add_contig(bases[new_from:first], end, tally.genome, seeds, target[new_from:])
                _pile_stretch(pool, read, new_from, target[new_from:first], end < 0, tally)
                contigs[count, 0], contigs[count, 1] = end, first - new_from
                contigs[count, 2], contigs[count, 3] = read, new_from
                count, end = count + 1, end + first - new_from + gap
            new_from = at = last
    return count
