"""Sets of sites, as words with a bit per site, and the set that matches a pattern.

The bits of the sites' contexts are kept sliced, a row per bit and a column per 64 sites, so that one AND
tests 64 sites.
"""

import numpy as np

from fastmotif.kernels.compile import I64, U8, U64, kernel, leaf
from fastmotif.kernels.contexts import SLOTS
from fastmotif.kernels.machine import as_int, bit_count, lowest_bit
from fastmotif.kernels.matching import ANY

BLOCK_WORDS = 256


@leaf
def _swap_blocks(block: U64, width: int, mask: int) -> None:
    for first in range(0, 64, 2 * width):
        for low in range(first, first + width):
            swap = (block[low] >> np.uint64(width) ^ block[low + width]) & np.uint64(mask)
            block[low] ^= swap << np.uint64(width)
            block[low + width] ^= swap


@kernel
def slice_contexts(contexts: I64, slices: U64, first: int) -> None:
    """Fill the columns from `first` on. Each 64 contexts are transposed by swapping ever smaller blocks."""
    block = np.empty(64, np.uint64)
    for word in range((len(contexts) + 63) // 64):
        for site in range(64):
            block[site] = contexts[64 * word + site] if 64 * word + site < len(contexts) else 0
        _swap_blocks(block, 32, 0x00000000FFFFFFFF)
        _swap_blocks(block, 16, 0x0000FFFF0000FFFF)
        _swap_blocks(block, 8, 0x00FF00FF00FF00FF)
        _swap_blocks(block, 4, 0x0F0F0F0F0F0F0F0F)
        _swap_blocks(block, 2, 0x3333333333333333)
        _swap_blocks(block, 1, 0x5555555555555555)
        for bit in range(2 * SLOTS):
            slices[bit, first + word] = block[bit]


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
def size_of(words: U64) -> int:
    size = 0
    for word in range(len(words)):
        size += bit_count(words[word])
    return size


@kernel
def list_members(words: U64, step: int) -> I64:
    """The sites in every `step`th word."""
    count = 0
    for word in range(0, len(words), step):
        count += bit_count(words[word])
    found, count = np.empty(count, np.int64), 0
    for word in range(0, len(words), step):
        bits = words[word]
        while bits:
            found[np.uint64(count)] = 64 * word + lowest_bit(bits)
            count += 1
            bits &= bits - np.uint64(1)
    return found
