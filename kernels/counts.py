"""The compact form of a sample's counts, and how a window of all samples is gathered from it.

A key names a site: `chromosome << 32 | position`. A tile is the keys that differ only in their
low 16 bits. A sample stores each tile as a piece of its own, in about 3.3 bytes a row:

    | distance from the last row, or the tile's start | methylated | unmethylated | distance | ...

Each number takes 7 bits a byte, low bits first, and the high bit says that another byte follows.
"""

from typing import NamedTuple

import numpy as np

from fastmotif.kernels.compile import I32, I64, U8, Bools, inner, kernel, leaf
from fastmotif.kernels.machine import as_int, lowest_bit

TILE_BITS = 16
TILE = 1 << TILE_BITS
FEWEST_ROW_BYTES, MOST_ROW_BYTES = 3, 13


class Rows(NamedTuple):
    """One sample's counts."""

    key: I64
    methylated: I32
    depth: I32


class Sites(NamedTuple):
    """Many samples' counts. Site `i` has the cells `start[i]:start[i + 1]`, in the order of their samples."""

    key: I64
    start: I64
    sample: I32
    methylated: I32
    depth: I32


@leaf
def _put(data: U8, at: int, number: int) -> int:
    while number > 127:
        data[np.uint64(at)] = number & 127 | 128
        number >>= 7
        at += 1
    data[np.uint64(at)] = number
    return at + 1


@leaf
def _take(data: U8, at: int, end: int) -> tuple[int, int]:
    number = shift = 0
    while at < end:
        byte = int(data[np.uint64(at)])
        number |= (byte & 127) << shift
        at += 1
        if byte < 128:
            break
        shift += 7
    return number, at


@kernel
def encode(rows: Rows, data: U8, tiles: I64, offsets: I64) -> int:
    """Write rows into `data`, with the tile and the start of each piece. Returns the number of pieces.

    Rows may come in any order: one that steps back starts another piece.
    """
    pieces = at = 0
    last = -1
    for row in range(len(rows.key)):
        key = rows.key[row]
        if key >> TILE_BITS != last >> TILE_BITS or key < last:
            tiles[pieces], offsets[pieces] = key >> TILE_BITS, at
            pieces += 1
            last = key & -TILE
        at = _put(data, at, key - last)
        at = _put(data, at, rows.methylated[row])
        at = _put(data, at, rows.depth[row] - rows.methylated[row])
        last = key
    offsets[pieces] = at
    return pieces


@leaf
def _decode_piece(data: U8, at: int, end: int, key: int, rows: Rows, count: int) -> int:
    keys, methylated, depth = rows
    while at + FEWEST_ROW_BYTES <= end:
        # Whether a distance needs a second byte is a toss-up, so it is read without a branch.
        first, second = int(data[np.uint64(at)]), int(data[np.uint64(at + 1)])
        longer = first >> 7
        if second & first < 128:
            distance, at = first & 127 | second * longer << 7, at + 1 + longer
        else:
            distance, at = _take(data, at, end)
        modified, at = _take(data, at, end)
        unmodified, at = _take(data, at, end)
        key += distance
        row = np.uint64(count)
        keys[row], methylated[row], depth[row] = key, modified, modified + unmodified
        count += 1
    return count


@kernel
def decode(data: U8, tiles: I64, starts: I64, ends: I64, rows: Rows) -> int:
    """Read pieces into `rows`. Returns the number of rows."""
    count = 0
    for piece in range(len(tiles)):
        count = _decode_piece(data, starts[piece], ends[piece], tiles[piece] << TILE_BITS, rows, count)
    return count


@kernel
def gather(data: U8, tiles: I64, offsets: I64, scratch: Rows, sites: Sites) -> int:
    """Turn pieces into sites, by a counting sort within each tile. Returns the number of sites.

    The piece of a sample and tile is `data[offsets[sample, tile]:offsets[sample, tile + 1]]`.
    """
    samples = len(offsets)
    slots = np.zeros(TILE, np.int64)
    ends = np.zeros(samples + 1, np.int64)
    keys, methylated, depth = scratch
    count = cells = 0
    for tile in range(len(tiles)):
        for sample in range(samples):
            at, end = offsets[sample, tile], offsets[sample, tile + 1]
            ends[sample + 1] = _decode_piece(data, at, end, ends[0], scratch, ends[sample])
        first = count
        for row in range(ends[samples]):
            slot = np.uint64(keys[row] & (TILE - 1))
            if slots[slot] == 0:
                sites.key[count] = slot
                count += 1
            slots[slot] += 1
        _sort_slots(sites.key[first:count])
        for site in range(first, count):
            slot = np.uint64(sites.key[site])
            sites.start[site] = cells
            slots[slot], cells = cells, cells + slots[slot]
        for sample in range(samples):
            for row in range(ends[sample], ends[sample + 1]):
                slot = np.uint64(keys[row] & (TILE - 1))
                cell = np.uint64(slots[slot])
                sites.sample[cell], sites.methylated[cell] = sample, methylated[row]
                sites.depth[cell] = depth[row]
                slots[slot] += 1
        for site in range(first, count):
            slots[sites.key[site]] = 0
            sites.key[site] += tiles[tile] << TILE_BITS
    sites.start[count] = cells
    return count


