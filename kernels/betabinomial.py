"""The beta-binomial distribution, with mean `mu` and dispersion `sigma`; sigma = 0 is the binomial.

P(X = x) = C(n, x) rise(mu, x) rise(1 - mu, n - x) / rise(1, n),   rise(a, k) = prod_{j<k} (a + j sigma)
"""

import math

import numpy as np

from fastmotif.kernels.compile import F64, I64, inner, kernel
from fastmotif.kernels.counts import Sites

STIRLING_FROM = 30.0  # three terms of Stirling's series are then right to 1e-13
NEGLIGIBLE = 1e-16
SHALLOW = 128  # up to this depth, products of probabilities are quicker than logarithms
SAFE_COMPLEMENT = 1e-6  # 1 - P keeps nine digits down to here
SHORTEST_STRIDE = 512  # fewer terms are added sooner one by one than by a rule

# A sum of smooth terms over start <= j < end is their integral from start - 1/2 to end - 1/2, less 1/24 of
# the change in their slope (Euler-Maclaurin). Gauss's rule gives the integral, and differences the slopes.
_GAUSS_NODES, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(8)
RULE_SHARE = np.concatenate([(_GAUSS_NODES + 1) / 2, [0, 0, 1, 1]])
RULE_OFFSET = np.concatenate([np.full(8, -0.5), [-1, 0, -1, 0]])
RULE_WEIGHT = np.concatenate([_GAUSS_WEIGHTS / 2, np.zeros(4)])
RULE_CORRECTION = np.concatenate([np.zeros(8), np.array([-1, 1, 1, -1]) / 24])
RULE_NODES = len(RULE_SHARE)


@inner
def rule_node(start: float, end: float, node: int) -> tuple[float, float]:
    """A place and its weight. The `RULE_NODES` of them stand for all whole numbers in [start, end)."""
    width = end - start
    place = start + width * RULE_SHARE[node] + RULE_OFFSET[node]
    return place, width * RULE_WEIGHT[node] + RULE_CORRECTION[node]


@inner
def _stirling_rest(value: float) -> float:
    square = value * value
    return (1 / 12 - (1 / 360 - 1 / 1260 / square) / square) / value


@inner
def _log_rise(base: float, sigma: float, count: float) -> float:
    if count == 0:
        return 0.0
    if base == 0 or sigma * count * count <= NEGLIGIBLE * base:
        return count * math.log(base)
    shape = base / sigma
    if shape < STIRLING_FROM:
        return count * math.log(sigma) + math.lgamma(shape + count) - math.lgamma(shape)
    # Two huge lgammas would cancel, so their difference is written out.
    growth = (shape + count - 0.5) * math.log1p(count / shape) - count
    return count * math.log(base) + growth + _stirling_rest(shape + count) - _stirling_rest(shape)


@inner
def _log_mass(count: float, depth: float, mu: float, rest: float, sigma: float) -> float:
    """log P(X = count). `rest` is 1 - mu, given apart so that swapping the two loses no digits."""
    ways = math.lgamma(depth + 1) - math.lgamma(count + 1) - math.lgamma(depth - count + 1)
    rises = _log_rise(mu, sigma, count) + _log_rise(rest, sigma, depth - count)
    return ways + rises - _log_rise(1.0, sigma, depth)


@inner
def _step_down(count: float, depth: float, mu: float, rest: float, sigma: float) -> float:
    """P(X = count - 1) / P(X = count)."""
    return count * (rest + (depth - count) * sigma) / ((depth - count + 1) * (mu + (count - 1) * sigma))


@inner
def _stride(count: float, depth: float, mu: float, rest: float, sigma: float) -> float:
    """How many terms below `count` are smooth enough for one rule: far from both ends, and not steep."""
    width = min(count / 2, depth - count) // 1
    while width >= SHORTEST_STRIDE:
        near = abs(math.log(_step_down(count, depth, mu, rest, sigma)))
        far = abs(math.log(_step_down(count - width, depth, mu, rest, sigma)))
        if max(near, far) * width < 5:
            return width
        width //= 2
    return 0.0


