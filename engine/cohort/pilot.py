"""A sample of sites from all over the genome, and what is learnt from it before the genome is scored."""

from dataclasses import replace
from functools import partial

import numpy as np

from fastmotif.engine.cohort.grid import learn_prior, tables_for
from fastmotif.engine.cohort.neighbours import NeighbourFit, Neighbours
from fastmotif.engine.cohort.scoring import Job, allowed, cells_of, predict, reference_cells
from fastmotif.engine.cohort.store import Window, cut, join_sites, select
from fastmotif.engine.cohort.strata import Stratum
from fastmotif.engine.workers import Workers
from fastmotif.kernels.compile import I32
from fastmotif.kernels.counts import FEWEST_ROW_BYTES, Sites

MOST_SITES, FEWEST_SITES = 12_000, 2_000  # enough for a prior of a few hundred smooth weights
MOST_CELLS = 400_000  # many samples say more about each site, so fewer sites will do
PLACES = 48
RUNS, SHORTEST_RUN = 750, 4  # sites are taken in runs, to see how neighbours move together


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
    draw = partial(_thinned, job, wanted // max(len(places), 1), max(wanted // RUNS, SHORTEST_RUN))
    return join_sites(list(workers.map(draw, places or [Window(0, 0)])))


def _thinned(job: Job, wanted: int, run_length: int, window: Window) -> Sites:
    sites = allowed(job, job.store.sites(window))
    # Sites that few samples cover teach nothing, and in sparse data they are most.
    sites = select(
        sites, np.diff(sites.start) >= (1 if job.model else min(own.min_samples for own in job.strata))
    )
    run = np.arange(len(sites.key)) // run_length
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


def learn_neighbours(job: Job, autosomes: Sites, x: Sites) -> Neighbours:
    fit = NeighbourFit()
    for stratum in job.strata:
        sites = cells_of(x if stratum.sex else autosomes, stratum.reference)
        fit.add(sites, predict(job, stratum, sites)[1])
    return fit.solve()
