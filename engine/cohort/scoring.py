"""The task that does the work: fit and score one window, and return the little that is kept of it."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastmotif.engine.cohort.arrays import Records, among, joined, map_numbers
from fastmotif.engine.cohort.distribution import fit_each
from fastmotif.engine.cohort.grid import tables_for
from fastmotif.engine.cohort.model import ModelRows, SavedModel
from fastmotif.engine.cohort.runs import CHAIN_CELL, RUN, RunFinder
from fastmotif.engine.cohort.settings import CohortSettings
from fastmotif.engine.cohort.shelf import Bundle
from fastmotif.engine.cohort.store import CELL, Store, Window, cell_records, select, site_of
from fastmotif.engine.cohort.strata import Kind, Stratum
from fastmotif.engine.cohort.targets import TargetSums, sum_targets
from fastmotif.kernels.betabinomial import P_BINS, P_EDGES, tally_p, two_sided_p
from fastmotif.kernels.compile import F64, I64, Bools
from fastmotif.kernels.counts import Sites
from fastmotif.kernels.predictive import SAVED_BYTES, Fits, Scores, score_sites

TEST = np.dtype([*CELL, ("p", "f8"), ("mu", "f8"), ("sigma", "f8")])


@dataclass(frozen=True)
class Job:
    """What every window's task needs. It is small, as it may cross the network with each."""

    store: Store
    settings: CohortSettings
    strata: list[Stratum]
    deepest: int
    model: SavedModel | None = None
    excluded: Path | None = None  # see `intervals.merged_bounds`
    targets: Path | None = None  # the first and last key of each
    finder: RunFinder | None = None  # for the predictive method

    @property
    def kept_p(self) -> float:
        """Smaller p-values are kept one by one; the rest are only counted."""
        return 1.0 if self.settings.borealis_tables else max(self.settings.max_p, float(P_EDGES[0]))


class Findings(NamedTuple):
    model: ModelRows
    tests: Bundle
    runs: Records
    ends: Bundle  # of chains that may go on in another window
    targets: list[TargetSums]
    histogram: I64  # [sample, bin of p]
    scored: I64  # by sample: the cells that could be part of a region
    unshared: I64  # by sample: the cells at sites that no other sample, or no model, has
    sites: int  # that have a model
    skipped: dict[str, int]


def allowed(job: Job, sites: Sites) -> Sites:
    if job.excluded is None:
        return sites
    bounds = map_numbers(job.excluded)
    return select(sites, np.searchsorted(bounds, sites.key, side="right") % 2 == 0)


def cells_of(sites: Sites, samples: Bools) -> Sites:
    return sites if samples.all() else select(sites, cells=samples[sites.sample])


def reference_cells(job: Job, stratum: Stratum, sites: Sites) -> Bools:
    deep = sites.depth >= job.settings.fit_depth
    return deep if stratum.reference[stratum.members].all() else deep & stratum.reference[sites.sample]


def saved_fits(model: SavedModel, stratum: Stratum, keys: I64) -> Fits:
    """The model's rows for these sites. `samples` is -1 where it has none."""
    rows = model.rows_at(keys, stratum.number)
    found = np.searchsorted(keys, rows["key"])
    fits = _no_fits(len(keys))
    for name, column in fits._asdict().items():
        column[found] = rows[name]
    return fits


def _no_fits(sites: int) -> Fits:
    unknown = np.full((2, sites), np.nan)
    return Fits(
        np.full(sites, -1, np.int32), unknown[0], unknown[1], np.zeros((sites, SAVED_BYTES), np.uint8)
    )


def predict(job: Job, stratum: Stratum, sites: Sites) -> tuple[Fits, Scores]:
    """The predictive method, on the cells of one stratum."""
    fits = saved_fits(job.model, stratum, sites.key) if job.model else _no_fits(len(sites.key))
    cells = len(sites.sample)
    expected, spread, log_density = np.empty((3, cells), np.float32)
    scores = Scores(np.empty(cells), expected, spread, log_density, np.empty((cells, 2), np.float32))
    tables = tables_for(job.deepest, job.settings.min_shift)
    limits = stratum.min_samples, job.settings.min_depth
    score_sites(sites, reference_cells(job, stratum, sites), tables, stratum.log_prior, limits, fits, scores)
    return fits, scores


