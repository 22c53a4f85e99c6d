"""How a site's residual is spread, with and without a modified base, and the evidence that follows."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastmotif.kernels.compile import F32, F64, U16
from fastmotif.kernels.contexts import grade_sites

# Sites are graded by weight and residual, so that evidence is a table lookup.
DEPTHS = np.array([1, 2, 3, 4, 5, 7, 9, 13, 19, 30, 60, 200])
DEPTH_ROWS = np.searchsorted(np.sqrt(DEPTHS[1:] * DEPTHS[:-1]), np.arange(DEPTHS[-1] + 1)).astype(np.uint16)
LOWEST, STEP, COLUMNS = -1.0, 0.05, 80
RESIDUALS = LOWEST + STEP * (np.arange(COLUMNS) + 0.5)
GRADES = len(DEPTHS) * COLUMNS

USUAL_READ_SPREAD, USUAL_SITE_SPREAD, LEAST_SITE_SPREAD = 0.6, 0.12, 0.1
WIDENING = 0.3  # per unit of effect: the padding of short waits narrows only unmodified sites
EFFECT_SPREAD = 0.2  # of its log: flanking bases change how much a modified base slows
LOOKALIKES = 0.02  # unmodified sites that pass for modified, through pauses or unknown motifs
LOOKALIKE_EFFECTS = np.array([0.6, 1.0, 1.5, 2.2])
NODES, NODE_SHARES = np.polynomial.hermite_e.hermegauss(5)

# What an enzyme may do: slow its sites by an effect, and mark a share of them.
EFFECTS = np.array([0.06, 0.09, 0.13, 0.18, 0.25, 0.33, 0.43, 0.55, 0.7, 0.85, 1.0, 1.2, 1.4, 1.7, 2.1])
EFFECT_PRIOR = np.array([1, 1, 1, 1, 1, 1, 2, 4, 10, 18, 20, 18, 12, 7, 3]) / 100
SHARES = np.array([0.97, 0.75, 0.5, 0.3])
SHARE_PRIOR = np.array([0.85, 0.08, 0.04, 0.03])
LOG_PRIOR = np.log(np.outer(EFFECT_PRIOR, SHARE_PRIOR)).ravel()
TYPICAL = int(np.argmax(LOG_PRIOR))


class Fit(NamedTuple):
    evidence: float  # log Bayes factor, over all that an enzyme may do
    best: int  # the likeliest row of `Noise.evidence`
    sites: int

    @property
    def effect(self) -> float:
        return float(EFFECTS[self.best // len(SHARES)])

    @property
    def share(self) -> float:
        return float(SHARES[self.best % len(SHARES)])

    @property
    def strength(self) -> float:
        """The mean slowing, over marked and unmarked sites."""
        return self.effect * self.share


@dataclass(frozen=True)
class Noise:
    """A residual's variance is `site + read / weight`: sites differ by themselves, whatever the depth."""

    site: float = USUAL_SITE_SPREAD**2
    read: float = USUAL_READ_SPREAD**2

    @classmethod
    def estimate(cls, residuals: F32, weights: F32) -> "Noise":
        """Regress squares on 1 / weight. Where the weights hardly vary, the usual site spread stands."""
        noise, inverse = cls(), 1 / weights.astype(np.float64)
        for _ in range(3 if len(weights) > 100 else 0):
            variances = noise.site + noise.read * inverse
            squares = np.minimum(residuals**2, 16 * variances)  # modified sites must not count for much
            design = np.stack([np.ones_like(inverse), inverse]) / variances
            pull = len(weights) * np.array([1.0, 1e-4])  # towards the usual values
            site, read = np.linalg.solve(
                design @ design.T + np.diag(pull),
                design @ (squares / variances) + pull * [cls.site, cls.read],
            )
            noise = cls(max(site, LEAST_SITE_SPREAD**2), max(read, 1e-3))
        return noise

    def at_level(self, expected: float) -> "Noise":
        """A slow context widens the spread of a site's reads, as a modified base does."""
        return Noise(self.site, self.read * (1 + WIDENING * max(expected, 0)) ** 2)

    def precisions(self, weights: F32) -> F32:
        return np.asarray(weights / (np.float32(self.site) * weights + np.float32(self.read)), np.float32)

    def _density(self, effects: F64, blur: float = 0.0) -> F64:
        """Of the residual at sites slowed by `effects`, give or take a share; shape (effects, grades)."""
        effect = effects[:, None, None]
        variance = (
            self.site + (blur * effect) ** 2 + self.read / DEPTHS[:, None] * (1 + WIDENING * effect) ** 2
        )
        # Below the background's own bulk, a faster site says no more.
        residual = np.maximum(RESIDUALS, -1.5 * np.sqrt(self.site + self.read / DEPTHS[:, None]))
        density = np.exp(-((residual - effect) ** 2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)
        return np.asarray(density.reshape(len(effects), GRADES))

    def likelihood_ratios(self, effects: F64, spread: float = EFFECT_SPREAD) -> F64:
        """Modified over unmodified, shape (effects, grades). Effects vary between sites, lognormally."""
        plain = self._density(np.zeros(1))
        marked = sum(
            share * self._density(effects * np.exp(spread * node - spread**2 / 2), spread / 2)
            for node, share in zip(NODES, NODE_SHARES / NODE_SHARES.sum(), strict=True)
        )
        odd = LOOKALIKES * self._density(LOOKALIKE_EFFECTS, 0.3).mean(axis=0)
        return np.asarray((marked + odd) / (plain + odd))

    @cached_property
    def evidence(self) -> F32:
        """The log likelihood ratio of each grade, with a row for each effect and share."""
        ratios, share = self.likelihood_ratios(EFFECTS)[:, None], SHARES[:, None]
        return np.asarray(np.log(1 - share + share * ratios).reshape(-1, GRADES), np.float32)

    def fit(self, grades: U16) -> Fit:
        logs = self.evidence @ np.bincount(grades, minlength=GRADES).astype(np.float32) + LOG_PRIOR
        best = int(logs.argmax())
        return Fit(float(logs[best] + np.log(np.exp(logs - logs[best]).sum())), best, len(grades))


def grade(residuals: F32, weights: F32) -> U16:
    grades = np.empty(len(residuals), np.uint16)
    grade_sites(residuals, weights, DEPTH_ROWS, (LOWEST, STEP, COLUMNS), grades)
    return grades


class Mean(NamedTuple):
    value: float
    variance: float


def weighted_mean(values: F32, precisions: F32) -> Mean:
    total = float(precisions.sum(dtype=np.float64)) + 1e-6
    return Mean(float((values * precisions).sum(dtype=np.float64)) / total, 1 / total)
