"""The maximum-likelihood beta-binomial of each site.

The log-likelihood is a sum over j of log(mu + j sigma), log(1 - mu + j sigma) and -log(1 + j sigma),
weighted by how many samples have more than j methylated, unmethylated and total reads.
That form is exact at sigma = 0. Deep samples' terms are summed by a rule, so depth costs nothing.
"""

import math

import numpy as np

from fastmotif.kernels.betabinomial import RULE_NODES, SHALLOW, rule_node
from fastmotif.kernels.compile import F64, I32, I64, inner, kernel, leaf
from fastmotif.kernels.counts import Sites

MAX_SIGMA = 1e6  # where each sample is all or nothing, the likelihood rises without end
TOLERANCE = 1e-4  # Newton's last step is this small, and leaves an error of about its square
MOST_STEPS = 200
DOUBLINGS = 24  # of SHALLOW, to pass any 32-bit count
# With depths this uneven, deep and shallow samples can each have a maximum of their own.
UNEVEN_DEPTHS = 4
START_SPACING = 6.0


@leaf
def _weigh(counts: I64, samples: int, places: F64, weights: F64, ending: I64) -> int:
    """List the terms for one kind of read, and return their number. `ending` comes and stays zeroed."""
    terms, most = SHALLOW, 0
    for sample in range(samples):
        count = counts[sample]
        most = max(most, count)
        if count <= SHALLOW:
            ending[count] += 1
            continue
        doublings = 0
        while SHALLOW << doublings + 1 <= count:
            doublings += 1
        ending[SHALLOW + 1 + doublings] += 1
        for node in range(RULE_NODES):
            places[terms], weights[terms] = rule_node(float(SHALLOW << doublings), float(count), node)
            terms += 1
    above = samples
    for place in range(min(most, SHALLOW) + 1):
        above -= ending[place]
        ending[place] = 0
        if place < SHALLOW:
            weights[place] = above
    if most <= SHALLOW:
        return most
    for doublings in range(DOUBLINGS):
        above -= ending[SHALLOW + 1 + doublings]
        ending[SHALLOW + 1 + doublings] = 0
        for node in range(RULE_NODES if above else 0):
            start = float(SHALLOW << doublings)
            places[terms], weight = rule_node(start, 2 * start, node)
            weights[terms] = above * weight
            terms += 1
    return terms


@leaf
def _slopes(
    terms: F64, kind: int, count: int, base: float, sigma: float
) -> tuple[float, float, float, float, float]:
    """Of sum w log(base + j sigma): the slopes in base and sigma, then minus the three curvatures."""
    by_base = by_sigma = base_base = base_sigma = sigma_sigma = 0.0
    for term in range(count):
        place = terms[kind, 0, term]
        inverse = 1 / (base + place * sigma)
        slope = terms[kind, 1, term] * inverse
        by_base += slope
        by_sigma += slope * place
        base_base += slope * inverse
        base_sigma += slope * inverse * place
        sigma_sigma += slope * inverse * place * place
    return by_base, by_sigma, base_base, base_sigma, sigma_sigma


@inner
def _log_likelihood(terms: F64, lengths: I64, mu: float, sigma: float) -> float:
    total = 0.0
    for kind, base, sign in ((0, mu, 1.0), (1, 1 - mu, 1.0), (2, 1.0, -1.0)):
        for term in range(lengths[kind]):
            total += sign * terms[kind, 1, term] * math.log(base + terms[kind, 0, term] * sigma)
    return total


