"""Each cell against the posterior predictive of the other samples, on a grid of (mu, sigma).

Point `row * COLUMNS + column` of the grid has the mu of its row and the sigma of its column. Nearly all
of a site's weight lies in a band of rows, so only that band is worked on. Every probability of a count
at a point is looked up in tables, whose rows are the pairs (methylated, depth).
"""

import math
from typing import NamedTuple

import numpy as np

from fastmotif.kernels.compile import F32, F64, I16, I32, I64, U8, Bools, inner, kernel, leaf
from fastmotif.kernels.counts import Sites

ROWS = 40  # even in arcsin(sqrt(mu)), on which scale sampling noise is the same at every level
ROW_MU = np.sin((np.arange(ROWS) + 0.5) / ROWS * np.pi / 2) ** 2
# From the least that rows this far apart can tell from 0, to levels that are all or nothing, as at a SNP.
COLUMN_SIGMA = np.array([0.002, 0.006, 0.013, 0.025, 0.042, 0.068, 0.105, 0.165, 0.27, 0.5, 1.1, 3.0])
COLUMNS = len(COLUMN_SIGMA)
POINTS = ROWS * COLUMNS
MU = np.repeat(ROW_MU, COLUMNS).astype(np.float32)
ROW = np.repeat(np.arange(ROWS), COLUMNS).astype(np.float32)
SIGMA = np.tile(COLUMN_SIGMA, ROWS).astype(np.float32)
MEAN_SQUARE = MU * MU + MU * (1 - MU) * SIGMA / (1 + SIGMA)  # of a sample's true level

STRAY = 1e-3  # the chance that a cell has nothing to do with its site, lest siblings mask each other
LOG_UNIT = 256  # log-likelihoods are whole numbers of 1/256, so their sum is the same in any order
LEAST_LOG = np.float32(-45 * LOG_UNIT)  # of a weight, so that its products stay normal 32-bit numbers
# How far below the best point a row is still worked on. Leaving an ordinary cell out hardly moves the
# posterior; leaving an extreme one out can lift a point by up to log(depth / STRAY), which is about 10.
CORE, BAND = 5 * LOG_UNIT, 14 * LOG_UNIT
LANES = 16  # a band is a multiple of this, so that vector loops leave no remainder
LEVELS = 32  # of the cohort, in the table of shifted levels
NO_ROOM = -1.0  # the evidence of a CpG whose level cannot shift that way, as from 95% upwards
ORDINARY = 0.05  # a cell with a larger tail needs only the core, and the tail is simply doubled

# A saved posterior has three bytes per column: its weight, and the mean and spread of its rows.
SAVED_BYTES = 3 * COLUMNS
SAVED_LOG_UNIT, SAVED_ROW_UNIT, SAVED_SPREAD_UNIT = 6, 6, 12
FOLD = 4 * COLUMNS  # columns are summed four rows abreast, which fills vector registers
LEAST_SPREAD = 0.5  # a narrower bell would fall between the rows


class Tables(NamedTuple):
    rung: I32  # by depth: the depth of the tables that stands for it
    first_row: I32  # by rung
    log_likelihood: I16  # [row, point], with strays allowed for
    mass: F32  # [row, point]
    tails: F32  # [lower or upper, row, point]
    shifted: F32  # [row, level, down or up]: log density of the count, if shifted; inf if it cannot be


class Fits(NamedTuple):
    """By site."""

    samples: I32
    mu: F64  # NaN where there is no model
    sigma: F64
    saved: U8  # [site, SAVED_BYTES]


class Scores(NamedTuple):
    """By cell; `p` is NaN where there is no test, and `expected` where there is no model."""

    p: F64
    expected: F32  # the level that the other samples lead one to expect
    spread: F32  # the sigma of the true level about it, which includes what the cohort leaves uncertain
    log_density: F32  # of the count, relative to all counts being equally likely
    evidence: F32  # [cell, down or up]: the log-likelihood ratio of a shifted level


@leaf
def _place(methylated: int, depth: int, rungs: I32) -> tuple[int, int]:
    """The count and the depth that stand for a cell's in the tables."""
    rung = rungs[min(depth, len(rungs) - 1)]
    return (methylated if rung == depth else int(methylated * rung / depth + 0.5)), rung


@leaf
def _add_cells(sites: Sites, site: int, reference: Bools, tables: Tables, total: I32) -> int:
    """Add the log-likelihoods of a site's reference cells to `total`, and return their number."""
    rungs, first_row, table = tables.rung, tables.first_row, tables.log_likelihood
    samples = a = b = c = 0  # four rows are added at once; row 0, of no reads, adds nothing
    end = sites.start[site + 1]
    for cell in range(sites.start[site], end):
        row = 0
        if reference[cell]:
            count, rung = _place(sites.methylated[cell], sites.depth[cell], rungs)
            row = first_row[rung] + count
            samples += 1
        if c or cell == end - 1:
            for point in range(POINTS):
                total[point] += np.int16(
                    table[a, point] + table[b, point] + table[c, point] + table[row, point]
                )
            a = b = c = 0
        else:
            a, b, c = row, a, b
    return samples


