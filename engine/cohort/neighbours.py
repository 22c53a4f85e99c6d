"""How far the neighbouring CpGs of one sample move together by chance, as the cohort itself shows."""

from typing import NamedTuple

import numpy as np

from fastmotif.kernels.compile import F32, F64, I64
from fastmotif.kernels.counts import Sites
from fastmotif.kernels.predictive import Scores

# Pairs are classed by their distance, and by how unlike their usual levels are, on the arcsine scale.
DISTANCES = np.array([15, 40, 70, 100, 140, 200, 400, 1000])
CONTRASTS = np.array([0.05, 0.11])
CLASSES = (len(DISTANCES) + 1) * (len(CONTRASTS) + 1)
# What is assumed before any data, by distance, and how many pairs of cells that is worth.
USUAL_CARRY_OVER = np.repeat([0.65, 0.6, 0.55, 0.5, 0.45, 0.35, 0.25, 0.15, 0.05], len(CONTRASTS) + 1)
USUAL_PAIRS = 30.0
MOST_RESIDUAL = 3.0  # so that real outliers do not pass for correlation
LEAST_CARRY_OVER, MOST_CORRELATION = 0.02, 0.8


class Neighbours(NamedTuple):
    """By class of pair."""

    carry_over: list[float]  # the correlation of true deviations
    shared_reads: list[float]  # the correlation of sampling errors


def pair_classes(keys: I64, expected: F32) -> I64:
    """The class of each cell, paired with the one before it."""
    angle = np.arcsin(np.sqrt(expected))
    distance = np.searchsorted(DISTANCES, np.abs(np.diff(keys, prepend=-(1 << 32))))
    return distance * (len(CONTRASTS) + 1) + np.searchsorted(CONTRASTS, np.abs(np.diff(angle, prepend=0)))


class NeighbourFit:
    """Regresses the product of two neighbours' residuals on the shares of their variance that are true
    deviation and sampling error. The two can be told apart as those shares vary with depth and site."""

    def __init__(self) -> None:
        self.normal: F64 = np.tile(USUAL_PAIRS * np.eye(2), (CLASSES, 1, 1))
        self.moments: F64 = USUAL_PAIRS * np.c_[USUAL_CARRY_OVER, np.zeros(CLASSES)]

    def add(self, sites: Sites, scores: Scores) -> None:
        cells = np.flatnonzero(~np.isnan(scores.expected))
        samples = sites.sample[cells]
        cells = cells[np.argsort(samples.astype(np.min_scalar_type(samples.max(initial=0))), kind="stable")]
        mean, spread, depth = scores.expected[cells], scores.spread[cells], sites.depth[cells]
        true, sampling = spread / (1 + spread), 1 / (depth * (1 + spread))
        residual = (sites.methylated[cells] / depth - mean) / np.sqrt(mean * (1 - mean) * (true + sampling))
        residual = np.clip(residual, -MOST_RESIDUAL, MOST_RESIDUAL)
        residual /= np.sqrt((np.square(residual).sum() + USUAL_PAIRS) / (len(residual) + USUAL_PAIRS))
        classes = pair_classes(np.repeat(sites.key, np.diff(sites.start))[cells], mean)[1:]
        one_sample = np.diff(sites.sample[cells]) == 0
        shares = [part / (true + sampling) for part in (true, sampling)]
        shares = [np.sqrt(share[1:] * share[:-1]) * one_sample for share in shares]
        for row, share in enumerate(shares):
            self.moments[:, row] += np.bincount(classes, share * residual[1:] * residual[:-1], CLASSES)
            for column, other in enumerate(shares):
                self.normal[:, row, column] += np.bincount(classes, share * other, CLASSES)

    def solve(self) -> Neighbours:
        shared_reads = np.linalg.solve(self.normal, self.moments[..., None])[:, 1, 0].clip(
            0, MOST_CORRELATION
        )
        carry_over = (self.moments[:, 0] - self.normal[:, 0, 1] * shared_reads) / self.normal[:, 0, 0]
        carry_over = carry_over.clip(LEAST_CARRY_OVER, MOST_CORRELATION)
        return Neighbours(carry_over.round(3).tolist(), shared_reads.round(3).tolist())