@inner
def _sort_slots(slots: I64) -> None:
    """Sort distinct numbers below TILE by setting their bits and reading them back."""
    words = np.zeros(TILE >> 5, np.int64)
    for slot in slots:
        words[slot >> 5] |= 1 << (slot & 31)
    count = 0
    for index in range(len(words)):
        word = words[index]
        while word:
            slots[count] = index << 5 | lowest_bit(word)
            word &= word - 1
            count += 1


@kernel
def cytosine_keys(numbers: I64, chrom: I32, pos: I32, minus: Bools) -> I64:
    """The chromosome's number, then twice the position, plus one on the minus strand, if any is given."""
    keys = np.empty(len(pos), np.int64)
    for row in range(len(keys)):
        keys[row] = numbers[np.uint32(chrom[row])] << 32 | np.int64(pos[row]) << 1
    for row in range(len(minus)):
        keys[row] |= minus[row]
    return keys


@kernel
def least_step(keys: I64) -> int:
    """From one key to the next: under 0 if they are out of order, and 0 if one is repeated."""
    least = 1
    for row in range(len(keys) - 1):
        least = min(least, keys[row + 1] - keys[row])
    return least


@kernel
def to_site_keys(keys: I64, keep_strands: bool) -> None:
    """Turn cytosines' keys into those of their CpGs, or of their own positions."""
    for row in range(len(keys)):
        keys[row] -= ((keys[row] & 0xFFFFFFFF) + 1 - keep_strands) >> 1


@kernel
def sum_repeats(rows: Rows) -> int:
    """Add up, in place, the neighbouring rows that share a key. Returns the number of rows left."""
    keys, methylated, depth = rows
    last = 0
    for row in range(1, len(keys)):
        same = keys[row] == keys[last]
        modified, reads = methylated[row] + same * methylated[last], depth[row] + same * depth[last]
        last += 1 - same
        keys[last], methylated[last], depth[last] = keys[row], modified, reads
    return min(last + 1, len(keys))


# A summary's columns: sites, reads, methylated reads; sites of JUDGED_DEPTH reads or more, and how many of
# those are low, and middling; and a fingerprint.
SITES, FINGERPRINT = 0, 6
JUDGED_DEPTH = 5


@kernel
def summarise(rows: Rows, summary: I64) -> int:
    """Add sorted rows to a summary that has a row per chromosome. Returns the greatest depth.

    Low is under 10%; middle, 20% to 70%.
    """
    keys, all_methylated, all_depths = rows
    first = deepest = 0
    while first < len(keys):
        chromosome = keys[first] >> 32
        end = len(keys) if keys[-1] >> 32 == chromosome else first
        while end < len(keys) and keys[end] >> 32 == chromosome:
            end += 1
        reads = modified = judged = low = middle = fingerprint = 0
        for row in range(np.uint64(first), np.uint64(end)):
            methylated, depth = as_int(all_methylated[row]), as_int(all_depths[row])
            deep = depth >= JUDGED_DEPTH
            mixed = ((keys[row] & 0xFFFFFFFF) ^ methylated << 24 ^ depth << 40) * 0x2545F4914F6CDD1D
            reads, modified, deepest = reads + depth, modified + methylated, max(deepest, depth)
            judged += deep
            low += deep & (10 * methylated < depth)
            middle += deep & (10 * methylated >= 2 * depth) & (10 * methylated <= 7 * depth)
            fingerprint += (mixed ^ mixed >> 29) * 0x2545F4914F6CDD1D
        for column, total in enumerate((end - first, reads, modified, judged, low, middle, fingerprint)):
            summary[chromosome, column] += total
        first = end
    return deepest
