"""What the data say at any site, for tables and figures, under either method."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from fastmotif.engine.formats.fasta import Genome
from fastmotif.engine.motifs.background import Background, fit_pairs
from fastmotif.engine.motifs.medians import Medians
from fastmotif.engine.motifs.noise import Noise
from fastmotif.engine.motifs.pattern import Motif
from fastmotif.engine.motifs.pileup import Pileup
from fastmotif.engine.motifs.residuals import Residuals
from fastmotif.engine.motifs.sample import BASES, evenly
from fastmotif.engine.motifs.scale import Scale
from fastmotif.kernels.compile import F32, F64, I64, U32, Bools
from fastmotif.kernels.contexts import contexts_at
from fastmotif.kernels.pileup import LEVEL_STEPS

OPPOSITE_SITES_FITTED = 40_000


class Places(NamedTuple):
    positions: I64
    minus: Bools

    @classmethod
    def of(cls, motif: Motif, genome: Genome, ranges: I64 | None = None) -> "Places":
        """The modified base of each site of a motif, on both strands, in the genome's order."""
        plus, minus = (motif.find(genome.planes, strand, ranges) for strand in (False, True))
        both = np.sort(np.concatenate([2 * plus, 2 * minus + 1]), kind="stable")
        return cls(both >> 1, (both & 1).astype(bool))

    def only(self, chosen: Bools | slice) -> "Places":
        return Places(self.positions[chosen].copy(), self.minus[chosen].copy())

    def at_most(self, count: int) -> "Places":
        return self.only(slice(None, None, len(self.positions) // count + 1))

    def contexts(self, genome: Genome) -> I64:
        contexts = np.empty(len(self.positions), np.int64)
        contexts_at(genome.codes, self.positions, self.minus, contexts)
        return contexts


class Readings(NamedTuple):
    """`weights` is 0 where a site has no data."""

    levels: F32
    expected: F32
    weights: F32
    reads: U32

    @property
    def residuals(self) -> F32:
        return self.levels - self.expected

    def only(self, chosen: Bools) -> "Readings":
        return Readings(self.levels[chosen], self.expected[chosen], self.weights[chosen], self.reads[chosen])


class Gauge(Protocol):
    @property
    def genome(self) -> Genome: ...

    def read(self, places: Places) -> Readings: ...

    def shown(self, level: ArrayLike, expected: ArrayLike) -> F64: ...


def pooled_level(gauge: Gauge, readings: Readings) -> tuple[float, float, float]:
    """The IPD ratio, or modified share, of these sites together, and its 95% interval."""
    covered = readings.only(readings.weights > 0)
    if not len(covered.weights):
        return np.nan, np.nan, np.nan
    weights = Noise().precisions(covered.weights).astype(float)
    level, expected = weights @ covered.levels / weights.sum(), weights @ covered.expected / weights.sum()
    scatter = (weights @ (covered.residuals - (level - expected)) ** 2 + 1) / len(weights)
    margin = 1.96 * np.sqrt(scatter / weights.sum())
    middle, low, high = gauge.shown([level, level - margin, level + margin], expected).tolist()
    return middle, low, high


@dataclass(frozen=True)
class PooledGauge:
    pileup: Pileup
    residuals: Mapping[str, Residuals]

    @property
    def genome(self) -> Genome:
        return self.pileup.genome

    @cached_property
    def _scale(self) -> Scale:
        return Scale.of(self.pileup)

    def shown(self, level: ArrayLike, expected: ArrayLike) -> F64:
        return self._scale.shown(level, expected)

    def read(self, places: Places) -> Readings:
        positions, opposite = places.positions, self.pileup.opposite
        bases, contexts = self.genome.codes[positions] ^ 3 * places.minus, places.contexts(self.genome)
        sites, expected = self.pileup.sites[positions], np.zeros(len(positions), np.float32)
        for code, base in enumerate(BASES):
            own = bases == code
            expected[own] = self.residuals[base].expected(contexts[own], positions[own])
        if (bases >= len(BASES)).any():
            sites[bases >= len(BASES)] = 0
            for code, background in self._opposite_backgrounds.items():
                own = (bases == code) & (positions < len(opposite))
                sites[own], expected[own] = opposite[positions[own]], background.predict(contexts[own])
        levels = sites["level"] * np.float32(1 / LEVEL_STEPS)
        return Readings(levels, expected, sites["weight"].astype(np.float32), sites["reads"])

    @cached_property
    def _opposite_backgrounds(self) -> dict[int, Background]:
        backgrounds, opposite = {}, self.pileup.opposite
        covered = evenly(np.flatnonzero(opposite["weight"]), 2 * OPPOSITE_SITES_FITTED)
        for code in (2, 3):
            positions = covered[np.isin(self.genome.codes[covered], (code, code ^ 3))]
            contexts = Places(positions, self.genome.codes[positions] != code).contexts(self.genome)
            levels, weights = (opposite[field][positions].astype(np.float32) for field in ("level", "weight"))
            backgrounds[code] = fit_pairs(
                contexts, levels * np.float32(1 / LEVEL_STEPS), Noise().precisions(weights)
            )
        return backgrounds


@dataclass(frozen=True)
class MedianGauge:
    native: Medians
    control: Medians

    @property
    def genome(self) -> Genome:
        return self.native.genome

    def shown(self, level: ArrayLike, expected: ArrayLike) -> F64:
        return np.asarray(np.exp(np.subtract(level, expected)))

    def read(self, places: Places) -> Readings:
        at = places.minus.astype(int), places.positions
        weights = np.minimum(self.native.reads[at], self.control.reads[at]).astype(np.float32)
        return Readings(self.native.logs[at], self.control.logs[at], weights, self.native.reads[at])
