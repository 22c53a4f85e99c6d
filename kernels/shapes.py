"""What a pattern costs: minus the log of its prior probability, from the shapes of known enzymes' motifs.

A pattern here is a window of letters with its modified base at CENTRE. The prior sums to under 1, so
evidence less cost is a log Bayes factor that already allows for the search.
"""

import numpy as np

from fastmotif.kernels.compile import F64, U8, inner, kernel
from fastmotif.kernels.contexts import BEFORE, SLOTS
from fastmotif.kernels.matching import ANY

CENTRE, WINDOW = BEFORE, SLOTS + 1
_BASES_IN = np.array([letter.bit_count() for letter in range(16)])
# One letter in twelve is two-way, and one in a hundred three-way.
LETTER_COSTS = np.array([np.inf, 1.55, 4.2, 6.0, 0.0])[_BASES_IN]
COMPLEMENTS = np.array([int(f"{letter:04b}"[::-1], 2) for letter in range(16)], np.uint8)
SHORT_GAP_COSTS = np.array([0.0, 3.2, 4.0])  # as in GANTC and CCNNGG; a longer gap parts two blocks


def _by_size(costs: dict[int, float], beyond: float) -> F64:
    """Costs by size, growing by `beyond` for each step outside the sizes listed."""
    sizes = np.arange(WINDOW + 1)
    nearest = sizes.clip(min(costs), max(costs))
    return np.array([costs[size] for size in nearest] + beyond * np.abs(sizes - nearest))


ONE_BLOCK_COSTS = _by_size({3: 6.0, 4: 2.2, 5: 1.9, 6: 1.5, 7: 2.8, 8: 4.2}, 2.0)
HALF_COSTS = _by_size({1: 7.0, 2: 2.6, 3: 0.9, 4: 1.0, 5: 2.8}, 2.5)
GAP_COSTS = _by_size({3: 5.0, 4: 3.8, 5: 2.8, 6: 2.5, 7: 2.5, 8: 2.8, 9: 3.8, 10: 4.8, 11: 5.0}, 1.5)
EXTRA_BLOCK_COST = 6.0
LATE_CENTRE_COST = 2.5  # the modified base of a gapped motif is nearly always in its first half
CENTRE_COST = 0.7  # A or C
PALINDROME_COST, ASYMMETRY_COST = 1.0, 0.5


@inner
def _cost(window: U8) -> float:
    first, last = 0, WINDOW - 1
    while window[first] == ANY:
        first += 1
    while window[last] == ANY:
        last -= 1
    spelling, layout, blocks, block_start, gap, symmetric = 0.0, 0.0, 1, first, 0, True
    for at in range(first, last + 2):
        if at <= last and window[at] == ANY:
            gap += 1
            continue
        if at > last or gap >= len(SHORT_GAP_COSTS):
            size, alone = at - gap - block_start, at > last and blocks == 1
            layout += ONE_BLOCK_COSTS[size] if alone else HALF_COSTS[size]
            if block_start <= CENTRE < at:
                layout += np.log(size) + LATE_CENTRE_COST * (blocks > 1)
            if at > last:
                break
            layout += GAP_COSTS[gap] + EXTRA_BLOCK_COST * (blocks > 1)
            blocks, block_start = blocks + 1, at
        else:
            layout += SHORT_GAP_COSTS[gap]
        spelling += CENTRE_COST if at == CENTRE else LETTER_COSTS[window[at]]
        symmetric &= window[at] == COMPLEMENTS[window[first + last - at]]
        gap = 0
    return layout + (spelling / 2 + PALINDROME_COST if symmetric else spelling + ASYMMETRY_COST)


@kernel
def shape_cost(window: U8) -> float:
    return _cost(window)


@kernel
def score_changes(window: U8, evidence: F64, scores: F64) -> None:
    """`scores[at, letter]`: evidence less cost, with that one letter changed. `evidence` is by base."""
    changed = window.copy()
    for at in range(WINDOW):
        for letter in range(ANY + 1):
            scores[at, letter] = -np.inf
            if letter and at != CENTRE:
                changed[at] = letter
                scores[at, letter] = -_cost(changed)
                for base in range(4):
                    scores[at, letter] += evidence[at, base] if letter >> base & 1 else 0.0
        changed[at] = window[at]
