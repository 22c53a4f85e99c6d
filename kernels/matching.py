"""Find a motif in a genome, 64 positions at a time.

A letter is a set of bases, with a bit each: A 1, C 2, G 4, T 8. The genome is four bit planes, one per
base, so an unknown base is in none and matches only N.
"""

import numpy as np

from fastmotif.kernels.compile import I64, U8, U64, inner, kernel
from fastmotif.kernels.machine import lowest_bit

ANY = 15
BLOCK_WORDS = 512  # the planes of a block stay in the first cache


def bit_planes(codes: U8) -> U64:
    """Shape (4, words), with a spare word so that a shifted read never runs off the end."""
    planes = np.zeros((4, len(codes) // 64 + 2), np.uint64)
    piece = 1 << 22
    for start in range(0, len(codes), piece):
        for base in range(4):
            bits = np.packbits(codes[start : start + piece] == base, bitorder="little")
            planes[base].view(np.uint8)[start // 8 : start // 8 + len(bits)] = bits
    return planes


@inner
def _match_block(planes: U64, letters: U8, first: int, alive: U64, allowed: U64) -> None:
    alive[:] = ~np.uint64(0)
    for offset in range(len(letters)):
        if letters[offset] == ANY:
            continue
        allowed[: len(alive) + 1] = 0
        for base in range(4):
            if letters[offset] >> base & 1:
                plane = planes[base][first : first + len(alive) + 1]
                for word in range(len(plane)):
                    allowed[word] |= plane[word]
        down, up = np.uint64(offset), np.uint64(63 - offset)
        for word in range(len(alive)):
            alive[word] &= allowed[word] >> down | allowed[word + 1] << up << np.uint64(1)


@kernel
def match_starts(planes: U64, letters: U8, ranges: I64, found: I64) -> int:
    """Count the places in `ranges` where `letters` (under 64) start, and list as many as `found` holds."""
    count, alive, allowed = 0, np.empty(BLOCK_WORDS, np.uint64), np.empty(BLOCK_WORDS + 1, np.uint64)
    for row in range(len(ranges)):
        start, end = ranges[row, 0], ranges[row, 1]
        for first in range(start // 64, (end + 63) // 64, BLOCK_WORDS):
            size = min(BLOCK_WORDS, (end + 63) // 64 - first)
            _match_block(planes, letters, first, alive[:size], allowed)
            for word in range(size):
                bits = alive[word]
                while bits:
                    position = 64 * (first + word) + lowest_bit(bits)
                    if count < len(found):
                        found[count] = position
                    count += start <= position < end
                    bits &= bits - np.uint64(1)
    return count
