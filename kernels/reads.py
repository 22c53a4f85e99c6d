"""Unpack one read: its bases, its waits, and which of its bases lies on each reference position."""

import numpy as np

from fastmotif.kernels.bam import PAIRS_BASES, USES_READ, USES_REFERENCE
from fastmotif.kernels.compile import F32, I32, U8, inner
from fastmotif.kernels.machine import as_int

UNKNOWN_BASE = 255  # equal to no base of a genome, not even to its N
_BASE_CODES = np.full(16, UNKNOWN_BASE, np.uint16)
_BASE_CODES[[1, 2, 4, 8]] = 0, 1, 2, 3
BASE_PAIRS = (_BASE_CODES[:, None] | _BASE_CODES[None, :] << 8).ravel()  # the two bases in a byte of SEQ
NO_WAIT = -1.0
UNMATCHED = -2  # next to no index
SLACK = 32  # spare room after a read's buffers, so that short operations are written without a loop


@inner
def unpack_bases(data: U8, read: np.void, bases: U8) -> None:
    packed = data[read["bases_at"] : read["bases_at"] + (read["length"] + 1) // 2]
    pairs = bases[: 2 * len(packed)].view(np.uint16)
    for index in range(len(packed)):
        pairs[index] = BASE_PAIRS[packed[index]]


@inner
def timed_minus(read: np.void, track: int) -> bool:
    """Whether a track timed the strand opposite to SEQ. Such a track, and no other, runs along SEQ."""
    return bool(track == read["reverse"])


@inner
def unpack_waits(data: U8, read: np.void, track: int, waits: F32) -> None:
    """Frames before each base, in sequencing order."""
    at, length = read["waits_at"][track], len(waits)
    if read["wait_bytes"][track] == 2:
        frames = data[at : at + 2 * length].view(np.uint16)
        for index in range(length):
            waits[index] = frames[index]
    else:
        codes = data[at : at + length]
        for index in range(length):
            code, zero = np.float32(codes[index]), np.float32(0)
            coarser = max(code - np.float32(128), zero) + max(code + code - np.float32(384), zero)
            waits[index] = code + max(code - np.float32(64), zero) + coarser + coarser
    if read["passes"][track] > 1:  # a consensus has zeros where no pass reached
        for index, step in ((0, 1), (length - 1, -1)):
            while 0 <= index < length and waits[index] == 0:
                waits[index] = NO_WAIT
                index += step


@inner
def match_columns(data: U8, read: np.void, bases: U8, reference: U8, source: I32) -> tuple[int, int]:
    """Set `source[j]` to the index of the read base that matches `reference[j]`, or UNMATCHED.

    Gives the number of matches and of mismatches. An unknown base on either side is neither.
    """
    cigar = data[read["cigar_at"] : read["cigar_at"] + 4 * read["operations"]].view(np.uint32)
    in_read, column = np.int32(0), np.uint64(0)
    for operation in cigar:
        kind, size = as_int(operation & 15), as_int(operation >> 4)
        paired, covered = np.int32(PAIRS_BASES >> kind & 1), size * (USES_REFERENCE >> kind & 1)
        first = in_read if paired else np.int32(UNMATCHED)
        for step in range(SLACK):
            source[column + np.uint64(step)] = first + np.int32(step) * paired
        for step in range(SLACK, covered):
            source[column + np.uint64(step)] = first + np.int32(step) * paired
        in_read += np.int32(size * (USES_READ >> kind & 1))
        column += np.uint64(covered)
    matches = compared = 0
    for j in range(len(reference)):
        index = source[j]
        base = bases[np.uint32(max(index, 0))]
        known = (index >= 0) & (base | reference[j] < 4)
        same = known & (base == reference[j])
        source[j] = index if same else UNMATCHED
        matches += same
        compared += known
    return matches, compared - matches
