"""Between the levels that the search works in, and the IPD ratios or shares that users know."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from fastmotif.engine.motifs.pileup import Pileup, Signal
from fastmotif.kernels.compile import F32, F64
from fastmotif.kernels.pileup import LONGEST_WAIT, PASS_POWER, SINGLE_PASS_PADDING

# Both put a modified site about where reads put it.
RATIO_PADDING, LARGEST_RATIO = 0.5, 30.0
LEVEL_OF_FULL_SHARE = 1.3
MEAN_WAITS = np.geomspace(0.05, 40, 120)  # as multiples of the read's


def level_of_calls(values: F32, signal: Signal) -> F32:
    if signal == "modified_share":
        return values * np.float32(LEVEL_OF_FULL_SHARE)
    return np.asarray(np.log((np.minimum(values, LARGEST_RATIO) + RATIO_PADDING) / (1 + RATIO_PADDING)))


@dataclass(frozen=True)
class Scale:
    signal: Signal
    passes: float = 1.0  # in a typical read

    @classmethod
    def of(cls, pileup: Pileup) -> "Scale":
        some = pileup.sites[:: len(pileup.sites) // 50_000 + 1]
        weight = some["weight"].sum() / max(some["reads"].sum(), 1)
        return cls(
            pileup.signal, max(float(weight), 1.0) ** (1 / PASS_POWER) if pileup.signal == "waits" else 1
        )

    @cached_property
    def _expected_levels(self) -> F64:
        """For each of MEAN_WAITS, where a wait is the mean of exponential ones."""
        waits = np.geomspace(1e-3, 12, 200)
        odds = np.exp(self.passes * (np.log(waits) - waits + 1))
        typical = np.exp(np.average(np.log(waits), weights=odds))
        seen = np.minimum(np.outer([*MEAN_WAITS, 1], waits) / typical, LONGEST_WAIT)
        levels = np.average(np.log(seen + SINGLE_PASS_PADDING / self.passes), axis=1, weights=odds)
        return np.asarray(levels[:-1] - levels[-1])

    def shown(self, level: ArrayLike, expected: ArrayLike) -> F64:
        """The IPD ratio, or the modified share, of sites with this mean level and this background."""
        if self.signal == "modified_share":
            return np.clip(np.divide(level, LEVEL_OF_FULL_SHARE), 0, 1)
        if self.signal == "ipd_ratio":
            return np.asarray(np.exp(level) * (1 + RATIO_PADDING) - RATIO_PADDING)
        slow, plain = (np.interp(np.asarray(x), self._expected_levels, MEAN_WAITS) for x in (level, expected))
        return np.asarray(slow / plain)
