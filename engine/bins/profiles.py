"""The evidence of each contig for each motif, as pooled sums."""

from collections.abc import Set
from functools import partial
from typing import NamedTuple

import numpy as np

from fastmotif.engine.formats.fasta import Genome
from fastmotif.engine.motifs.noise import Mean
from fastmotif.engine.motifs.pattern import Motif
from fastmotif.engine.motifs.readings import Places, PooledGauge
from fastmotif.engine.workers import Workers
from fastmotif.kernels.compile import F32, F64, I64

LOWEST, HIGHEST = -0.7, 2.0  # a residual beyond these is a pause or a slip, and says no more
MARKED_VARIANCE = 1.5  # marked sites scatter more than the unmarked ones that the precisions describe


class Profile(NamedTuple):
    """Sums over a motif's covered sites, by contig."""

    sites: F32
    precision: F32
    residual: F32  # weighted by precision, as is `expected`
    expected: F32

    def mean(self, contigs: I64) -> Mean:
        precision = float(self.precision[contigs].sum()) + 1e-6
        return Mean(float(self.residual[contigs].sum()) / precision, 1 / precision)

    def evidence(self, effect: float) -> F64:
        """Each contig's log likelihood ratio for sites slowed by `effect`, against unmarked ones."""
        return np.asarray(
            effect * (self.residual - effect / 2 * self.precision) / MARKED_VARIANCE, np.float64
        )


class Profiles(dict[Motif, Profile]):
    """Each motif is measured once, for all of `ranges`."""

    def __init__(self, gauge: PooledGauge, ranges: I64, workers: Workers) -> None:
        super().__init__()
        self.gauge, self.ranges, self.workers = gauge, ranges, workers

    def keep(self, motifs: Set[Motif]) -> None:
        """Hold the profiles of these motifs, and no others."""
        for motif in self.keys() - motifs:
            del self[motif]
        new = sorted(motifs - self.keys())
        self.update(zip(new, self.workers.map(partial(self.measure, ranges=self.ranges), new), strict=True))

    def measure(self, motif: Motif, ranges: I64) -> Profile:
        places = Places.of(motif, self.gauge.genome, ranges)
        places = places.only(self.gauge.pileup.sites["weight"][places.positions] > 0)
        readings = self.gauge.read(places)
        precisions = self.gauge.residuals[motif.base].noise.precisions(readings.weights)
        residuals = readings.residuals.clip(LOWEST, HIGHEST)
        return sum_by_contig(self.gauge.genome, places, precisions, residuals, readings.expected)


def sum_by_contig(genome: Genome, places: Places, precisions: F32, residuals: F32, expected: F32) -> Profile:
    contigs, terms = (
        genome.contig_of(places.positions),
        (None, precisions, precisions * residuals, precisions * expected),
    )
    return Profile(*(np.bincount(contigs, term, len(genome.names)).astype(np.float32) for term in terms))
