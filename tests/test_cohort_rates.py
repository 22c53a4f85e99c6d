"""False discovery rates, on scores whose truth is known."""

import numpy as np
import pytest
from scipy.stats import false_discovery_control

from fastmotif.engine.cohort.rates import LOW_SCORE, discovery_rates, learn_chance, region_rates

CELLS = 500_000


def test_rates_are_those_of_benjamini_and_hochberg():
    p = np.random.default_rng(1).beta(0.3, 1, 500)
    np.testing.assert_allclose(discovery_rates(p * len(p)), false_discovery_control(p))


@pytest.mark.parametrize(("chance_runs", "typical_event"), [(40, 12), (40, 25), (400, 15), (4000, 20)])
def test_weak_events_do_not_pass_for_chance(chance_runs, typical_event):
    """In a small cohort, real events score little above chance, and may outnumber it."""
    false_shares = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        chance = LOW_SCORE + rng.exponential(1 / 0.8, chance_runs)
        scores = np.append(chance, rng.gamma(6, typical_event / 6, 180))
        called = region_rates(scores, CELLS, learn_chance(scores, CELLS)) <= 0.05
        assert called[scores > np.log(chance_runs) / 0.8 + LOW_SCORE + 1].all()
        false_shares.append(called[:chance_runs].sum() / called.sum())
    assert 0.01 < np.mean(false_shares) < 0.06


@pytest.mark.parametrize("decay", [0.5, 0.7, 0.95])
def test_chance_alone_is_learnt_and_seldom_called(decay):
    called = 0
    for seed in range(20):
        scores = LOW_SCORE + np.random.default_rng(seed).exponential(1 / decay, 3000)
        chance = learn_chance(scores, CELLS)
        assert chance.decay == pytest.approx(decay, abs=0.25)
        called += (region_rates(scores, CELLS, chance) <= 0.05).any()
    assert called <= 3
