"""False discovery rates, and how often chance alone gives a region of some score."""

from typing import NamedTuple

import numpy as np

from fastmotif.kernels.compile import F64


def discovery_rates(expected: F64) -> F64:
    """Benjamini and Hochberg's q of findings, given how many as good as each chance would give."""
    order = np.argsort(expected)
    rates = np.empty(len(order))
    rates[order] = np.minimum.accumulate((expected[order] / np.arange(1, len(order) + 1))[::-1])[::-1]
    return np.minimum(rates, 1.0)


# Chance runs outnumber real ones between these scores, which are log Bayes factors.
LOW_SCORE, HIGH_SCORE = 3.0, 9.0
# A Bayes factor's tail under its own null falls as exp(-score). Data can only show that it falls more slowly.
DECAYS = np.linspace(0.3, 1.0, 36)
USUAL_DECAY, DECAY_DOUBT = 0.9, 0.1
USUAL_RATE, USUAL_RUNS = 2e-4, 1.0  # runs above LOW_SCORE per CpG, and how many runs that guess is worth
SAMPLE_RUNS = 10.0  # a sample needs about this many runs before its own rate counts as much as the cohort's


class Chance(NamedTuple):
    """Chance gives `rate * exp(-decay * (score - LOW_SCORE))` runs above a score, per CpG of a sample."""

    rate: float
    decay: float


def learn_chance(scores: F64, cells: int) -> Chance:
    """Fit the cohort's middling runs, as chance's falling density plus a flat one of real events."""
    above = scores[(scores >= LOW_SCORE) & (scores < HIGH_SCORE)] - LOW_SCORE
    width, decays = HIGH_SCORE - LOW_SCORE, DECAYS[:, None]
    counts, edges = np.histogram(above, 12, (0, width))
    shape = -np.diff(np.exp(-decays * edges))
    # The real events among them are as dense as just above, where chance has next to none.
    real = np.count_nonzero((scores >= HIGH_SCORE + width / 2) & (scores < HIGH_SCORE + 2 * width)) / 18
    runs = np.full((len(DECAYS), 1), len(above) + 1e-9)
    for _ in range(20):
        runs = (counts * runs * shape / (runs * shape + real)).sum(axis=1, keepdims=True) / shape.sum(
            axis=1, keepdims=True
        ) + 1e-9
    expected = runs * shape + real
    fit = (counts * np.log(expected) - expected).sum(axis=1) - ((DECAYS - USUAL_DECAY) / DECAY_DOUBT) ** 2 / 2
    best = int(fit.argmax())
    return Chance(
        float((runs[best, 0] + USUAL_RUNS) / (cells + USUAL_RUNS / USUAL_RATE)), float(DECAYS[best])
    )


def region_rates(scores: F64, cells: int, chance: Chance) -> F64:
    """The q of one sample's runs. One with more middling runs than its cohort is held to its own rate."""
    expected = chance.rate * cells
    middling = np.count_nonzero((scores >= LOW_SCORE) & (scores < HIGH_SCORE))
    noisiness = max(1.0, (middling + SAMPLE_RUNS) / (expected + SAMPLE_RUNS))
    return discovery_rates(noisiness * expected * np.exp(-chance.decay * (scores - LOW_SCORE)))
