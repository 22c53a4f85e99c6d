"""The accuracy figures of docs/cohort-methods.md, on the project's own simulator."""

from collections import Counter

import numpy as np
import pytest

from fastmotif.engine.cohort import find_outliers
from fastmotif.engine.formats.results import open_result
from fastmotif.engine.simulate.cohort import simulate_cohort
from inputs import cached

SEEDS = (11, 12)
SITES, EVENTS = 100_000, 150


def simulated(samples, depth, events, seed):
    def make(folder):
        simulate_cohort(
            out=folder / "sim", samples=samples, sites=SITES, depth=depth, events=events, seed=seed
        )

    return cached(f"cohort accuracy {samples} {depth} {events} {seed}", make) / "sim"


def ranges(table, start, end):
    """Each row's sample and chromosome as one text, and its bounds."""
    owner = np.char.add(*(np.array(table[name].to_pylist(), str) for name in ("sample", "chrom")))
    return owner, np.array(table[start]), np.array(table[end])


def touching(found, events):
    """[finding, event]"""
    owner, start, end = (column[:, None] for column in found)
    return (owner == events[0]) & (start <= events[2]) & (end >= events[1])


@pytest.mark.parametrize(("samples", "depth"), [(5, 30), (8, 30), (20, 30), (20, 10)])
def test_accuracy(record, tmp_path, samples, depth):
    totals = {method: Counter() for method in ("predictive", "borealis")}
    for seed in SEEDS:
        folder = simulated(samples, depth, EVENTS, seed)
        truth = open_result(folder).table("truth")
        events = ranges(truth, "start", "end")
        for method, total in totals.items():
            result = find_outliers(folder / "samples", out=tmp_path / "out", method=method)
            sites, regions = result.table("outliers"), result.table("regions")
            planted = touching(ranges(sites, "pos", "pos"), events).any(axis=1)
            calls = (regions, "start", "end") if method == "predictive" else (sites, "pos", "pos")
            hits = touching(ranges(*calls), events)[np.array(calls[0]["q"]) <= 0.05]
            total.update(
                events=len(truth), found=hits.any(axis=0).sum(), calls=len(hits), true=hits.any(axis=1).sum()
            )
            total.update(
                cells=np.sum(truth["cpgs"]),
                sites=planted.sum(),
                tests=np.sum(result.table("samples")["tested"]),
            )
            total.update(
                {alpha: np.sum(~planted & (np.array(sites["p"]) <= alpha)) for alpha in (1e-3, 1e-5)}
            )
    for method, total in totals.items():
        figures = {
            "method": method,
            "events found": f"{total['found'] / total['events']:.0%}",
            "calls false": f"{total['calls'] - total['true']} of {total['calls']}",
            "planted CpGs at p <= 0.001": f"{total['sites'] / total['cells']:.0%}",
            **{f"false / nominal at {a:g}": f"{total[a] / total['tests'] / a:.2f}" for a in (1e-3, 1e-5)},
        }
        record("Cohort accuracy", **figures)


def test_nothing_planted(record, tmp_path):
    called = 0
    for seed in SEEDS:
        result = find_outliers(simulated(20, 30, 0, seed) / "samples", out=tmp_path / "out")
        called += np.count_nonzero(result.table("samples")["regions"])
    record(
        "Cohort accuracy with nothing planted", **{"samples with a region": f"{called} of {20 * len(SEEDS)}"}
    )
