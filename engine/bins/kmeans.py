"""Weighted K-means, seeded so that a run can be repeated."""

import numpy as np

from fastmotif.kernels.compile import F64, I64

MOST_STEPS = 25
ROWS = 8192  # of distances at a time


def squared_distances(points: F64, centres: F64) -> F64:
    crossed = points @ centres.T
    return np.asarray(
        np.maximum((points**2).sum(axis=1)[:, None] - 2 * crossed + (centres**2).sum(axis=1), 0)
    )


def group_means(points: F64, weights: F64, groups: I64, count: int) -> F64:
    """A row per group."""
    totals = np.bincount(groups, weights, count) + 1e-12
    return np.column_stack([np.bincount(groups, weights * column, count) / totals for column in points.T])


def k_means(points: F64, weights: F64, count: int, starts: int = 1) -> I64:
    """Each point's cluster, from the best of several k-means++ starts."""
    random = np.random.default_rng(0)
    return min((_one_run(points, weights, count, random) for _ in range(starts)), key=lambda run: run[0])[1]


def _one_run(points: F64, weights: F64, count: int, random: np.random.Generator) -> tuple[float, I64]:
    chosen, nearest, norms = [], np.full(len(points), 1e30), (points**2).sum(axis=1)
    for _ in range(count):
        odds = weights * nearest + 1e-30
        chosen.append(random.choice(len(points), p=odds / odds.sum()))
        nearest = np.clip(norms - 2 * points @ points[chosen[-1]] + norms[chosen[-1]], 0, nearest)
    centres, groups = points[chosen], np.full(len(points), -1)
    for _ in range(MOST_STEPS):
        parts = (points[first : first + ROWS] for first in range(0, len(points), ROWS))
        earlier, groups = (
            groups,
            np.concatenate([squared_distances(part, centres).argmin(axis=1) for part in parts]),
        )
        centres = group_means(points, weights, groups, count)
        if (groups == earlier).all():
            break
    return float(weights @ ((points - centres[groups]) ** 2).sum(axis=1)), groups