@kernel
def log_likelihoods(sites: Sites, reference: Bools, tables: Tables, out: I32) -> None:
    """Add each site's log-likelihood at every point to its row of `out`."""
    for site in range(len(out)):
        _add_cells(sites, site, reference, tables, out[site])


@leaf
def _restore(saved: U8, site: int, total: I32) -> None:
    for column in range(COLUMNS):
        mean = saved[site, COLUMNS + column] / SAVED_ROW_UNIT
        spread = max(saved[site, 2 * COLUMNS + column] / SAVED_SPREAD_UNIT, LEAST_SPREAD)
        peak = -LOG_UNIT * (saved[site, column] / SAVED_LOG_UNIT + math.log(spread))
        bend = LOG_UNIT / (2 * spread * spread)
        for row in range(ROWS):
            total[row * COLUMNS + column] = int(peak - bend * (row - mean) * (row - mean))


@leaf
def _largest(total: I32) -> int:
    best: int = total[0]
    for point in range(POINTS):
        best = max(best, total[point])
    return best


@leaf
def _band(total: I32, least: int) -> tuple[np.uint64, np.uint64]:
    """The range of points that holds every row in which one reaches `least`."""
    first, last = np.int32(POINTS), np.int32(0)
    for point in range(POINTS):
        reaches = total[point] >= np.int32(least)
        first = min(first, np.int32(point) if reaches else np.int32(POINTS))
        last = max(last, np.int32(point) if reaches else np.int32(0))
    low, high = first - first % COLUMNS, last - last % COLUMNS + COLUMNS
    return np.uint64(low & -LANES), np.uint64((high + LANES - 1) & -LANES)


@leaf
def _weigh(total: I32, best: int, low: np.uint64, high: np.uint64, weights: F32) -> None:
    """exp(total - best), as the 64th power of a short series: unlike a call to exp, that vectorises."""
    one, half, third = np.float32(1), np.float32(1 / 2), np.float32(1 / 3)
    for point in range(low, high):
        small = max(np.float32(np.int32(total[point] - best)), LEAST_LOG) * np.float32(1 / 64 / LOG_UNIT)
        weight = one + small * (one + half * small * (one + third * small))
        for _ in range(6):
            weight *= weight
        weights[point] = weight


@leaf
def _moments(weights: F32, low: np.uint64, high: np.uint64) -> tuple[float, float, float, float]:
    """The total weight; the mean of mu and of sigma; and the sigma of a new sample's true level."""
    total = mu = sigma = square = np.float32(0)
    for point in range(low, high):
        total += weights[point]
        mu += weights[point] * MU[point]
        sigma += weights[point] * SIGMA[point]
        square += weights[point] * MEAN_SQUARE[point]
    mean = float(mu / total)
    share = min(max((float(square / total) - mean * mean) / (mean * (1 - mean)), 1e-3), 0.9)
    return float(total), mean, float(sigma / total), share / (1 - share)


