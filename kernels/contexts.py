"""The bases around a site, packed in a word, and sums over the sites that match a pattern.

Slots run 5' to 3' along the modified strand and skip the site itself. Each has two bits:

    bit   61 60  ...  35 34 | 33 32  ...   1 0
    slot    0    ...   13   |  14    ...   30
    offset -14   ...   -1   |  +1    ...  +17

The same bits are kept sliced too, a row per bit and a column per 64 sites, so that one AND tests 64 sites.
"""

from typing import NamedTuple

import numpy as np

from fastmotif.kernels.compile import F32, F64, I64, U8, U16, U64, Bools, inner, kernel
from fastmotif.kernels.machine import as_int, lowest_bit
from fastmotif.kernels.matching import ANY
from fastmotif.kernels.pileup import LEVEL_STEPS, Sites

BEFORE, AFTER = 14, 17
SLOTS = BEFORE + AFTER
BLOCK_WORDS = 256
GOLDEN = 0x9E3779B9  # multiples of the golden ratio spread a sample evenly


class Packed(NamedTuple):
    """Shape (2, capacity): a row for the A sites, and one for the C sites."""

    contexts: I64
    positions: I64
    levels: F32
    weights: F32


@kernel
def pack_sites(genome: U8, sites: Sites, ranges: I64, share: float, packed: Packed, counts: I64) -> None:
    """Append this share of the covered sites in `ranges` whose whole context is known, and count them."""
    most = as_int(share * 2.0**32)
    for start, end in ranges:
        plus = minus = known = 0  # the 32 bases that end here, and those that end AFTER - BEFORE earlier
        for at in range(start - AFTER, end + AFTER):
            plus = plus << 2 | as_int(genome[at]) & 3
            earlier = as_int(genome[at - AFTER + BEFORE]) & 3
            minus = minus >> 2 & (1 << 62) - 1 | (3 - earlier) << 62
            known = known + 1 if genome[at] < 4 else 0
            position = at - AFTER
            if known <= 2 * AFTER or sites[position]["weight"] == 0 or position * GOLDEN & 0xFFFFFFFF >= most:
                continue
            base = as_int(genome[position])
            word, row = plus ^ (plus ^ minus) & -(base >> 1), (base ^ base >> 1) & 1  # no branch to guess
            if counts[row] < packed.contexts.shape[1]:
                before = word >> 2 * (AFTER + 1) & (1 << 2 * BEFORE) - 1
                packed.contexts[row, counts[row]] = before << 2 * AFTER | word & (1 << 2 * AFTER) - 1
                packed.positions[row, counts[row]] = position
                packed.levels[row, counts[row]] = sites[position]["level"] * (1 / LEVEL_STEPS)
                packed.weights[row, counts[row]] = sites[position]["weight"]
                counts[row] += 1


@kernel
def slice_contexts(contexts: I64, slices: U64) -> None:
    """Transpose the bits of each 64 contexts, by swapping ever smaller blocks."""
    block = np.empty(64, np.uint64)
    for word in range(slices.shape[1]):
        for site in range(64):
            block[site] = contexts[64 * word + site] if 64 * word + site < len(contexts) else 0
        width, mask = np.uint64(32), np.uint64(0xFFFFFFFF)
        while width:
            for pair in range(32):
                low = (np.uint64(pair) & ~(width - np.uint64(1))) + np.uint64(pair)
                swap = (block[low] >> width ^ block[low + width]) & mask
                block[low] ^= swap << width
                block[low + width] ^= swap
            width >>= np.uint64(1)
            mask ^= mask << width
        for bit in range(2 * SLOTS):
            slices[bit, word] = block[bit]


