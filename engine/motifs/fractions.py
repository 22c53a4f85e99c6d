"""The share of a motif's sites that are methylated, and what that says of each site."""

from typing import NamedTuple

import numpy as np

from fastmotif.engine.motifs.noise import GRADES, Noise, grade, weighted_mean
from fastmotif.engine.motifs.readings import Readings
from fastmotif.kernels.compile import F64

FRACTIONS = (np.arange(200) + 0.5) / 200
FRACTION_PRIOR = 0.5 + 0.5 * 30 * FRACTIONS**29  # half of all enzymes mark nearly every site
EFFECTS = np.geomspace(0.1, 2.6, 60)
SPREADS = (0.1, 0.2, 0.3)
MOST_SITES_TRUSTED = 1000  # with more, the model's own error outweighs the sampling error
# One read cannot tell an unmarked site from an unmarked cell, and a weak effect cannot tell anything.
LEAST_READS, LEAST_SEPARATION, WIDEST_INTERVAL = 2.0, 1.0, 0.5
WEAKEST_FULL_EFFECT = 0.4  # m4C in every cell; a site that is surely below this is not methylated throughout
LEAST_UNMARKED = 0.02  # no prior is surer than this that a site is marked, or that it is not
CALL_PROBABILITY, CALL_RATIO = 0.9, 4.0  # a call needs both: the site's own reads must agree with the prior
CALLS = ("undecided", "methylated", "unmethylated")


class Mixture(NamedTuple):
    fraction: float
    low: float
    high: float
    told: bool  # whether the depth can tell the fraction
    ratios: F64  # each site's likelihood ratio, methylated over not

    @property
    def probabilities(self) -> F64:
        prior = min(max(self.fraction, LEAST_UNMARKED), 1 - LEAST_UNMARKED)
        return prior * self.ratios / (prior * self.ratios + 1 - prior)

    @property
    def calls(self) -> F64:
        """Indices into CALLS."""
        marked = (self.probabilities >= CALL_PROBABILITY) & (self.ratios >= CALL_RATIO)
        unmarked = (self.probabilities <= 1 - CALL_PROBABILITY) & (self.ratios <= 1 / CALL_RATIO)
        return np.asarray(marked + 2 * unmarked)


def fit_mixture(readings: Readings, noise: Noise, least_effect: float) -> Mixture:
    """Marked and unmarked sites, with the effect and its spread integrated out."""
    covered = readings.weights > 0
    noise = noise.at_level(float(readings.expected[covered].sum() / max(covered.sum(), 1)))
    grades = grade(readings.residuals, readings.weights)
    counts = np.bincount(grades[covered], minlength=GRADES)
    seen, effects = np.flatnonzero(counts), EFFECTS[least_effect <= EFFECTS]
    mean = weighted_mean(readings.residuals[covered], noise.precisions(readings.weights[covered])).value
    effects = effects[effects >= min(mean / 2, effects[-1])]
    ratios = np.concatenate([noise.likelihood_ratios(effects, spread) for spread in SPREADS])
    trusted = (counts[seen] * min(1, MOST_SITES_TRUSTED / max(counts.sum(), 1))).astype(np.float32)

    def log_likelihoods(rows: F64, fractions: F64) -> F64:
        mixed = 1 + np.multiply.outer(fractions.astype(np.float32), rows[:, seen].astype(np.float32) - 1)
        return np.asarray(np.log(mixed) @ trusted, np.float64)

    rough = log_likelihoods(ratios, FRACTIONS[4::15]).max(axis=0)
    ratios = ratios[np.argsort(-rough)[:24]]  # the others have no weight to speak of
    logs = log_likelihoods(ratios, FRACTIONS) + np.log(FRACTION_PRIOR)[:, None]
    posterior = np.exp(logs - logs.max())
    posterior /= posterior.sum()
    low, middle, high = FRACTIONS[
        np.searchsorted(posterior.sum(axis=1).cumsum(), [0.025, 0.5, 0.975])
    ].tolist()
    read = readings.reads > 0
    precision = noise.precisions(readings.weights[covered]).sum() / max(covered.sum(), 1)
    effect = max(mean / middle, least_effect)
    told = (
        readings.reads.sum() >= LEAST_READS * max(read.sum(), 1)
        and high - low <= WIDEST_INTERVAL
        and effect * np.sqrt(precision) >= LEAST_SEPARATION
        # Faint sites are marked in few cells, and then chance decides which of them show it.
        and (effect >= WEAKEST_FULL_EFFECT or high > 1 - LEAST_UNMARKED)
    )
    site_ratios = np.where(read, (posterior.sum(axis=0) @ ratios)[grades], 1.0)
    return Mixture(middle, low - FRACTIONS[0], high + FRACTIONS[0], bool(told), site_ratios)
