"""The sites of one base, less their background."""

import numpy as np

from fastmotif.engine.motifs.background import PAIR_SITES, Background, fit_pairs, weighted_pairs
from fastmotif.engine.motifs.control import Control
from fastmotif.engine.motifs.noise import Mean, Noise, grade, weighted_mean
from fastmotif.engine.motifs.pattern import Motif
from fastmotif.engine.motifs.sample import SiteSample, evenly, some_members
from fastmotif.kernels.compile import F32, F64, I64, U64
from fastmotif.kernels.contexts import SLOTS, sum_by_letter

FITTED_SITES = 150_000  # over 200 for each term of the background
PIECE = 1 << 15  # sites that stay in the cache while each table is added
NOISE_SITES = 30_000
# Unmodified contexts keep a part of their slowness after the background is taken away. With sharp edges,
# they keep up to the larger of a fixed level and a multiple of the background's own spread.
LEAST_EFFECT, BACKGROUND_SPREADS = 0.24, 1.5
ROUGH_FLOOR = 0.2  # lenient, since what a rough background lets through is judged again
FADED, ROUGH_FADED = 0.7, 1.25  # of the least effect: a climb that falls below this has found a context
UNLEARNT_EFFECT = 0.3  # and up to this much more, where there are too few sites to learn pairs of bases
LEAST_CONTROLLED_EFFECT = 0.05  # two runs never quite agree


class Residuals:
    """`levels` are the sample's, less the control's; `values` are those, less the sample's own background."""

    def __init__(self, sample: SiteSample, control: Control | None = None) -> None:
        self.sample, self.control = sample, control
        self.levels = (
            sample.levels - control.predict(sample.contexts, sample.positions) if control else sample.levels
        )
        self.noise, self.background = Noise(), Background()
        self.values, self.grades = np.empty_like(self.levels), np.empty(len(sample), np.uint16)
        self.mean_level = self.mean_raw_level = 0.0
        self.floor, self.rough = LEAST_EFFECT, False
        self.spread = 0.0  # of the background; with a control, that is how much the two runs differ

    @property
    def least_effect(self) -> float:
        """No pattern is called on less, however much data there is."""
        return LEAST_CONTROLLED_EFFECT if self.control else self.floor

    @property
    def faded_effect(self) -> float:
        return self.least_effect * (ROUGH_FADED if self.rough and not self.control else FADED)

    def fit(self, unexplained: U64, rough: bool = False) -> None:
        """Learn the background and the noise from the sites that no motif explains.

        A `rough` background has no pairs of bases, which would take up much of a common motif.
        """
        sample, (sites, _) = self.sample, some_members(unexplained, FITTED_SITES)
        contexts, precisions = sample.contexts[sites], self.precisions(sites)
        self.mean_level = weighted_mean(self.levels[sites], precisions).value
        self.mean_raw_level = weighted_mean(sample.levels[sites], precisions).value
        self.background = fit_pairs(contexts, self.levels[sites], precisions, 1 if rough else 2)
        for start in range(0, len(sample), PIECE):
            part = slice(start, start + PIECE)
            self.values[part] = self.levels[part] - self.background.predict(sample.contexts[part])
            self.grades[part] = grade(self.values[part], sample.weights[part])
        fewer = evenly(sites, NOISE_SITES)
        self.noise = Noise.estimate(self.values[fewer], sample.weights[fewer])
        predicted = self.levels[fewer] - self.values[fewer]
        self.spread = float(predicted.std()) if len(fewer) else 0.0
        self.floor = max(LEAST_EFFECT, BACKGROUND_SPREADS * self.spread)
        self.floor, self.rough = ROUGH_FLOOR if rough else self.floor, rough
        self.floor += UNLEARNT_EFFECT * PAIR_SITES / (PAIR_SITES + len(sites))

    def expected(self, contexts: I64, positions: I64) -> F32:
        """The level of any sites of this base, were they unmodified."""
        own = self.background.predict(contexts)
        return own + self.control.predict(contexts, positions) if self.control else own

    def precisions(self, sites: I64 | slice) -> F32:
        return self.noise.precisions(self.sample.weights[sites])

    @property
    def total_precision(self) -> float:
        step = len(self.sample) // NOISE_SITES + 1
        return step * float(self.precisions(slice(None, None, step)).sum())

    def mean(self, sites: I64) -> Mean:
        return weighted_mean(self.values[sites], self.precisions(sites))

    def by_letter(self, motif: Motif, sites: I64, values: F32) -> F64:
        """Sums of precision and of weighted value over a motif's sites, shape (slots, bases, 2)."""
        sums, pairs = np.zeros((SLOTS, 4, 2)), weighted_pairs(self.precisions(sites), values)
        sum_by_letter(self.sample.contexts, sites, pairs, motif.flanks, sums)
        return sums

    def slowing(self, sites: I64) -> Mean:
        """Against the average site, before the sample's own background is taken away."""
        return weighted_mean(self.levels[sites] - np.float32(self.mean_level), self.precisions(sites))
