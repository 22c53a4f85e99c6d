"""The bases around a site, packed in a word, and sums over the sites that match a pattern.

Slots run 5' to 3' along the modified strand and skip the site itself. Each has two bits:

    bit   61 60  ...  35 34 | 33 32  ...   1 0
    slot    0    ...   13   |  14    ...   30
    offset -14   ...   -1   |  +1    ...  +17
"""

import numpy as np

from fastmotif.kernels.compile import F32, F64, I64, U8, U16, Bools, inner, kernel, leaf
from fastmotif.kernels.machine import as_int, lowest_bit
from fastmotif.kernels.pileup import LEVEL_STEPS, Sites

BEFORE, AFTER = 14, 17
SLOTS = BEFORE + AFTER
TRIPLETS = -(-SLOTS // 3)
# Multiplying by these gathers the low two bits of four bytes in the fourth.
FIRST_HIGHEST, FIRST_LOWEST = 0x40100401, 0x01041040
GOLDEN = 0x9E3779B9  # multiples of the golden ratio spread a sample evenly


@kernel
def count_covered(sites: Sites, ranges: I64) -> int:
    covered = 0
    for start, end in ranges:
        for position in range(np.uint64(start), np.uint64(end)):
            covered += sites[position]["weight"] > 0
    return covered


@kernel
def list_sites(genome: U8, sites: Sites, ranges: I64, share: float, positions: I64) -> tuple[int, int]:
    """List this share of the covered sites in `ranges` whose whole context is known, and count them.

    `positions` has a row for the A sites and one for the C sites, and a spare column.
    """
    most, room = as_int(share * 2.0**32), positions.shape[1] - 1
    a_sites = c_sites = 0
    for start, end in ranges:
        known = 0
        for at in range(start - AFTER, end + AFTER):
            known, position = (known + 1) * (genome[np.uint64(at)] < 4), at - AFTER
            base = as_int(genome[np.uint64(max(position, 0))])
            # Each row takes every position, and keeps those that it counts: there is no branch to guess.
            positions[0, np.uint64(a_sites)] = positions[1, np.uint64(c_sites)] = position
            wanted = (known > 2 * AFTER) & (position * GOLDEN & 0xFFFFFFFF < most)
            wanted &= sites[np.uint64(max(position, 0))]["weight"] > 0
            is_c = (base ^ base >> 1) & 1
            a_sites, c_sites = min(a_sites + (wanted & ~is_c), room), min(c_sites + (wanted & is_c), room)
    return a_sites, c_sites


@leaf
def _eight_bases(genome: U8, at: int) -> tuple[int, int]:
    """In 16 bits: with the first base highest, and with it lowest. An unknown base passes for a known one."""
    word = 0
    for place in range(8):  # the compiler makes one load of this
        word |= as_int(genome[np.uint64(at + place)]) << 8 * place
    low, high = word & 0x03030303, word >> 32 & 0x03030303
    falling = (low * FIRST_HIGHEST >> 24 & 0xFF) << 8 | high * FIRST_HIGHEST >> 24 & 0xFF
    return falling, (high * FIRST_LOWEST >> 24 & 0xFF) << 8 | low * FIRST_LOWEST >> 24 & 0xFF


@leaf
def _context(genome: U8, position: int, minus: bool) -> int:
    first, along, against = position - BEFORE - (AFTER - BEFORE) * minus, 0, 0
    for part in range(4):
        falling, rising = _eight_bases(genome, first + 8 * part)
        along, against = along << 16 | falling, against | rising << 16 * part
    word = along ^ (along ^ ~against) & -as_int(minus)  # no branch to guess
    before = word >> 2 * (AFTER + 1) & (1 << 2 * BEFORE) - 1
    return before << 2 * AFTER | word & (1 << 2 * AFTER) - 1


@kernel
def contexts_at(genome: U8, positions: I64, minus: Bools, contexts: I64) -> None:
    for site in range(len(positions)):
        contexts[site] = _context(genome, positions[site], minus[site])


@kernel
def read_sites(genome: U8, sites: Sites, positions: I64, contexts: I64, levels: F32, weights: F32) -> None:
    """What is known at each position, on the strand with an A or a C."""
    for site in range(len(positions)):
        position = np.uint64(positions[site])
        contexts[site] = _context(genome, positions[site], genome[position] >= 2)
        levels[site], weights[site] = sites[position]["level"] * (1 / LEVEL_STEPS), sites[position]["weight"]


@leaf
def _add_pair(sums: F32 | F64, cell: int | np.uint64, first: float, second: float) -> None:
    """Both values are at hand before either is stored, which makes this one vector addition."""
    sums[np.uint64(cell), 0] += first
    sums[np.uint64(cell), 1] += second


@kernel
def sum_by_letter(contexts: I64, sites: I64, values: F32, letters: U8, sums: F64) -> None:
    """Add each site's two values to `sums[slot, base]`, for the slots where the rest of `letters` fits.

    That is one slot for a site that is a letter off. A match has them all, and adds to three at a time.
    """
    barred = np.zeros(4, np.int64)  # for each base, the low bit of each slot that forbids it
    for slot in range(SLOTS):
        for base in range(4):
            barred[base] |= (~as_int(letters[slot]) >> base & 1) << 2 * (SLOTS - 1 - slot)
    singles, triples = np.zeros((4 * 3 * TRIPLETS, 2)), np.zeros((64 * TRIPLETS, 2))  # from the last slot on
    matches, count = np.empty(len(sites), np.int64), 0
    for index in range(len(sites)):
        low = contexts[np.uint64(sites[index])]
        high = low >> 1
        off = ~high & (~low & barred[0] | low & barred[1]) | high & (~low & barred[2] | low & barred[3])
        bit = lowest_bit(np.uint64(off | 1 << 2 * SLOTS))
        _add_pair(singles, 2 * bit + (low >> bit & 3), values[index, 0], values[index, 1])
        matches[np.uint64(count)] = index
        count += off == 0
    for index in matches[:count]:
        context, first, second = contexts[sites[index]], values[index, 0], values[index, 1]
        for triplet in range(TRIPLETS):
            _add_pair(triples, 64 * triplet + (context >> 6 * triplet & 63), first, second)
    for place in range(SLOTS):
        for bases in range(64):
            cell, base = 64 * (place // 3) + bases, bases >> 2 * (place % 3) & 3
            _add_pair(singles, 4 * place + base, triples[cell, 0], triples[cell, 1])
        for base in range(4):
            _add_pair(
                sums[SLOTS - 1 - place], base, singles[4 * place + base, 0], singles[4 * place + base, 1]
            )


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
        _add_pair(sums, _table_cell(contexts[site], shape), values[site, 0], values[site, 1])


@kernel
def add_by_blocks(contexts: I64, table: F32, shape: tuple[int, int, int, int], totals: F32) -> None:
    """Add to each site's total the table's value for its bases."""
    for site in range(len(contexts)):
        totals[site] += table[_table_cell(contexts[site], shape)]


@kernel
def grade_sites(
    residuals: F32, weights: F32, rows: U16, scale: tuple[float, float, int], grades: U16
) -> None:
    """A site's grade is its cell in a table with a row for its weight, and a column per step of the residual.

    `scale` is the lowest residual, the step, and the number of columns.
    """
    lowest, step, columns = scale
    for site in range(len(grades)):
        column = min(max((residuals[site] - np.float32(lowest)) * np.float32(1 / step), 0), columns - 1)
        row = rows[np.uint32(min(weights[site], np.float32(len(rows) - 1)))]
        grades[site] = row * columns + np.int32(column)