def borealis(job: Job, stratum: Stratum, sites: Sites) -> tuple[Fits, F64]:
    """The published method, on the cells of one stratum."""
    settings = job.settings
    if job.model:
        fits = saved_fits(job.model, stratum, sites.key)
    else:
        reference = sites._replace(depth=sites.depth * reference_cells(job, stratum, sites))
        mu, sigma, samples = fit_each(reference, settings.fit_depth, stratum.min_samples, settings.smoothing)
        fits = Fits(samples, mu, sigma, np.zeros((len(mu), SAVED_BYTES), np.uint8))
    p = np.empty(len(sites.sample))
    two_sided_p(sites, fits.mu, fits.sigma, settings.min_depth, p)
    return fits, p


def score_window(job: Job, task: tuple[Window, Kind]) -> Findings:
    window, kind = task
    samples = len(job.strata[0].members)
    covered = job.store.sites(window)
    sites = allowed(job, covered)
    histogram, scored = np.zeros((samples, P_BINS), np.int64), np.zeros(samples, np.int64)
    model, targets = [], []
    tests, runs, ends = ([np.empty(0, dtype)] for dtype in (TEST, RUN, CHAIN_CELL))
    for stratum in job.strata:
        if not (stratum.covers(kind) and stratum.members.any()):
            continue
        own = cells_of(sites, stratum.members)
        if job.finder:
            fits, scores = predict(job, stratum, own)
            found = _tests(own, scores.p, fits, job.kept_p, scores)
            inside, at_ends = job.finder.in_window(own, scores, scored)
            runs.append(inside)
            ends.append(at_ends)
            targets += sum_targets(job.targets, own, scores, samples) if job.targets else []
            p = scores.p
        else:
            fits, p = borealis(job, stratum, own)
            found = _tests(own, p, fits, job.kept_p, None)
        tally_p(own, p.view(np.int64), histogram)
        tests.append(found)
        model.append(_model_rows(own.key, fits, stratum.number))
    rows = ModelRows.joined(model)
    skipped = _unmodelled(job, sites, rows.key, kind)
    modelled = len(sites.key) - sum(skipped.values())
    skipped["sites excluded"] = len(covered.key) - len(sites.key)
    unshared = np.bincount(_unshared(job, covered).sample, minlength=samples)
    kept = Bundle.of(joined(tests), samples), joined(runs), Bundle.of(joined(ends), samples)
    return Findings(rows, *kept, targets, histogram, scored, unshared, modelled, skipped)


def _tests(sites: Sites, p: F64, fits: Fits, kept_p: float, scores: Scores | None) -> Records:
    cells = np.flatnonzero(p <= kept_p)
    site = site_of(sites, cells)
    tests = cell_records(TEST, sites, cells, site)
    tests["p"], tests["sigma"] = p[cells], fits.sigma[site]
    tests["mu"] = scores.expected[cells] if scores else fits.mu[site]
    return tests


def _model_rows(keys: I64, fits: Fits, stratum: int) -> ModelRows:
    rows, fitted = ModelRows(keys, np.full(len(keys), stratum, np.int32), *fits), ~np.isnan(fits.mu)
    return rows if fitted.all() else rows.only(fitted)


def _unshared(job: Job, sites: Sites) -> Sites:
    if job.model:
        return select(sites, ~among(sites.key, job.model.keys))
    cells = sites.start[:-1][np.diff(sites.start) == 1]
    return sites._replace(sample=sites.sample[cells])


def _unmodelled(job: Job, sites: Sites, modelled: I64, kind: Kind) -> dict[str, int]:
    """How many sites got no model, by reason."""
    if len(modelled) == len(sites.key) and (modelled == sites.key).all():
        return {}
    cells = np.diff(sites.start)[~among(sites.key, modelled)]
    if job.model:
        return {
            "sites that the model lacks"
            if kind == "autosome"
            else "sites that the model lacks for the sex": len(cells)
        }
    needed = min(stratum.min_samples for stratum in job.strata)
    few = int(np.count_nonzero(cells < needed))
    alike = "" if len(job.strata) == 1 else " comparable"
    deep = "" if job.settings.fit_depth == 1 else f" of {job.settings.fit_depth} reads or more"
    return {
        f"sites covered by fewer than {needed} samples": few,
        f"sites with too few{alike} samples{deep}": len(cells) - few,
    }
