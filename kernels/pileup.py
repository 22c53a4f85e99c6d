"""A running sum per site, shared by all threads.

Each position has one strand with an A or a C, and one cell for it. A read adds to it with one addition:

    62     42 41      21 20       0
    |g| reads |g| weight |g|  sum  |

A field that fills up sets its guard bit `g`, which then moves to the same field of a second cell. So the
sums are exact, whatever the depth and the order of the reads.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmotif.kernels.bam import TRACKS, USABLE, Reads, cigar_of
from fastmotif.kernels.compile import F32, I32, I64, U8, U64, inner, kernel
from fastmotif.kernels.machine import RUN, acquire, as_int, float_bits, release
from fastmotif.kernels.reads import along_reference, match_columns, timed_minus, unpack_bases, unpack_waits

FIELD_BITS = 21
GUARD_BIT = FIELD_BITS - 1
GUARDS = sum(1 << GUARD_BIT + field * FIELD_BITS for field in range(3))
STRIPE = 4096  # positions under one lock

# A level is the log of a wait, less the read's mean. A read stores it in a byte, where 0 means none.
BYTE_STEPS, BYTE_ZERO = 32, 128
LEVEL_STEPS = 1024  # a site's mean is stored more finely
SINGLE_PASS_PADDING = 1.0  # of the typical wait, added before the log: a short wait says little
LONGEST_WAIT = 32.0  # typical waits; beyond this it is a pause, not a modified base
PASS_POWER = 0.7  # passes over one molecule are not independent
PASS_WEIGHTS = np.minimum(np.rint(np.arange(64) ** PASS_POWER), 15).astype(np.int64)
LOG_PER_BIT = np.log(2) / (1 << 23)
BITS_OF_ONE = 127 << 23

SITE = np.dtype([("level", np.int16), ("weight", np.uint16), ("reads", np.uint32)])
Sites = NDArray[np.void]


class Tally(NamedTuple):
    """`cells` has a cell per position, and then one per leading position for the strand with a G or a T."""

    genome: U8
    cells: U64
    carries: U64
    locks: I32


@inner
def log_levels(waits: F32, passes: int) -> U8:
    """Centred levels of one track, and a spare RUN. `waits` is used up.

    The bits of a float are a log that is close enough, and vectorises.
    """
    total = missing = 0
    for index in range(len(waits)):
        total += float_bits(waits[index] + np.float32(1))  # nothing, for NO_WAIT
        missing += waits[index] < 0
    count = len(waits) - missing
    if count == 0:
        return np.zeros(len(waits) + RUN, np.uint8)
    typical = max(np.exp((total / count - BITS_OF_ONE) * LOG_PER_BIT) - 0.5, 0.5)
    padding = np.float32(max(typical * SINGLE_PASS_PADDING / passes, 0.5))
    longest, total = np.float32(typical * LONGEST_WAIT), 0
    for index in range(len(waits)):
        waits[index] = min(waits[index], longest) + padding if waits[index] >= 0 else np.float32(0)
        total += float_bits(waits[index])
    scale = np.float32(LOG_PER_BIT * BYTE_STEPS)
    shift, levels = np.float32(BYTE_ZERO + 0.5 - total / count * scale), np.empty(len(waits) + RUN, np.uint8)
    for index in range(len(waits)):
        level = np.int32(np.float32(float_bits(waits[index])) * scale + shift)
        levels[index] = np.minimum(np.maximum(level, np.int32(0)), np.int32(255))
    return levels


@inner
def _add_cells(cells: U64, carries: U64, levels: U8, reference: U8, high_bit: int, weight: int) -> None:
    """Add the levels where the plus strand's base has this high bit: 0 for A and C, 1 for G and T."""
    one_read, full = np.uint64(1 << 2 * FIELD_BITS | weight << FIELD_BITS), np.uint64(0)
    for j in range(len(cells)):
        counts = (levels[j] > 0) & (reference[j] >> 1 == high_bit)
        cells[j] += one_read + np.uint64(np.uint16(levels[j]) * np.uint16(weight)) if counts else np.uint64(0)
        full |= cells[j]
    if full & np.uint64(GUARDS):
        for j in range(len(cells)):
            carries[j] += (cells[j] & np.uint64(GUARDS)) >> np.uint64(GUARD_BIT)
            cells[j] &= ~np.uint64(GUARDS)


@inner
def add_levels(tally: Tally, start: int, levels: U8, minus: bool, passes: int) -> None:
    """Add one strand's levels, given by position from `start` on."""
    weight, size = PASS_WEIGHTS[min(passes, len(PASS_WEIGHTS) - 1)], len(tally.genome)
    for stripe in range(start // STRIPE, (start + len(levels) - 1) // STRIPE + 1):
        low, high = max(start, stripe * STRIPE), min(start + len(levels), (stripe + 1) * STRIPE)
        acquire(tally.locks, stripe)
        for other in range(2):
            cells = tally.cells[other * size + low : other * size + high]
            carries = tally.carries[other * size + low : other * size + high]
            _add_cells(cells, carries, levels[low - start :], tally.genome[low:], minus ^ other, weight)
        release(tally.locks, stripe)


@kernel
def pile_reads(data: U8, reads: Reads, starts: I64, tally: Tally, agreement: I64) -> None:
    """Add the usable reads, which begin at `starts`. `agreement` gets their matches and mismatches."""
    for index in range(len(reads)):
        read, start = reads[index], starts[index]
        if read["state"] != USABLE:
            continue
        cigar, reference = cigar_of(data, read), tally.genome[start : start + read["span"]]
        matched, agreement[index, 0], agreement[index, 1] = match_columns(
            cigar, unpack_bases(data, read), reference
        )
        placed = np.empty(len(matched), np.uint8)
        for track in range(TRACKS):
            if read["waits_at"][track]:
                along_reference(
                    cigar, log_levels(unpack_waits(data, read, track), read["passes"][track]), placed
                )
                # A match beside an error counts too: modified bases attract errors.
                for j in range(len(reference)):
                    placed[j] *= matched[j]
                add_levels(
                    tally, start, placed[: len(reference)], timed_minus(read, track), read["passes"][track]
                )


@kernel
def finish_cells(cells: U64, carries: U64, sites: Sites) -> None:
    """Turn sums into means. `sites` may be the memory of `cells`; untouched pages stay untouched."""
    field = (1 << FIELD_BITS) - 1
    for j in range(len(cells)):
        low, high = as_int(cells[j]), as_int(carries[j])
        if low | high:
            total = (low & field) + ((high & field) << GUARD_BIT)
            weight = (low >> FIELD_BITS & field) + ((high >> FIELD_BITS & field) << GUARD_BIT)
            sites[j]["level"] = np.rint((total / weight - BYTE_ZERO) * (LEVEL_STEPS / BYTE_STEPS))
            sites[j]["weight"] = min(weight, 0xFFFF)
            sites[j]["reads"] = min(
                (low >> 2 * FIELD_BITS) + (high >> 2 * FIELD_BITS << GUARD_BIT), 0xFFFFFFFF
            )