@kernel
def match_words(slices: U64, letters: U8, among: U64, inside: U64, near: U64) -> None:
    """Of the sites `among`, mark those that match `letters`, and those that are one letter off."""
    for first in range(0, len(among), BLOCK_WORDS):
        part = slice(first, first + BLOCK_WORDS)
        allowed, none_off, one_off = among[part], inside[part], near[part]
        for word in range(len(allowed)):
            none_off[word], one_off[word] = allowed[word], 0
        for slot in range(SLOTS):
            letter = as_int(letters[slot])
            if letter != ANY:
                a, c = np.uint64(-(letter & 1)), np.uint64(-(letter >> 1 & 1))
                g, t = np.uint64(-(letter >> 2 & 1)), np.uint64(-(letter >> 3))
                lows, highs = slices[2 * (SLOTS - 1 - slot)][part], slices[2 * (SLOTS - slot) - 1][part]
                for word in range(len(allowed)):
                    low, high = lows[word], highs[word]
                    fits = ~high & (~low & a | low & c) | high & (~low & g | low & t)
                    one_off[word] = one_off[word] & fits | none_off[word] & ~fits
                    none_off[word] &= fits


@kernel
def marked_sites(words: U64, found: I64) -> None:
    count = 0
    for word in range(len(words)):
        bits = words[word]
        while bits:
            found[count] = 64 * word + lowest_bit(bits)
            count += 1
            bits &= bits - np.uint64(1)


@inner
def _base_at(context: int, slot: int) -> int:
    return context >> 2 * (SLOTS - 1 - slot) & 3


@kernel
def sum_by_letter(contexts: I64, sites: I64, values: F32, letters: U8, sums: F64) -> None:
    """Add each site's two values to `sums[slot, base]`, for the slots where the rest of `letters` fits."""
    barred = np.zeros(4, np.int64)  # for each base, the low bit of each slot that forbids it
    for slot in range(SLOTS):
        for base in range(4):
            barred[base] |= (~as_int(letters[slot]) >> base & 1) << 2 * (SLOTS - 1 - slot)
    for index in range(len(sites)):
        low, first, second = contexts[sites[index]], values[index, 0], values[index, 1]
        high = low >> 1
        off = ~high & (~low & barred[0] | low & barred[1]) | high & (~low & barred[2] | low & barred[3])
        only = SLOTS - 1 - lowest_bit(np.uint64(off)) // 2
        for slot in range(only if off else 0, only + 1 if off else SLOTS):
            cell = np.uint64(_base_at(low, slot))
            sums[np.uint64(slot), cell, 0] += first
            sums[np.uint64(slot), cell, 1] += second


@inner
def _table_cell(context: int, shape: tuple[int, int, int, int]) -> np.uint64:
    left, left_size, right, right_size = shape
    high = context >> 2 * (SLOTS - left - left_size) & (1 << 2 * left_size) - 1
    return np.uint64(
        high << 2 * right_size | context >> 2 * (SLOTS - right - right_size) & (1 << 2 * right_size) - 1
    )


@kernel
def sum_by_blocks(contexts: I64, values: F32, shape: tuple[int, int, int, int], sums: F32) -> None:
    """Add each site's two values to the cell of its bases in two runs of slots, each a first and a size."""
    for site in range(len(contexts)):
        cell = _table_cell(contexts[site], shape)
        sums[cell, 0] += values[site, 0]
        sums[cell, 1] += values[site, 1]


@kernel
def add_by_blocks(contexts: I64, table: F32, shape: tuple[int, int, int, int], totals: F32) -> None:
    """Add to each site's total the table's value for its bases."""
    for site in range(len(contexts)):
        totals[site] += table[_table_cell(contexts[site], shape)]


@kernel
def grade_sites(residuals: F32, rows: U16, lowest: float, step: float, columns: int, grades: U16) -> None:
    """A site's grade is its cell in a table with a row per depth and a column per step of the residual."""
    for site in range(len(grades)):
        column = min(max((residuals[site] - np.float32(lowest)) * np.float32(1 / step), 0), columns - 1)
        grades[site] = rows[site] * columns + np.int32(column)


@kernel
def contexts_at(genome: U8, positions: I64, minus: Bools, contexts: I64) -> None:
    """The contexts of any sites. An unknown base stands in as a known one."""
    for site in range(len(positions)):
        step, flip, context = -1 if minus[site] else 1, 3 if minus[site] else 0, 0
        for slot in range(SLOTS):
            offset = slot - BEFORE + (slot >= BEFORE)
            context = context << 2 | (as_int(genome[np.uint64(positions[site] + step * offset)]) & 3 ^ flip)
        contexts[site] = context
