"""A sample of sites from all over the genome, and what is learnt from it before the genome is scored."""

from dataclasses import replace
from functools import partial

import numpy as np

from fastmotif.engine.cohort.grid import learn_prior, tables_for
from fastmotif.engine.cohort.scoring import Job, allowed, cells_of, predict, reference_cells
from fastmotif.engine.cohort.store import Window, cut, join_sites, select
from fastmotif.engine.cohort.strata import Stratum
from fastmotif.engine.workers import Workers
from fastmotif.kernels.compile import F64, I32
from fastmotif.kernels.counts import FEWEST_ROW_BYTES, Sites
from fastmotif.kernels.regions import DISTANCES

MOST_SITES, FEWEST_SITES = 12_000, 2_000  # enough for a prior of a few hundred smooth weights
MOST_CELLS = 400_000  # many samples say more about each site, so fewer sites will do
PLACES = 48
NEIGHBOURS = 8  # sites are taken in runs this long, to see how neighbours move together

MOST_RESIDUAL = 3.0  # so that real outliers do not pass for correlation
# What is assumed of neighbours before any data, and how many pairs of cells that is worth.
USUAL_CARRY_OVER = np.array([0.6, 0.55, 0.5, 0.4, 0.25, 0.1, 0.05])
USUAL_PAIRS = 30.0
CARRY_OVER_RANGE, SHARED_READS_RANGE = (0.02, 0.8), (0.0, 0.8)


def draw_pilot(job: Job, ranges: list[Window], workers: Workers, share: float = 1.0) -> Sites:
    """Evenly spread runs of sites from the tiles in `ranges`."""
    samples, sizes = len(job.strata[0].members), job.store.tile_bytes
    wanted = int(share * min(max(MOST_CELLS // samples, FEWEST_SITES), MOST_SITES))
    enough_bytes = 2 * wanted // PLACES * samples * FEWEST_ROW_BYTES
    places = [
        Window(whole.first + part.first, whole.first + part.end)
        for whole in ranges
        for part in cut(sizes[whole.first : whole.end], enough_bytes)
    ]
    places = [
        places[index] for index in np.linspace(0, len(places) - 1, min(PLACES, len(places))).astype(int)
    ]
    draw = partial(_thinned, job, wanted // max(len(places), 1))
    return join_sites(list(workers.map(draw, places or [Window(0, 0)])))


def _thinned(job: Job, wanted: int, window: Window) -> Sites:
    sites = allowed(job, job.store.sites(window))
    # Sites that few samples cover teach nothing, and in sparse data they are most.
    sites = select(
        sites, np.diff(sites.start) >= (1 if job.model else min(own.min_samples for own in job.strata))
    )
    run = np.arange(len(sites.key)) // NEIGHBOURS
    share = min(1.0, wanted / max(len(run), 1))
    return select(sites, np.floor(run * share) > np.floor((run - 1) * share))


def with_priors(job: Job, autosomes: Sites, x: Sites, workers: Workers) -> Job:
    tasks = [
        (stratum, cells_of(x if stratum.sex else autosomes, stratum.reference)) for stratum in job.strata
    ]
    priors = workers.map(partial(_prior, job), tasks)
    strata = [replace(stratum, log_prior=prior) for stratum, prior in zip(job.strata, priors, strict=True)]
    return replace(job, strata=strata)


def _prior(job: Job, task: tuple[Stratum, Sites]) -> I32:
    stratum, sites = task
    tables = tables_for(job.deepest, job.settings.min_shift)
    return learn_prior(sites, reference_cells(job, stratum, sites), tables)


def correlations(job: Job, task: tuple[Sites, Sites]) -> tuple[F64, F64]:
    """By class of distance, how far neighbours share their true deviations, and their sampling errors.

    The product of two neighbours' residuals is regressed on the shares of their variance that are of
    either kind. The two can be told apart because those shares vary with depth and from site to site.
    """
    autosomes, x = task
    classes = len(DISTANCES) + 1
    normal = np.tile(USUAL_PAIRS * np.eye(2), (classes, 1, 1))
    moments = USUAL_PAIRS * np.c_[USUAL_CARRY_OVER, np.zeros(classes)]
    for stratum in job.strata:
        sites = cells_of(x if stratum.sex else autosomes, stratum.reference)
        _, scores = predict(job, stratum, sites)
        known = np.flatnonzero(~np.isnan(scores.expected))
        known = known[np.argsort(sites.sample[known], kind="stable")]
        mean, spread, depth = scores.expected[known], scores.spread[known], sites.depth[known]
        true, sampling = spread / (1 + spread), 1 / (depth * (1 + spread))
        residual = (sites.methylated[known] / depth - mean) / np.sqrt(mean * (1 - mean) * (true + sampling))
        residual = np.clip(residual, -MOST_RESIDUAL, MOST_RESIDUAL)
        residual /= np.sqrt((residual @ residual + USUAL_PAIRS) / (len(residual) + USUAL_PAIRS))
        distance = np.diff(np.repeat(sites.key, np.diff(sites.start))[known])
        kind = np.where(
            (distance > 0) & (distance <= job.settings.max_gap), np.searchsorted(DISTANCES, distance), classes
        )
        shares = [
            np.sqrt(part[1:] * part[:-1]) for part in (true / (true + sampling), sampling / (true + sampling))
        ]
        for row, share in enumerate(shares):
            moments[:, row] += np.bincount(kind, share * residual[1:] * residual[:-1], classes + 1)[:-1]
            for column, other in enumerate(shares):
                normal[:, row, column] += np.bincount(kind, share * other, classes + 1)[:-1]
    shared_reads = np.clip(np.linalg.solve(normal, moments[..., None])[:, 1, 0], *SHARED_READS_RANGE)
    carry_over = (moments[:, 0] - normal[:, 0, 1] * shared_reads) / normal[:, 0, 0]
    return np.clip(carry_over, *CARRY_OVER_RANGE).round(3), shared_reads.round(3)