@leaf
def _save(
    weights: F32, low: np.uint64, high: np.uint64, total: float, sums: F32, saved: U8, site: int
) -> None:
    """Keep each column's weight, and the mean and spread of its rows."""
    for point in range(low):
        weights[point] = 0
    for point in range(high, np.uint64(POINTS)):
        weights[point] = 0
    for lane in range(FOLD):
        weight = first = second = np.float32(0)
        for fold in range(POINTS // FOLD):
            share, row = weights[fold * FOLD + lane], ROW[fold * FOLD + lane]
            weight, first, second = weight + share, first + share * row, second + share * row * row
        sums[lane], sums[FOLD + lane], sums[2 * FOLD + lane] = weight, first, second
    for column in range(COLUMNS):
        weight = first = second = np.float32(0)
        for lane in range(column, FOLD, COLUMNS):
            weight, first, second = (
                weight + sums[lane],
                first + sums[FOLD + lane],
                second + sums[2 * FOLD + lane],
            )
        mean = first / weight
        spread = np.sqrt(max(second / weight - mean * mean, np.float32(0)))
        saved[site, column] = min(int(np.log(np.float32(total) / weight) * SAVED_LOG_UNIT + 0.5), 255)
        saved[site, COLUMNS + column] = int(mean * SAVED_ROW_UNIT + 0.5)
        saved[site, 2 * COLUMNS + column] = int(spread * SAVED_SPREAD_UNIT + 0.5)


@leaf
def _predict(
    weights: F32,
    low: np.uint64,
    high: np.uint64,
    mass: F32,
    tails: F32,
    at: tuple[int, int, int],
    stray: float,
) -> tuple[float, float, float]:
    """The predictive's mean level, its mass at a row, and its tail at (side, tail row).

    A cell that is in the posterior is left out by dividing by its likelihood, `mass + stray`.
    `stray` is 0 for a cell that is not.
    """
    row, side, tail_row = at
    own, floor = np.float32(stray > 0), np.float32(stray if stray > 0 else 1)
    total = level = here = tail = np.float32(0)
    for point in range(low, high):
        weight = weights[point] / (own * mass[row, point] + floor)
        total += weight
        level += weight * MU[point]
        here += weight * mass[row, point]
        tail += weight * tails[side, tail_row, point]
    return float(level / total), float(here / total), float(tail / total)


@inner
def _by_level(sites: Sites) -> I64:
    """The sites in order of their rough level. Those that follow each other then need the same parts of
    the tables, which stay in the processor's cache."""
    levels, places = np.empty(len(sites.key), np.int64), np.zeros(LEVELS + 2, np.int64)
    for site in range(len(levels)):
        methylated, reads = 0, 1
        for cell in range(sites.start[site], sites.start[site + 1]):
            methylated, reads = methylated + sites.methylated[cell], reads + sites.depth[cell]
        levels[site] = LEVELS * methylated // reads
        places[levels[site] + 1] += 1
    for level in range(LEVELS):
        places[level + 1] += places[level]
    order = np.empty(len(levels), np.int64)
    for site in range(len(levels)):
        order[places[levels[site]]] = site
        places[levels[site]] += 1
    return order


@kernel
def score_sites(
    sites: Sites,
    reference: Bools,
    tables: Tables,
    log_prior: I32,
    limits: tuple[int, int],
    fits: Fits,
    out: Scores,
) -> None:
    """Fit each site to its `reference` cells, and score its cells; `limits` is (min_samples, min_depth).

    With an empty `log_prior`, the fits are given, and `reference` says which cells they hold.
    """
    min_samples, min_depth = limits
    rungs, first_row, _, mass, tails, shifted = tables
    total, weights = np.zeros(POINTS, np.int32), np.zeros(POINTS, np.float32)
    sums = np.zeros(3 * FOLD, np.float32)
    for site in _by_level(sites):
        if len(log_prior):
            for point in range(POINTS):
                total[point] = log_prior[point]
            fits.samples[site] = _add_cells(sites, site, reference, tables, total)
        elif fits.samples[site] >= min_samples:
            _restore(fits.saved, site, total)
        if fits.samples[site] < min_samples:
            for cell in range(sites.start[site], sites.start[site + 1]):
                out.p[cell] = out.expected[cell] = out.evidence[cell, 0] = math.nan
            continue
        best = _largest(total)
        core_low, core_high = _band(total, best - CORE)
        low, high = _band(total, best - BAND)
        _weigh(total, best, low, high, weights)
        weight, mu, sigma, spread = _moments(weights, low, high)
        if len(log_prior):
            fits.mu[site], fits.sigma[site] = mu, sigma
            _save(weights, low, high, weight, sums, fits.saved, site)
        for cell in range(sites.start[site], sites.start[site + 1]):
            count, rung = _place(sites.methylated[cell], sites.depth[cell], rungs)
            row, side = first_row[rung] + count, int(count > mu * rung)
            stray = reference[cell] * STRAY / (1 - STRAY) / (rung + 1)
            at = row, side, row
            expected, here, tail = _predict(weights, core_low, core_high, mass, tails, at, stray)
            p = 2 * min(tail, 1 - tail + here, 0.5)
            if tail < ORDINARY:
                expected, here, tail = _predict(weights, low, high, mass, tails, at, stray)
                # Near 0% and 100% the other tail cannot be as small, and then adds nothing (Blaker).
                at = row, 1 - side, first_row[rung] + rung * (1 - side)
                other_end = _predict(weights, core_low, core_high, mass, tails, at, stray)[2]
                p = tail if other_end > tail else min(2 * tail, 1.0)
            out.p[cell] = p if sites.depth[cell] >= min_depth else math.nan
            log_density = np.log(np.float32((1 - STRAY) * here * (rung + 1) + STRAY))
            level = min(int(expected * LEVELS), LEVELS - 1)
            out.expected[cell], out.spread[cell], out.log_density[cell] = expected, spread, log_density
            for direction in range(2):
                shift = shifted[row, level, direction]
                out.evidence[cell, direction] = shift - log_density if shift < math.inf else NO_ROOM
