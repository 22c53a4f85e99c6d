"""Unpack one read, and lay its bases and waits out along the reference."""

import numpy as np

from fastmotif.kernels.bam import PAIRS_BASES, USES_READ, USES_REFERENCE
from fastmotif.kernels.compile import F32, U8, U16, U32, inner
from fastmotif.kernels.machine import RUN, as_int, copy_run

UNKNOWN_BASE = 255  # equal to no base of a genome, not even to its N
_BASE_CODES = np.full(16, UNKNOWN_BASE, np.uint16)
_BASE_CODES[[1, 2, 4, 8]] = 0, 1, 2, 3
BASE_PAIRS = (_BASE_CODES[:, None] | _BASE_CODES[None, :] << 8).ravel()  # the two bases in a byte of SEQ
NO_WAIT = -1.0


@inner
def unpack_bases(data: U8, read: np.void) -> U8:
    """The base codes of SEQ, and then a RUN of unknown ones."""
    packed = data[read["bases_at"] : read["bases_at"] + (read["length"] + 1) // 2]
    bases = np.empty(read["length"] + RUN, np.uint8)
    pairs = bases[: 2 * len(packed)].view(np.uint16)
    for index in range(len(packed)):
        pairs[index] = BASE_PAIRS[packed[index]]
    bases[read["length"] :] = UNKNOWN_BASE
    return bases


@inner
def timed_minus(read: np.void, track: int) -> bool:
    """Whether a track timed the strand opposite to SEQ. Such a track, and no other, runs along SEQ."""
    return bool(track == read["reverse"])


@inner
def _frames_of(code: np.float32) -> np.float32:
    """PacBio's codec: steps of 1, 2, 4 and 8 frames, 64 of each."""
    zero = np.float32(0)
    coarser = max(code - np.float32(128), zero) + max(code + code - np.float32(384), zero)
    return code + max(code - np.float32(64), zero) + coarser + coarser


@inner
def unpack_waits(data: U8, read: np.void, track: int) -> F32:
    """Frames before each base of SEQ."""
    at, length, along = read["waits_at"][track], read["length"], timed_minus(read, track)
    waits, last = np.empty(length, np.float32), np.uint64(length - 1)
    if read["wait_bytes"][track] == 2:
        frames = data[at : at + 2 * length].view(np.uint16)
        for index in range(length):
            waits[index] = frames[np.uint64(index) if along else last - np.uint64(index)]
    elif along:
        for index in range(length):
            waits[index] = _frames_of(np.float32(data[np.uint64(at + index)]))
    else:
        for index in range(length):
            waits[index] = _frames_of(np.float32(data[np.uint64(at + length - 1 - index)]))
    if read["passes"][track] > 1:  # a consensus has zeros where no pass reached
        for index, step in ((0, 1), (length - 1, -1)):
            while 0 <= index < length and waits[index] == 0:
                waits[index] = NO_WAIT
                index += step
    return waits


@inner
def along_reference(cigar: U32, values: U8 | U16, placed: U8 | U16) -> None:
    """Lay out a read's values by position. A deleted position gets what follows the read in `values`.

    Both arrays end in a spare RUN. Each operation copies a whole one, whatever its kind and size, and the
    next overwrites the excess: errors come too often and too randomly for a branch.
    """
    at = column = 0
    for index in range(len(cigar)):
        kind, size = as_int(cigar[index] & 15), as_int(cigar[index] >> 4)
        paired, covered = PAIRS_BASES >> kind & 1, size * (USES_REFERENCE >> kind & 1)
        source = at * paired + (len(values) - RUN) * (1 - paired)
        copy_run(values, source, placed, column)
        for done in range(RUN, covered, RUN):
            copy_run(values, source + done * paired, placed, column + done)
        at, column = at + size * (USES_READ >> kind & 1), column + covered


@inner
def match_columns(cigar: U32, bases: U8, reference: U8) -> tuple[U8, int, int]:
    """1 where the read matches the reference; then the numbers of matches and of mismatches.

    An unknown base on either side is neither.
    """
    matched, matches, compared = np.empty(len(reference) + RUN, np.uint8), np.int32(0), np.int32(0)
    along_reference(cigar, bases, matched)
    for j in range(len(reference)):
        compared = np.int32(compared + (matched[j] | reference[j] < 4))
        matched[j] = matched[j] == reference[j]
        matches = np.int32(matches + matched[j])
    return matched, as_int(matches), as_int(compared - matches)
