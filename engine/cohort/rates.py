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


# Scores are log Bayes factors. From LOW_SCORE up, the number of chance runs falls exponentially.
LOW_SCORE, MIDDLING_SCORE = 6, 9
FITTED_WIDTH, PLENTY = 5, 40  # the fit starts as far out as there are plenty of runs to a unit of score
# Real events grow commoner from this score up to this share of the median of those that are beyond doubt.
RAMP_START, RAMP_END = 4, 0.6
CAUTION = 0.75  # beyond the fitted scores, the fall is taken to be this much slower
# Under its own null, a Bayes factor's tail falls as exp(-score). Data can only show a slower fall.
DECAYS = np.linspace(0.3, 1.0, 71)
USUAL_DECAY, DECAY_DOUBT = 0.85, 0.12
USUAL_RATE, USUAL_RUNS = 2e-4, 1.0  # runs above LOW_SCORE per CpG, and how many runs that guess is worth
SAMPLE_RUNS = 20.0  # a sample needs about this many runs before its own rate counts as much as the cohort's


class Chance(NamedTuple):
    """Per CpG of a sample, chance gives `rate * exp(-decay * (score - anchor))` runs above a score."""

    rate: float
    decay: float
    anchor: float
    middling: float  # the runs from LOW_SCORE to MIDDLING_SCORE, real or not


def learn_chance(scores: F64, cells: int) -> Chance:
    """Fit the cohort's own runs, as chance's falling density plus a flat one of real events."""
    counts = np.bincount(np.clip(scores, 0, 100).astype(np.int64), minlength=101)

    def real_above(anchor: int) -> float:
        """Just beyond the fitted range, chance has next to no runs."""
        return float(counts[anchor + FITTED_WIDTH + 2 : anchor + 3 * FITTED_WIDTH].mean())

    anchor = LOW_SCORE
    while anchor < 50 and counts[anchor + 1] >= max(PLENTY, 8 * real_above(anchor + 1)):
        anchor += 1
    fitted = counts[anchor : anchor + FITTED_WIDTH]
    certain = np.append(scores[scores >= anchor + FITTED_WIDTH + 2], anchor + 2 * FITTED_WIDTH)
    ramp = RAMP_START, RAMP_END * np.median(certain)
    real = real_above(anchor) * np.interp(anchor + np.arange(FITTED_WIDTH) + 0.5, ramp, (0, 1)) + 1e-9
    shape = -np.diff(np.exp(-DECAYS[:, None] * np.arange(FITTED_WIDTH + 1)))
    runs = np.full(len(DECAYS), float(fitted.sum()))
    for _ in range(30):  # expectation-maximisation, at every decay at once
        by_chance = runs[:, None] * shape
        runs = (fitted * by_chance / (by_chance + real)).sum(axis=1) / shape.sum(axis=1)
    expected = runs[:, None] * shape + real
    fit = (fitted * np.log(expected) - expected).sum(axis=1) - ((DECAYS - USUAL_DECAY) / DECAY_DOUBT) ** 2 / 2
    best, exposure = int(fit.argmax()), cells + USUAL_RUNS / USUAL_RATE
    rate, middling = (float(count + USUAL_RUNS) / exposure for count in (runs[best], _middling(scores)))
    return Chance(rate, float(DECAYS[best]), anchor, middling)


def _middling(scores: F64) -> int:
    return int(np.count_nonzero((scores >= LOW_SCORE) & (scores < MIDDLING_SCORE)))


def region_rates(scores: F64, cells: int, chance: Chance) -> F64:
    """The q of one sample's runs. Its own middling runs show how much noisier it is than its cohort."""
    noisiness = (_middling(scores) + SAMPLE_RUNS) / (chance.middling * cells + SAMPLE_RUNS)
    above = scores - chance.anchor
    fall = chance.decay * (above - (1 - CAUTION) * np.maximum(above - FITTED_WIDTH, 0))
    return discovery_rates(noisiness * chance.rate * cells * np.exp(-fall))
