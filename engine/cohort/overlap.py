"""Refuse a sample whose sites are not the cohort's: another genome build, or a shift by one base."""

from collections.abc import Sequence
from functools import partial
from math import sqrt

import numpy as np

from fastmotif.engine.cohort.ingest import Stored
from fastmotif.engine.cohort.model import SavedModel
from fastmotif.engine.cohort.samples import Sample
from fastmotif.engine.cohort.store import Store
from fastmotif.engine.errors import DataError
from fastmotif.engine.workers import Workers
from fastmotif.kernels.compile import I64
from fastmotif.kernels.counts import FEWEST_ROW_BYTES

COMPARED_SITES, FEWEST_TILES = 4000, 8
FEWEST_SITES = 20  # fewer can miss each other by chance
CHANCE = slice(5, 21)  # sites this many bases apart meet as often as those of unrelated genomes would
CPG_SPACING = 8  # chance meetings are rarer than one in this many, even in islands


def check_overlap(
    store: Store, samples: Sequence[Sample], stored: Sequence[Stored], workers: Workers
) -> None:
    """Compare each sample with the largest of its group."""
    for group in dict.fromkeys(sample.group for sample in samples):
        members = [number for number, sample in enumerate(samples) if sample.group == group]
        suspects = members
        for _ in range(2):  # if most differ from the largest, the fault is its own
            pivot = max(suspects, key=lambda number: stored[number].sites)
            tasks = [(number, stored[number].strands, stored[pivot].strands) for number in members]
            faults = dict(
                zip(members, workers.map(partial(_against_sample, store, pivot), tasks), strict=True)
            )
            suspects = [number for number in members if faults[number]]
            if 2 * len(suspects) <= len(members):
                break
        if suspects:
            raise DataError(
                samples[suspects[0]].source, faults[suspects[0]].replace("{}", str(samples[pivot].source))
            )


def check_against_model(
    store: Store, samples: Sequence[Sample], stored: Sequence[Stored], model: SavedModel, workers: Workers
) -> None:
    tasks = [(number, own.strands) for number, own in enumerate(stored)]
    for sample, fault in zip(samples, workers.map(partial(_against_model, store, model), tasks), strict=True):
        if fault:
            raise DataError(sample.source, fault.replace("{}", "the model"))


def _against_sample(store: Store, pivot: int, task: tuple[int, str, str]) -> str:
    sample, strands, pivot_strands = task
    sizes = np.array([store.sizes(sample), store.sizes(pivot)])
    tiles = _some_tiles(sizes.min(axis=0), sizes.max(axis=0))
    own, theirs = (store.rows(number, tiles).key for number in (sample, pivot))
    return _fault(own, theirs, (strands == "unlabelled") - (pivot_strands == "unlabelled"))


def _against_model(store: Store, model: SavedModel, task: tuple[int, str]) -> str:
    sample, strands = task
    sizes = store.sizes(sample) * np.isin(store.tiles, model.tiles)
    tiles = _some_tiles(sizes, sizes)
    return _fault(
        store.rows(sample, tiles).key, model.keys_in(store.tiles[tiles]), int(strands == "unlabelled")
    )


def _some_tiles(useful: I64, cost: I64) -> I64:
    """Tiles from all over the genome, with about `COMPARED_SITES` in all, for a bounded cost."""
    tiles = np.flatnonzero(useful)
    wanted = COMPARED_SITES * FEWEST_ROW_BYTES
    step = max(useful.sum() // wanted, cost[tiles].sum() // (50 * wanted))
    return tiles[:: max(1, min(step, len(tiles) // FEWEST_TILES))]


def _fault(own: I64, theirs: I64, extra_cytosine: int) -> str:
    """What is wrong with `own`, if anything; "{}" stands for the other's name.

    `extra_cytosine` is 1 if only `own` can have rows at a CpG's G, and -1 if only `theirs` can.
    """
    fewer = min(len(own), len(theirs))
    if fewer < FEWEST_SITES:
        return ""

    def within(low: int, high: int) -> int:
        return int((np.searchsorted(theirs, own + high) - np.searchsorted(theirs, own + low)).sum())

    same = within(0, 1)
    if same > 0.9 * fewer and not extra_cytosine:
        return ""
    beside = {1: within(1, 2), -1: within(-1, 0)}
    chance = within(CHANCE.start, CHANCE.stop) / (CHANCE.stop - CHANCE.start)
    for side, meetings in beside.items():
        usual = beside[-side] if side == extra_cytosine else same
        if meetings > max(1.5 * usual + 3 * sqrt(usual + 1), 3 * chance):
            return (
                f"its sites lie one base {'before' if side > 0 else 'after'} those of {{}}; check whether it "
                "counts from 0 or 1 (see --format), or give --reference if it covers one strand only"
            )
    if (same <= 3 * chance + 1 and same * CPG_SPACING < fewer) or (same < 1.5 * chance and 2 * same < fewer):
        return (
            f"shares only {same / fewer:.0%} of its sites with {{}}, about what chance gives; "
            "is it on another genome build? Align all samples to one"
        )
    return ""
