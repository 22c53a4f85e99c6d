"""The sites of one base, less their background."""

import numpy as np

from fastmotif.engine.motifs.background import PAIR_SITES, Background, fit_pairs, weighted_pairs
from fastmotif.engine.motifs.control import Control
from fastmotif.engine.motifs.noise import Mean, Noise, depth_rows, grade, weighted_mean
from fastmotif.engine.motifs.pattern import Motif
from fastmotif.engine.motifs.sample import SiteSample, evenly, members
from fastmotif.kernels.compile import F32, F64, I64, U64
from fastmotif.kernels.contexts import SLOTS, sum_by_letter

FITTED_SITES = 150_000  # over 200 for each term of the background
NOISE_SITES = 30_000
# Unmodified contexts keep a part of their slowness after the background is taken away. With sharp edges,
# they keep up to the larger of a fixed level and a multiple of the background's own spread.
LEAST_EFFECT, BACKGROUND_SPREADS = 0.24, 1.5
UNLEARNT_EFFECT = 0.3  # and up to this much more, where there are too few sites to learn pairs of bases
LEAST_CONTROLLED_EFFECT = 0.05  # two runs never quite agree


class Residuals:
    """`levels` are the sample's, less the control's; `values` are those, less the sample's own background."""

    def __init__(self, sample: SiteSample, control: Control | None = None) -> None:
        self.sample, self.control = sample, control
        self.levels = (
            sample.levels - control.predict(sample.contexts, sample.positions) if control else sample.levels
        )
        self.rows = depth_rows(sample.weights)
        self.noise, self.background = Noise(), Background()
        self.values, self.precisions, self.grades = self.levels, sample.weights, self.rows
        self.mean_level = self.mean_raw_level = 0.0
        self.floor = LEAST_EFFECT

    @property
    def least_effect(self) -> float:
        """No pattern is called on less, however much data there is."""
        return LEAST_CONTROLLED_EFFECT if self.control else self.floor

    def fit(self, unexplained: U64) -> None:
        """Learn the background and the noise from the sites that no motif explains."""
        sample, sites = self.sample, evenly(members(unexplained), FITTED_SITES)
        contexts, precisions = sample.contexts[sites], self.noise.precisions(sample.weights[sites])
        self.mean_level = weighted_mean(self.levels[sites], precisions).value
        self.mean_raw_level = weighted_mean(sample.levels[sites], precisions).value
        self.background = fit_pairs(contexts, self.levels[sites], precisions)
        self.values = self.background.predict(sample.contexts)
        np.subtract(self.levels, self.values, out=self.values)
        fewer = evenly(sites, NOISE_SITES)
        self.noise = Noise.estimate(self.values[fewer], sample.weights[fewer])
        self.precisions = self.noise.precisions(sample.weights)
        self.grades = grade(self.values, self.rows)
        predicted = self.levels[fewer] - self.values[fewer]
        self.floor = max(LEAST_EFFECT, BACKGROUND_SPREADS * float(predicted.std()) if len(fewer) else 0)
        self.floor += UNLEARNT_EFFECT * PAIR_SITES / (PAIR_SITES + len(sites))

    def expected(self, contexts: I64, positions: I64) -> F32:
        """The level of any sites of this base, were they unmodified."""
        own = self.background.predict(contexts)
        return own + self.control.predict(contexts, positions) if self.control else own

    def mean(self, sites: I64) -> Mean:
        return weighted_mean(self.values[sites], self.precisions[sites])

    def by_letter(self, motif: Motif, sites: I64) -> F64:
        """Sums of precision and of weighted residual over a motif's sites, shape (slots, bases, 2)."""
        sums, pairs = np.zeros((SLOTS, 4, 2)), weighted_pairs(self.precisions[sites], self.values[sites])
        sum_by_letter(self.sample.contexts, sites, pairs, motif.flanks, sums)
        return sums

    def slowing(self, sites: I64) -> Mean:
        """Against the average site, before the sample's own background is taken away."""
        return weighted_mean(self.levels[sites] - np.float32(self.mean_level), self.precisions[sites])
