"""Find a motif in a genome, 64 positions at a time.

A letter is a set of bases, with a bit each: A 1, C 2, G 4, T 8. The genome is four bit planes, one per
base, so an unknown base is in none and matches only N.
"""

import numpy as np

from fastmotif.kernels.compile import I64, U8, U64, kernel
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


@kernel
def match_starts(planes: U64, letters: U8, found: I64) -> int:
    """Count the places where `letters` (under 64 of them) start, and list as many as `found` holds."""
    count, words = 0, planes.shape[1] - 1
    alive, allowed = np.empty(BLOCK_WORDS, np.uint64), np.empty(BLOCK_WORDS + 1, np.uint64)
    for first in range(0, words, BLOCK_WORDS):
        size = min(BLOCK_WORDS, words - first)
        alive[:] = ~np.uint64(0)
        for offset in range(len(letters)):
            if letters[offset] == ANY:
                continue
            allowed[:] = 0
            for base in range(4):
                if letters[offset] >> base & 1:
                    plane = planes[base, first : first + size + 1]
                    for word in range(size + 1):
                        allowed[word] |= plane[word]
            down, up = np.uint64(offset), np.uint64(63 - offset)
            for word in range(size):
                alive[word] &= allowed[word] >> down | allowed[word + 1] << up << np.uint64(1)
        for word in range(size):
            bits = alive[word]
            while bits:
                if count < len(found):
                    found[count] = 64 * (first + word) + lowest_bit(bits)
                count += 1
                bits &= bits - np.uint64(1)
    return count
