"""Steps 1 and 2 of the two-phase method: masked waits over each read's median, then a median per site."""

import numpy as np
from numba import carray
from numpy.typing import NDArray

from fastmotif.kernels.bam import INSERTION, TRACKS, USABLE, USES_REFERENCE, Reads, cigar_of
from fastmotif.kernels.compile import F32, I64, U8, U16, U32, inner, kernel
from fastmotif.kernels.machine import RUN, as_int, pointer_to
from fastmotif.kernels.reads import along_reference, match_columns, timed_minus, unpack_bases, unpack_waits

CLEAN_AHEAD, CLEAN_BEHIND = 7, 2  # an error spoils the 7 columns sequenced before it, and the 2 after
MASKED = 0xFFFF
COMMON_FRAMES = 1024  # a read's median is found by counting below this
ZERO_MEDIAN = 0.01
BLOCK = 256  # sites whose values are sorted side by side
DEEPEST_SORT = 200  # beyond this depth, selection beats a sorting network

# One strand of one read, whose frames lie by position at the address `at`.
STRETCH = np.dtype(
    [("start", np.int64), ("end", np.int64), ("at", np.int64), ("minus", np.int32), ("median", np.float32)]
)
Stretches = NDArray[np.void]


@inner
def _select(values: F32, rank: int) -> None:
    """Put the value of this rank in its place, with none larger before it."""
    low, high = 0, len(values) - 1
    while low < high:
        pivot, left, right = values[(low + high) // 2], low, high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        low, high = left if rank > right else low, right if rank < left else high


@inner
def _median(values: F32, count: int) -> float:
    """Of the `count` smallest values."""
    _select(values, count // 2)
    upper = values[count // 2]
    _select(values[: count // 2 + 1], (count - 1) // 2)
    return float(upper + values[(count - 1) // 2]) / 2


@inner
def _median_frames(frames: U16) -> float:
    """Of the frames that are not MASKED; 0 if all are."""
    counts, kept = np.zeros((4, COMMON_FRAMES + 1), np.int32), 0  # four rows, lest equal values queue up
    for j in range(len(frames)):
        counts[j & 3, min(frames[j], COMMON_FRAMES)] += 1
        kept += frames[j] != MASKED
    below, lower = 0, -1
    for value in range(COMMON_FRAMES if kept else 0):
        below += counts[0, value] + counts[1, value] + counts[2, value] + counts[3, value]
        if lower < 0 and below > (kept - 1) // 2:
            lower = value
        if below > kept // 2:
            return (lower + value) / 2
    return _median(frames.astype(np.float32), kept) if kept else 0.0


@inner
def _clean_columns(cigar: U32, matched: U8, span: int, minus: bool) -> U8:
    """1 where the columns around are matches, with no insertion between. A read's ends are no error."""
    left, right = (CLEAN_BEHIND, CLEAN_AHEAD) if minus else (CLEAN_AHEAD, CLEAN_BEHIND)
    joined = np.ones(left + span + right, np.uint8)  # each column with the next
    inside, following, clean = joined[left:], matched[1:], matched[:span].copy()
    for j in range(span - 1):
        inside[j] = matched[j] & following[j]
    column = left - 1
    for index in range(len(cigar)):
        kind = as_int(cigar[index] & 15)
        joined[np.uint64(column)] &= kind != INSERTION
        column += as_int(cigar[index] >> 4) * (USES_REFERENCE >> kind & 1)
    for offset in range(left + right):
        shifted = joined[offset:]
        for j in range(span):
            clean[j] &= shifted[j]
    return clean


@inner
def _keep_clean(cigar: U32, waits: F32, clean: U8, frames: U16) -> None:
    own, placed = np.empty(len(waits) + RUN, np.uint16), np.empty(len(frames) + RUN, np.uint16)
    for j in range(len(waits)):
        own[j] = np.int32(min(waits[j], np.float32(MASKED - 1)))  # NO_WAIT becomes MASKED
    along_reference(cigar, own, placed)
    for j in range(len(frames)):
        frames[j] = placed[j] | np.uint16(clean[j] - np.uint16(1))


@kernel
def clean_frames(
    data: U8, reads: Reads, starts: I64, genome: U8, agreement: I64, stretches: Stretches, frames: U16
) -> int:
    """Write a stretch for each track of each usable read, unless its median is 0. Gives their number."""
    count = at = 0
    for index in range(len(reads)):
        read, start = reads[index], starts[index]
        if read["state"] != USABLE:
            continue
        cigar, span = cigar_of(data, read), read["span"]
        reference = genome[start : start + span]
        matched, agreement[index, 0], agreement[index, 1] = match_columns(
            cigar, unpack_bases(data, read), reference
        )
        for track in range(TRACKS):
            if read["waits_at"][track]:
                clean = _clean_columns(cigar, matched, span, timed_minus(read, track))
                _keep_clean(cigar, unpack_waits(data, read, track), clean, frames[at : at + span])
                stretch = stretches[count]
                stretch["start"], stretch["end"], stretch["at"] = (
                    start,
                    start + span,
                    as_int(frames[at:].ctypes.data),
                )
                stretch["minus"] = timed_minus(read, track)
                stretch["median"] = _median_frames(frames[at : at + span])
                count += stretch["median"] > 0
                at += span
    return count


@inner
def _ratios(stretch: np.void, low: int, row: F32) -> None:
    """A stretch's waits over its median, at the positions from `low` on; infinite where it has none."""
    first, last = max(low, stretch["start"]), min(low + len(row), stretch["end"])
    frames = carray(pointer_to(stretch["at"] + 2 * (first - stretch["start"])), last - first, np.uint16)
    row[:] = np.inf
    own, median = row[first - low :], stretch["median"]
    for j in range(last - first):
        own[j] = np.float32(np.inf) if frames[j] == MASKED else np.float32(frames[j]) / median


@inner
def _raise_smallest(values: F32, wanted: int) -> None:
    """Bring the `wanted` smallest of each column to the top, in order, by a network that vectorises."""
    for row in range(1, len(values)):
        new = values[row]
        for place in range(min(row, wanted)):
            kept = values[place]
            for column in range(BLOCK):
                a, b = kept[column], new[column]
                kept[column], new[column] = a if a < b else b, b if a < b else a


@kernel
def site_medians(stretches: Stretches, start: int, logs: F32, reads: U32) -> None:
    """The log of the median over `stretches` at each position from `start` on, or NaN; and their number."""
    for low in range(start, start + len(logs), BLOCK):
        size, over = min(BLOCK, start + len(logs) - low), 0
        for stretch in stretches:
            over += stretch["start"] < low + BLOCK and stretch["end"] > low
        values, depths, over = np.empty((over, BLOCK), np.float32), np.zeros(BLOCK, np.int32), 0
        for stretch in stretches:
            if stretch["start"] < low + BLOCK and stretch["end"] > low:
                row, over = values[over], over + 1
                _ratios(stretch, low, row)
                for column in range(BLOCK):
                    depths[column] += row[column] < np.float32(np.inf)
        deepest = 0
        for column in range(BLOCK):
            deepest = max(deepest, as_int(depths[column]))
        if deepest <= DEEPEST_SORT:
            _raise_smallest(values, deepest // 2 + 1)
        for site in range(size):
            depth, middle = as_int(depths[site]), np.nan
            if depth and deepest > DEEPEST_SORT:
                middle = _median(values[:, site].copy(), depth)
            elif depth:
                middle = (values[(depth - 1) // 2, site] + values[depth // 2, site]) / 2
            logs[low - start + site] = np.log(np.float32(ZERO_MEDIAN if middle == 0 else middle))
            reads[low - start + site] = depth