@inner
def _climb(terms: F64, lengths: I64, mu: float, sigma: float, noise: float) -> tuple[float, float]:
    """Newton's method within a shrinking bracket. It steps in 1 / (sigma + noise), in which the
    likelihood is nearly concave, with mu following the ridge."""
    low, high = -1.0, math.inf
    for _ in range(MOST_STEPS):
        yes = _slopes(terms, 0, lengths[0], mu, sigma)
        no = _slopes(terms, 1, lengths[1], 1 - mu, sigma)
        both = _slopes(terms, 2, lengths[2], 1.0, sigma)
        mu_curvature, cross = yes[2] + no[2], no[3] - yes[3]
        mu_step = (yes[0] - no[0]) / mu_curvature
        slope = yes[1] + no[1] - both[1] + cross * mu_step
        curvature = both[4] - yes[4] - no[4] + cross * cross / mu_curvature
        variance, room, target = sigma + noise, min(mu, 1 - mu), sigma
        if abs(mu_step) < 0.1 * room:  # further from the ridge, the slope along it is unknown
            if mu_step * mu_step * mu_curvature < 0.1 * abs(slope) * variance:
                low, high = (sigma, high) if slope > 0 else (low, sigma)
            bend = curvature * variance + 2 * slope
            shrink = 1 + slope / bend if bend < 0 else 0.0 if slope > 0 else math.inf
            target = min(max(variance / min(max(shrink, 0.1), 10.0) - noise, 0.0), MAX_SIGMA)
            if target < low or target > high:
                target = math.sqrt((max(low, 0.0) + noise) * (min(high, MAX_SIGMA) + noise)) - noise
        step = mu_step + cross * (target - sigma) / mu_curvature
        done = abs(target - sigma) < TOLERANCE * variance and abs(mu_step) < TOLERANCE * room
        mu, sigma = min(max(mu + step, mu / 2), (1 + mu) / 2), target
        if done:
            break
    return mu, sigma


@kernel
def fit_sites(sites: Sites, min_depth: int, min_samples: int, smoothing: int, out: F64, used: I32) -> None:
    """Fit (x + smoothing, n + 2 smoothing) of the cells with `min_depth` reads, at each site.

    `out` gets a row of mu and one of sigma, NaN with fewer than `min_samples`; `used`, the samples counted.
    """
    widest = 0
    for site in range(len(used)):
        widest = max(widest, sites.start[site + 1] - sites.start[site])
    counts = np.zeros((3, widest), np.int64)
    terms = np.zeros((3, 2, SHALLOW + RULE_NODES * (widest + DOUBLINGS)))
    lengths, ending = np.zeros(3, np.int64), np.zeros(SHALLOW + 1 + DOUBLINGS, np.int64)
    for kind in range(3):
        for place in range(SHALLOW):
            terms[kind, 0, place] = place
    for site in range(len(used)):
        samples = methylated = reads = deepest = 0
        shallowest = 1 << 40
        for cell in range(sites.start[site], sites.start[site + 1]):
            if sites.depth[cell] >= min_depth:
                count, depth = sites.methylated[cell] + smoothing, sites.depth[cell] + 2 * smoothing
                counts[0, samples], counts[1, samples], counts[2, samples] = count, depth - count, depth
                methylated, reads, samples = methylated + count, reads + depth, samples + 1
                shallowest, deepest = min(shallowest, depth), max(deepest, depth)
        used[site] = samples
        if samples < min_samples:
            out[0, site] = out[1, site] = math.nan
            continue
        pooled = mu = methylated / reads
        sigma = excess = pairs = 0.0
        for sample in range(samples if 0 < pooled < 1 else 0):
            residual = counts[0, sample] - pooled * counts[2, sample]
            excess += residual * (residual - 1 + 2 * pooled) - counts[2, sample] * pooled * (1 - pooled)
            pairs += counts[2, sample] * (counts[2, sample] - 1.0)
        # `excess` has the sign of the slope at sigma = 0, and gives the estimate by moments.
        uneven = deepest > UNEVEN_DEPTHS * shallowest
        if pairs > 0 and (excess > 0 or uneven):
            for kind in range(3):
                lengths[kind] = _weigh(counts[kind], samples, terms[kind, 0], terms[kind, 1], ending)
            if excess > 0:
                start = min(excess / (pairs * pooled * (1 - pooled)), 2.0)
                mu, sigma = _climb(terms, lengths, pooled, start, samples / reads)
            start = START_SPACING / shallowest
            while uneven and start > 1 / deepest:
                other_mu, other_sigma = _climb(terms, lengths, mu, start, samples / reads)
                if abs(other_sigma - sigma) > TOLERANCE * (sigma + 1 / deepest) and _log_likelihood(
                    terms, lengths, other_mu, other_sigma
                ) > _log_likelihood(terms, lengths, mu, sigma):
                    mu, sigma = other_mu, other_sigma
                start = min(start, other_sigma) / START_SPACING
        out[0, site], out[1, site] = mu, sigma