@inner
def _mass_below(count: float, depth: float, mu: float, rest: float, sigma: float, log_mass: float) -> float:
    """P(X < count) / P(X = count), for a count that is not above the mean."""
    total, term, until_stride = 0.0, 1.0, 0
    falling = mu >= sigma  # otherwise the terms rise again towards 0
    while count > 0 and not (falling and term * count < NEGLIGIBLE * total):
        width = _stride(count, depth, mu, rest, sigma) if until_stride == 0 else 0.0
        if width:
            for node in range(RULE_NODES):
                place, weight = rule_node(count - width, count, node)
                total += weight * math.exp(_log_mass(place, depth, mu, rest, sigma) - log_mass)
            count -= width
            term = math.exp(_log_mass(count, depth, mu, rest, sigma) - log_mass)
        else:
            term *= _step_down(count, depth, mu, rest, sigma)
            total += term
            count -= 1
            until_stride = (until_stride - 1) % SHORTEST_STRIDE
    return total


@inner
def tails(methylated: float, depth: float, mu: float, sigma: float) -> tuple[float, float, float]:
    """P(X <= methylated), P(X = methylated) and P(X >= methylated), each to its own relative accuracy."""
    above = methylated > depth * mu
    count, share, rest = (depth - methylated, 1 - mu, mu) if above else (methylated, mu, 1 - mu)
    log_mass = _log_mass(count, depth, share, rest, sigma)
    mass = math.exp(log_mass)
    beyond = 0.0
    if rest > 0 and log_mass > -math.inf:
        beyond = math.exp(log_mass + math.log(_mass_below(count, depth, share, rest, sigma, log_mass)))
    outer, other = min(mass + beyond, 1.0), max(1 - beyond, mass)
    return (other, mass, outer) if above else (outer, mass, other)


@kernel
def all_tails(methylated: F64, depth: F64, mu: F64, sigma: F64, out: F64) -> None:
    """`tails` of each element, into the three rows of `out`."""
    for at in range(len(mu)):
        out[0, at], out[1, at], out[2, at] = tails(methylated[at], depth[at], mu[at], sigma[at])


@kernel
def two_sided_p(sites: Sites, mu: F64, sigma: F64, min_depth: int, p: F64) -> None:
    """BOREALIS's p-value of each cell: twice the smaller tail. NaN without a model or `min_depth` reads."""
    none_of = np.ones(SHALLOW + 1)  # P(no read is of the rarer kind), by depth
    for site in range(len(mu)):
        flipped, spread, known = mu[site] > 0.5, sigma[site], 0
        rare, common = (1 - mu[site], mu[site]) if flipped else (mu[site], 1 - mu[site])
        for cell in range(sites.start[site], sites.start[site + 1]):
            methylated, depth = sites.methylated[cell], sites.depth[cell]
            if depth < min_depth or math.isnan(rare):
                p[cell] = math.nan
                continue
            lower = upper = 0.0
            if depth <= SHALLOW:
                while known < depth:
                    none_of[known + 1] = none_of[known] * ((common + known * spread) / (1 + known * spread))
                    known += 1
                term, below = none_of[depth], 0.0
                for count in range(depth - methylated if flipped else methylated):
                    below += term
                    growth = (depth - count) * (rare + count * spread)
                    term *= growth / ((count + 1) * (common + (depth - count - 1) * spread))
                lower, upper = below + term, 1 - below
            if upper < SAFE_COMPLEMENT:
                lower, _, upper = tails(float(methylated), float(depth), mu[site], spread)
            p[cell] = min(1.0, 2 * min(lower, upper))


P_BIN_SHIFT = 47  # the exponent and five more bits of a double: 32 bins to each halving of p
P_BINS = 10 * 32 + 1
FIRST_P_BIN = (int(np.float64(2.0**-10).view(np.int64)) >> P_BIN_SHIFT) - 1
P_EDGES = ((np.arange(P_BINS) + FIRST_P_BIN + 1) << P_BIN_SHIFT).view(np.float64)


@kernel
def tally_p(sites: Sites, p_bits: I64, histogram: I64) -> None:
    """Count each sample's p-values, given as their bits, in the bins that end at `P_EDGES`."""
    for cell in range(len(p_bits)):
        place = max(((p_bits[cell] - 1) >> P_BIN_SHIFT) - FIRST_P_BIN, 0)
        if place < P_BINS:  # NaN lies beyond
            histogram[sites.sample[cell], place] += 1
