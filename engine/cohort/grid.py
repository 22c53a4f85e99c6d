"""The predictive model's tables, and the prior that it learns across sites."""

from functools import lru_cache
from threading import Lock

import numpy as np

from fastmotif.kernels.compile import F32, F64, I32, Bools
from fastmotif.kernels.counts import Sites
from fastmotif.kernels.predictive import (
    COLUMNS,
    LEVELS,
    LOG_UNIT,
    MU,
    POINTS,
    ROW_MU,
    ROWS,
    SIGMA,
    STRAY,
    Tables,
    log_likelihoods,
)

# Every depth up to 100 has its own rows. A deeper cell is scaled down to the rung below it, which errs on
# the safe side and costs little: by then samples differ from each other more than their reads do.
RUNGS = np.array([*range(101), 120, 145, 175, 210, 250, 300, 370, 450, 550, 700, 1000])
LEAST_MASS = 1e-17  # times the least weight, this is still a normal 32-bit number
# Real levels have longer tails than a beta distribution, so a tail takes this share from two columns on.
WIDER_SHARE = 0.01
WIDER = np.arange(POINTS) + np.tile(np.minimum(2, COLUMNS - 1 - np.arange(COLUMNS)), ROWS)
SHIFTED_COLUMN = 2  # a shifted level has a little spread of its own

# Before any data: every level alike, and wide spreads rarer than narrow ones.
BASE_PRIOR = np.tile([1, 1, 1, 1, 1, 0.8, 0.5, 0.3, 0.15, 0.08, 0.04, 0.02], ROWS)
BASE_PRIOR /= BASE_PRIOR.sum()
BASE_SITES = 10  # what the base prior is worth, so that a small panel cannot rule anything out
ROUNDS = 25
SMOOTHING = 0.02  # the share of a point's weight that each round gives to each of its neighbours

_building = Lock()


def tables_for(deepest: int, min_shift: float) -> Tables:
    """Tables that serve depths up to `deepest`. A row is the same however many there are."""
    with _building:
        return _tables(min(size for size in (64, 100, 250, 1000) if size >= min(deepest, 1000)), min_shift)


@lru_cache(maxsize=4)
def _tables(deepest: int, min_shift: float) -> Tables:
    rungs = RUNGS[: np.searchsorted(RUNGS, deepest, side="right")]
    first_row = np.zeros(deepest + 1, np.int32)
    first_row[rungs] = np.cumsum(rungs + 1) - (rungs + 1)
    rows = int((rungs + 1).sum())
    tables = Tables(
        rung=rungs[np.searchsorted(rungs, np.arange(deepest + 1), side="right") - 1].astype(np.int32),
        first_row=first_row,
        log_likelihood=np.empty((rows, POINTS), np.int16),
        mass=np.empty((rows, POINTS), np.float32),
        tails=np.empty((2, rows, POINTS), np.float32),
        shifted=np.empty((rows, LEVELS, 2), np.float32),
    )
    steps = np.arange(deepest)[:, None]
    # log(rise(base, k) / k!) for each k; see kernels.betabinomial.
    yes, no, both = (
        np.vstack([np.zeros(POINTS), np.log((base + steps * SIGMA) / (steps + 1)).cumsum(axis=0)])
        for base in (MU.astype(np.float64), MU[::-1].astype(np.float64), 1)
    )
    shifts = _shifted_levels(min_shift)
    for depth in rungs:
        block = slice(first_row[depth], first_row[depth] + depth + 1)
        log_mass = (yes[: depth + 1] + no[depth::-1] - both[depth]).astype(np.float32)
        mass = np.exp(np.maximum(log_mass, np.float32(np.log(LEAST_MASS))), out=tables.mass[block])
        _add_down((1 - WIDER_SHARE) * mass + WIDER_SHARE * mass[:, WIDER], tables.tails[0, block])
        # The grid is symmetric, so an upper tail is the lower tail of the opposite count and level.
        opposite = tables.tails[0, block].reshape(-1, ROWS, COLUMNS)[::-1, ::-1]
        tables.tails[1, block].reshape(opposite.shape)[:] = opposite
        density = mass * np.float32((1 - STRAY) * (depth + 1))
        tables.log_likelihood[block] = np.rint(np.log(density + np.float32(STRAY)) * LOG_UNIT)
        shifted = np.log(density[:, SHIFTED_COLUMN::COLUMNS] @ shifts + STRAY)
        tables.shifted[block] = np.where(shifts.any(axis=0), shifted, np.inf).reshape(-1, LEVELS, 2)
    return tables


def _add_down(mass: F32, out: F32) -> None:
    """`cumsum` along the first axis, which NumPy would do one column at a time."""
    out[0] = mass[0]
    for count in range(1, len(mass)):
        np.add(out[count - 1], mass[count], out=out[count])


def _shifted_levels(min_shift: float) -> F64:
    """[row, level and direction]: even weights over the levels at least `min_shift` below or above."""
    edges = np.sin(np.arange(ROWS + 1) / ROWS * np.pi / 2)[:, None, None] ** 2
    level = (np.arange(LEVELS) + 0.5) / LEVELS
    low, high = np.c_[0 * level, level + min_shift], np.c_[level - min_shift, 0 * level + 1]
    widths = np.maximum(np.minimum(edges[1:], high) - np.maximum(edges[:-1], low), 0).reshape(len(ROW_MU), -1)
    weights: F64 = widths / np.maximum(widths.sum(axis=0), 1e-300)
    return weights


def learn_prior(sites: Sites, reference: Bools, tables: Tables) -> I32:
    """The log prior that best explains these sites, by expectation-maximisation with a little smoothing."""
    logs = np.zeros((len(sites.key), POINTS), np.int32)
    log_likelihoods(sites, reference, tables, logs)
    logs -= logs.max(axis=1, keepdims=True)
    likelihood = np.multiply(np.maximum(logs, -40 * LOG_UNIT, out=logs), 1 / LOG_UNIT, dtype=np.float32)
    np.exp(likelihood, out=likelihood)
    prior = BASE_PRIOR
    for _ in range(ROUNDS):
        counts = prior * ((1 / (likelihood @ prior.astype(np.float32))) @ likelihood)
        prior = (_smoothed(counts) + BASE_SITES * BASE_PRIOR) / (len(likelihood) + BASE_SITES)
    return log_weights(prior)


def log_weights(prior: F64) -> I32:
    return np.asarray(np.rint(np.log(prior) * LOG_UNIT), np.int32)


def _smoothed(counts: F64) -> F64:
    padded = np.pad(counts.reshape(ROWS, COLUMNS), 1, mode="edge")
    around = padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]
    return (1 - 4 * SMOOTHING) * counts + SMOOTHING * around.ravel()
