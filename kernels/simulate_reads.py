"""Simulated DNA and its sequencing. All chance comes in as arrays of random numbers.

A genome takes one byte a position. Just one of its two strands has an A or a C there, so one mark will do:

    bit   7 6 5 4 3 2   1 0
          mark          base on the plus strand (A, C, G, T)
"""

from typing import NamedTuple

import numpy as np

from fastmotif.kernels.compile import I16, I32, U8, U32, kernel

LOG_STEP = 1 / 128  # log IPDs are whole numbers of this step
MARK_STEP = 6  # a mark counts in so many of those, which reaches a 19-fold slowdown
CONTEXT_FIRST, CONTEXT_LAST = -3, 8  # the bases that the polymerase holds, from 5' to 3' along the template
ECHO_OFFSET = 5  # m6A slows the polymerase again this far to its 5' side
ECHO_DIVISOR = 5
DELETION_DELAY = 64  # the time of a missed base adds to that of the next
INSERTION, DELETION, MATCH, MISMATCH = 1, 2, 7, 8  # as BAM numbers them
LOWEST_LEVEL = -256


class Polymerase(NamedTuple):
    context: I16  # (3, 4^6): slowdown by the first, middle and last six of the twelve bases held
    quirks: I16  # (2^16,): slowdown by a hash of all twelve, which no model of context can learn
    codes: U8  # the stored IPD for each level from LOWEST_LEVEL up


@kernel
def walk_chain(next_base: U8, letters: U8) -> None:
    """Turn random bytes into bases in place. `next_base` is indexed by the last three bases and a byte."""
    last_three = 0
    for i in range(len(letters)):
        letters[i] = next_base[last_three, letters[i]]
        last_three = (last_three << 2 | letters[i]) & 63


@kernel
def misread(
    genome: U8, start: int, end: int, events: U8, bases: U8, sources: I32, cigar: U32
) -> tuple[int, int]:
    """Copy genome[start:end] with errors, and return the numbers of bases and of CIGAR operations.

    `events` holds an operation for each step, and for an error 16 times a number that picks the wrong base.
    `sources` gets each base's distance from `start`.
    """
    position, length, operations = start, 0, 0
    for step in range(len(events)):
        if position == end:
            break
        at_an_end = step == 0 or step == len(events) - 1 or position == end - 1
        event = np.int64(MATCH if at_an_end else events[step])
        operation = event & 15
        if operation != DELETION:
            bases[length] = (genome[position] + (event >> 4)) & 3
            sources[length] = position - start
            length += 1
        if operation != INSERTION:
            position += 1
        if operations and cigar[operations - 1] & 15 == operation:
            cigar[operations - 1] += 16
        else:
            cigar[operations] = 16 | operation
            operations += 1
    return length, operations


@kernel
def time_strand(
    genome: U8,
    start: int,
    sources: I32,
    plus: bool,
    methylated: bool,
    polymerase: Polymerase,
    noise: I16,
    ipds: U8,
) -> None:
    """Fill `ipds`, in sequencing order, for a pass along the plus or the minus strand as template.

    `noise` has a level for each base. The polymerase moves from the template's 3' end to its 5' end.
    """
    towards_3 = 1 if plus else -1
    complement = 0 if plus else 3
    length = len(sources)
    site = start + sources[length - 1 if plus else 0] + towards_3 * (CONTEXT_LAST - CONTEXT_FIRST + 1)
    held = 0
    for i in range(length):
        target = start + sources[length - 1 - i if plus else i]
        level = noise[i] + (DELETION_DELAY if i and abs(target - site) > 1 else 0)
        while site != target:
            site -= towards_3
            held = (held << 2 | (genome[site + towards_3 * CONTEXT_FIRST] & 3) ^ complement) & 0xFFFFFF
        level += polymerase.context[0, held >> 12] + polymerase.context[1, held >> 6 & 4095]
        level += polymerase.context[2, held & 4095] + polymerase.quirks[(held * 0x9E3779B1) >> 16 & 0xFFFF]
        if methylated:
            here, source = genome[site], genome[site + towards_3 * ECHO_OFFSET]
            level += (here >> 2) * MARK_STEP * (((here & 3) ^ complement) < 2)
            level += (source >> 2) * MARK_STEP * (((source & 3) ^ complement) == 0) // ECHO_DIVISOR
        ipds[i] = polymerase.codes[min(max(level - LOWEST_LEVEL, 0), len(polymerase.codes) - 1)]
