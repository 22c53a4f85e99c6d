"""The distribution against mpmath, and its fit against a general optimiser."""

import mpmath
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import betaln, expit, logit, xlog1py, xlogy

from fastmotif.engine.cohort import distribution
from fastmotif.engine.errors import UsageError
from fastmotif.kernels.betabinomial import two_sided_p

seeded = settings(deadline=None, derandomize=True, database=None, max_examples=80)
levels = st.floats(1e-6, 1 - 1e-6)
sigmas = st.just(0.0) | st.floats(-14, 2).map(lambda power: 10**power)


def counts(deepest):
    return st.integers(1, deepest).flatmap(lambda depth: st.tuples(st.integers(0, depth), st.just(depth)))


def exact_masses(depth, mu, sigma):
    with mpmath.workdps(40):
        mu, sigma = mpmath.mpf(mu), mpmath.mpf(sigma)
        masses = [mpmath.fprod((1 - mu + j * sigma) / (1 + j * sigma) for j in range(depth))]
        for k in range(depth):
            masses.append(
                masses[-1] * (depth - k) / (k + 1) * (mu + k * sigma) / (1 - mu + (depth - k - 1) * sigma)
            )
        return masses


def exact_tails(masses, count):
    return [
        float(value)
        for value in (mpmath.fsum(masses[: count + 1]), masses[count], mpmath.fsum(masses[count:]))
    ]


def tails(*arguments):
    return [
        function(*arguments)
        for function in (distribution.lower_tail, distribution.pmf, distribution.upper_tail)
    ]


@seeded
@given(counts(300), levels, sigmas)
@example((295, 300), 0.1, 0.0)  # 1e-285
@example((0, 40), 0.3, 0.1)
def test_tails_keep_their_relative_accuracy(cell, mu, sigma):
    expected = exact_tails(exact_masses(cell[1], mu, sigma), cell[0])
    assert tails(*cell, mu, sigma) == pytest.approx(expected, rel=1e-7, abs=1e-305)


@pytest.mark.parametrize(("depth", "sigma"), [(100_000, 0.03), (8000, 0.0), (8000, 1e-6), (8000, 2.0)])
def test_tails_at_great_depth(depth, sigma):
    masses = exact_masses(depth, 0.8, sigma)
    for count in (0, int(0.3 * depth), int(0.72 * depth), int(0.81 * depth), depth - 3):
        assert tails(count, depth, 0.8, sigma) == pytest.approx(
            exact_tails(masses, count), rel=1e-7, abs=1e-305
        )


@seeded
@given(counts(200), st.floats(0, 1), sigmas)
def test_the_quick_p_value_is_the_careful_one(cell, mu, sigma):
    p = np.empty(1)
    two_sided_p(distribution.as_sites([[cell[0]]], [[cell[1]]]), np.array([mu]), np.array([sigma]), 1, p)
    assert p[0] == pytest.approx(distribution.p_value(*cell, mu, sigma), rel=1e-7, abs=1e-305)


def test_certain_levels_and_missing_models():
    assert distribution.upper_tail([0, 1], 10, 0, 0.1).tolist() == [1, 0]
    assert distribution.lower_tail([9, 10], 10, 1, 0).tolist() == [0, 1]
    assert np.isnan(distribution.p_value(1, 10, np.nan, 0.1))
    assert distribution.upper_tail(1, 1, 1e-308, 0) == pytest.approx(1e-308, rel=1e-7, abs=0)
    for wrong in ((11, 10, 0.5, 0), (1.5, 10, 0.5, 0), (1, 10, 1.5, 0), (1, 10, 0.5, -1)):
        with pytest.raises(UsageError):
            distribution.pmf(*wrong)


def log_likelihood(methylated, depth, mu, sigma):
    if sigma < 1e-9:
        return np.sum(xlogy(methylated, mu) + xlog1py(depth - methylated, -mu))
    alpha, beta = mu / sigma, (1 - mu) / sigma
    return np.sum(betaln(methylated + alpha, depth - methylated + beta) - betaln(alpha, beta))


@settings(seeded, max_examples=30)
@given(st.sampled_from([12, 200, 100_000]).flatmap(lambda top: st.lists(counts(top), min_size=2, max_size=9)))
@example([(500, 1000), (505, 1000), (0, 8), (8, 8), (0, 9), (9, 9), (0, 7)])  # two maxima
@example([(50_000, 100_000), (50_330, 100_000)])  # just above sigma = 0
def test_no_optimiser_finds_a_better_fit(cells):
    methylated, depth = np.array(cells).T
    mu, sigma = distribution.fit(methylated, depth, smoothing=True)
    methylated, depth = methylated + 1, depth + 2
    best = log_likelihood(methylated, depth, methylated.sum() / depth.sum(), 0)
    for start in (-11, -5, 0):
        best = max(
            best,
            -minimize(
                lambda at: -log_likelihood(methylated, depth, expit(at[0]), np.exp(at[1])),
                [logit(np.mean(methylated / depth)), start],
                bounds=[(-14, 14), (-16, 8)],
            ).fun,
        )
    assert log_likelihood(methylated, depth, mu, sigma) >= best - 1e-5


def test_the_fit_at_its_edges():
    mu, sigma = distribution.fit(
        [[5, 5, 5], [0, 0, 0], [0, 9, 0], [0, 0, 0]], [[10] * 3, [7] * 3, [9] * 3, [0] * 3]
    )
    assert mu[:3] == pytest.approx([0.5, 0, 1 / 3], abs=1e-5)
    assert sigma[:2].tolist() == [0, 0]
    assert sigma[2] > 1e5
    assert np.isnan(mu[3])


def test_the_band_holds_the_mass_asked_for():
    random = np.random.default_rng(1)
    seen = random.binomial(200, random.beta(0.8 / 0.05, 0.2 / 0.05, 50_000)) / 200
    assert distribution.level_band(0.8, 0.05, 0.9) == pytest.approx(
        np.quantile(seen, [0.05, 0.95]), abs=0.006
    )
