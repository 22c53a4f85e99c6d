"""The beta-binomial distribution for NumPy arrays.

`mu` is the mean level, alpha / (alpha + beta). `sigma` is the dispersion, 1 / (alpha + beta), which
BOREALIS calls theta; at 0 the distribution is the binomial. Arguments broadcast against each other.
"""

import numpy as np
from numpy.typing import ArrayLike

from fastmotif.engine.errors import UsageError
from fastmotif.kernels.betabinomial import all_tails
from fastmotif.kernels.betabinomial_fit import fit_sites
from fastmotif.kernels.compile import F64, I32
from fastmotif.kernels.counts import Sites

__all__ = ["fit", "level_band", "lower_tail", "p_value", "pmf", "upper_tail"]

MOST_READS = 2**31 - 3  # counts are 32-bit, and smoothing adds two
BAND_DEPTH = 200  # enough reads to show the spread between samples rather than that of sampling


def pmf(methylated: ArrayLike, depth: ArrayLike, mu: ArrayLike, sigma: ArrayLike) -> F64:
    """P(X = methylated) of `depth` reads. NaN where mu or sigma is."""
    return _tails(methylated, depth, mu, sigma)[1]


def lower_tail(methylated: ArrayLike, depth: ArrayLike, mu: ArrayLike, sigma: ArrayLike) -> F64:
    """P(X <= methylated), with relative accuracy down to 1e-300."""
    return _tails(methylated, depth, mu, sigma)[0]


def upper_tail(methylated: ArrayLike, depth: ArrayLike, mu: ArrayLike, sigma: ArrayLike) -> F64:
    """P(X >= methylated), with relative accuracy down to 1e-300."""
    return _tails(methylated, depth, mu, sigma)[2]


def p_value(methylated: ArrayLike, depth: ArrayLike, mu: ArrayLike, sigma: ArrayLike) -> F64:
    """Twice the smaller tail, at most 1, as in BOREALIS."""
    lower, _, upper = _tails(methylated, depth, mu, sigma)
    p: F64 = np.minimum(1.0, 2 * np.minimum(lower, upper))
    return p


def fit(methylated: ArrayLike, depth: ArrayLike, *, smoothing: bool = False) -> tuple[F64, F64]:
    """The maximum-likelihood mu and sigma of counts whose last axis is the samples.

    A depth of 0 is a missing sample, and a site with no other gets NaN.
    `smoothing` fits (methylated + 1, depth + 2), as BOREALIS does.
    """
    methylated, depth = np.broadcast_arrays(*np.atleast_1d(*_checked_counts(methylated, depth)))
    shape = int(np.prod(depth.shape[:-1])), depth.shape[-1]
    mu, sigma, _ = fit_each(as_sites(methylated.reshape(shape), depth.reshape(shape)), 1, 1, smoothing)
    return mu.reshape(depth.shape[:-1]), sigma.reshape(depth.shape[:-1])


def level_band(mu: ArrayLike, sigma: ArrayLike, mass: float = 0.95) -> tuple[F64, F64]:
    """The levels between which the central `mass` of deeply sequenced samples lie."""
    mu, sigma = (values[..., None] for values in np.broadcast_arrays(mu, sigma))
    below = np.cumsum(pmf(np.arange(BAND_DEPTH + 1), BAND_DEPTH, mu, sigma), axis=-1)
    depth = np.where(np.isnan(below[..., 0]), np.nan, BAND_DEPTH)
    return (below < (1 - mass) / 2).sum(axis=-1) / depth, (below < (1 + mass) / 2).sum(axis=-1) / depth


def as_sites(methylated: ArrayLike, depth: ArrayLike) -> Sites:
    """Tables with a row per site and a column per sample, in the form that kernels take."""
    depth = np.asarray(depth)
    covered = depth > 0
    start = np.concatenate([[0], np.cumsum(covered.sum(axis=1))])
    cells = np.nonzero(covered)[1], np.asarray(methylated)[covered], depth[covered]
    return Sites(np.arange(len(depth)), start, *(column.astype(np.int32) for column in cells))


def fit_each(sites: Sites, min_depth: int, min_samples: int, smoothing: bool) -> tuple[F64, F64, I32]:
    """mu, sigma and the number of samples fitted, for each site."""
    out, used = np.empty((2, len(sites.key))), np.empty(len(sites.key), np.int32)
    fit_sites(sites, min_depth, min_samples, int(smoothing), out, used)
    return out[0], out[1], used


def _checked_counts(methylated: ArrayLike, depth: ArrayLike) -> tuple[F64, F64]:
    methylated, depth = np.asarray(methylated, np.float64), np.asarray(depth, np.float64)
    in_range = (methylated >= 0) & (methylated <= depth) & (depth <= MOST_READS)
    if not np.all(in_range & (np.rint(methylated) == methylated) & (np.rint(depth) == depth)):
        raise UsageError(f"counts must be whole numbers, with 0 <= methylated <= depth <= {MOST_READS:,}")
    return methylated, depth


def _tails(methylated: ArrayLike, depth: ArrayLike, mu: ArrayLike, sigma: ArrayLike) -> tuple[F64, F64, F64]:
    mu, sigma = np.asarray(mu, np.float64), np.asarray(sigma, np.float64)
    if np.any((mu < 0) | (mu > 1)) or np.any((sigma < 0) | np.isinf(sigma)):
        raise UsageError("mu must lie from 0 to 1, and sigma must be finite and not negative")
    columns = np.broadcast_arrays(*_checked_counts(methylated, depth), mu, sigma)
    known = ~np.isnan(columns[2] + columns[3])
    found = np.empty((3, np.count_nonzero(known)))
    all_tails(columns[0][known], columns[1][known], columns[2][known], columns[3][known], found)
    out = np.full((3, *known.shape), np.nan)
    out[:, known] = found
    return out[0], out[1], out[2]
