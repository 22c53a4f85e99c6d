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
LEAST_CARRY_OVER, MOST_CARRY_OVER, MOST_SHARED = 0.02, 0.9, 0.8
LEAST_FOLLOWING = 0.7


class Neighbours(NamedTuple):
    """The true deviations of two neighbours have the correlation `carry_over * follows**2`."""

    carry_over: list[float]  # by class of pair: the chance that the neighbourhood's deviation lasts
    shared_reads: list[float]  # by class of pair: the correlation of sampling errors
    follows: float  # the chance that a CpG shows its neighbourhood's deviation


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
        self.triples: F64 = np.zeros((2, CLASSES * CLASSES))  # moment and normal, of cells two apart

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
        share = shares[0][1:] * shares[0][:-1] * ((true + sampling) / true)[1:-1]
        both = classes[1:] * CLASSES + classes[:-1]
        for row, other in enumerate((residual[2:] * residual[:-2], share)):
            self.triples[row] += np.bincount(both, share * other, CLASSES * CLASSES)

    def solve(self) -> Neighbours:
        shared_reads = np.linalg.solve(self.normal, self.moments[..., None])[:, 1, 0].clip(0, MOST_SHARED)
        near = (self.moments[:, 0] - self.normal[:, 0, 1] * shared_reads) / self.normal[:, 0, 0]
        # A deviation that skips a CpG and returns makes cells two apart more alike than two steps would.
        two_steps = np.outer(near, near).ravel()
        found, implied = (
            two_steps @ self.triples[0] + USUAL_PAIRS,
            two_steps**2 @ self.triples[1] + USUAL_PAIRS,
        )
        follows = float(np.sqrt(np.clip(implied / max(found, 1e-9), LEAST_FOLLOWING**2, 1)))
        carry_over = (near / follows**2).clip(LEAST_CARRY_OVER, MOST_CARRY_OVER)
        return Neighbours(carry_over.round(3).tolist(), shared_reads.round(3).tolist(), round(follows, 3))
