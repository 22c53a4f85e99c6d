"""False discovery rates, and how often chance alone gives a region of some score."""

from typing import NamedTuple

import numpy as np

from fastmotif.kernels.compile import F64, I64


def discovery_rates(expected: F64) -> F64:
    """Benjamini and Hochberg's q of findings, given how many as good as each chance would give."""
    order = np.argsort(expected)
    rates = np.empty(len(order))
    rates[order] = np.minimum.accumulate((expected[order] / np.arange(1, len(order) + 1))[::-1])[::-1]
    return np.minimum(rates, 1.0)


# Scores are log Bayes factors. From LOW_SCORE up, the number of chance runs falls exponentially.
LOW_SCORE, MIDDLING_SCORE = 6, 9
# The fit starts as far out as a unit of score has plenty of runs, and this many times the real events.
PLENTY, SWAMPED = 40, 8
CHANCE_WIDTH, FITTED_WIDTH = 5, 20  # from there: the scores that chance reaches, and all that are fitted
CAUTION = 0.75  # beyond chance's own runs, the fall is taken to be this much slower
# Real events' scores have a gamma distribution: its mode above the start of the fit, and its shape less one.
EVENT_MODES, EVENT_SHAPES = np.geomspace(CHANCE_WIDTH, 30, 10), np.array([3, 5])
# Under its own null, a Bayes factor's tail falls as exp(-score). Data can only show a slower fall.
DECAYS = np.linspace(0.3, 1.0, 36)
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
    """Fit the cohort's own runs, as chance's falling density plus a hump of real events."""
    counts = np.bincount(np.clip(scores, 0, 100).astype(np.int64), minlength=101)

    def is_mostly_chance(score: int) -> bool:
        real = counts[score + CHANCE_WIDTH + 2 : score + 3 * CHANCE_WIDTH].mean()
        return bool(counts[score] >= max(PLENTY, SWAMPED * real))

    anchor = LOW_SCORE
    while anchor < 50 and is_mostly_chance(anchor + 1):
        anchor += 1
    runs, decay = _fit_mixture(counts[anchor : anchor + FITTED_WIDTH], anchor)
    exposure = cells + USUAL_RUNS / USUAL_RATE
    rate, middling = (float(count + USUAL_RUNS) / exposure for count in (runs, _middling(scores)))
    return Chance(rate, decay, anchor, middling)


def _fit_mixture(counts: I64, anchor: int) -> tuple[float, float]:
    """The number of chance runs and their decay, averaged over all decays and humps by how well they fit."""
    falling = -np.diff(np.exp(-DECAYS[:, None, None] * np.arange(len(counts) + 1)))
    over_mode = (anchor + np.arange(len(counts)) + 0.5) / (anchor + EVENT_MODES[:, None])
    humps = np.concatenate([(over_mode * np.exp(-over_mode)) ** shape for shape in EVENT_SHAPES])
    humps /= humps.sum(axis=1, keepdims=True)
    share = np.full((len(DECAYS), len(humps), 1), 0.5)  # of the runs, that are chance's
    for _ in range(30):  # expectation-maximisation, for every pair at once
        density = share * falling + (1 - share) * humps
        share = ((counts * share * falling / density).sum(axis=2, keepdims=True) + 0.5) / (counts.sum() + 1)
    fit = np.log(density) @ counts - ((DECAYS[:, None] - USUAL_DECAY) / DECAY_DOUBT) ** 2 / 2
    weights = np.exp(fit - fit.max())
    weights /= weights.sum()
    return float(counts.sum() * (weights * share[..., 0]).sum()), float(weights.sum(axis=1) @ DECAYS)


def _middling(scores: F64) -> int:
    return int(np.count_nonzero((scores >= LOW_SCORE) & (scores < MIDDLING_SCORE)))


def region_rates(scores: F64, cells: int, chance: Chance) -> F64:
    """The q of one sample's runs. Its own middling runs show how much noisier it is than its cohort."""
    noisiness = (_middling(scores) + SAMPLE_RUNS) / (chance.middling * cells + SAMPLE_RUNS)
    above = scores - chance.anchor
    fall = chance.decay * (above - (1 - CAUTION) * np.maximum(above - CHANCE_WIDTH, 0))
    return discovery_rates(noisiness * chance.rate * cells * np.exp(-fall))
