"""Decide how the samples will be compared: their sex, who is in whose reference, and the priors."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fastmotif.engine.cohort import pilot, quality
from fastmotif.engine.cohort.ingest import Stored
from fastmotif.engine.cohort.loading import Cohort, Run
from fastmotif.engine.cohort.model import Recipe
from fastmotif.engine.cohort.neighbours import Neighbours
from fastmotif.engine.cohort.runs import RunFinder
from fastmotif.engine.cohort.scoring import Job, cells_of, saved_fits
from fastmotif.engine.cohort.sex import Signs, any_signs, infer_sex, signs_of
from fastmotif.engine.cohort.store import Window
from fastmotif.engine.cohort.strata import Kind, Stratum, form_strata, members_of
from fastmotif.kernels.compile import F64, Bools
from fastmotif.kernels.counts import TILE_BITS, Sites

X_PILOT_SHARE = 1 / 3  # chrX has a twentieth of the sites, so its priors deserve less time
SHARED_SETTINGS = ("min_shift", "min_cpgs", "max_gap", "min_fit_depth", "keep_strands", "genome_build")


@dataclass
class Comparison:
    job: Job
    recipe: Recipe
    ranges: list[tuple[Window, Kind]]  # the tiles to analyse
    sexes: list[str | None]
    inferred_sexes: list[str | None]
    departure: F64
    flags: list[str]  # why each sample is off everywhere, if it is
    in_model: Bools | None = None  # when scoring

    @property
    def flagged(self) -> Bools:
        return np.array([bool(flag) for flag in self.flags])


def compare(cohort: Cohort, run: Run, job: Job, saved: Recipe | None) -> Comparison:
    """Plan a cohort's analysis or, given the recipe of a `saved` model, the scoring of new samples."""
    settings, groups = run.settings, [sample.group for sample in cohort.samples]
    signs = any_signs([*map(signs_of, cohort.stored), Signs(*saved.sex_signs if saved else ())])
    inferred = [infer_sex(stored, signs) for stored in cohort.stored]
    sexes = [sample.sex or sex for sample, sex in zip(cohort.samples, inferred, strict=True)]
    ranges = _ranges(cohort, run)
    splits = any(kind != "autosome" for _, kind in ranges)
    by_sex = [sex if splits else None for sex in sexes]
    in_model = None
    if saved:
        twins = [
            next((own for own in saved.members if same_counts(stored, own["prints"])), None)
            for stored in cohort.stored
        ]
        in_model = np.array([twin is not None for twin in twins])
        strata = _saved_strata(saved, groups, by_sex, twins)
    else:
        strata = form_strata(groups, by_sex, settings)
    job = replace(job, strata=strata)
    autosomes = pilot.draw_pilot(job, [window for window, kind in ranges if kind == "autosome"], run.workers)
    departure, flags, usual = _judge(job, autosomes, saved, run)
    recipe = Recipe(settings.method, cohort.chromosomes.names, [[own.group, own.sex] for own in strata])
    comparison = Comparison(job, recipe, ranges, sexes, inferred, departure, flags, in_model)
    if saved:
        recipe.scorable = False
        recipe.neighbours, recipe.chance = saved.neighbours, saved.chance
        if settings.predictive:
            comparison.job = replace(job, finder=RunFinder.of(settings, Neighbours(*saved.neighbours)))
        return comparison
    if settings.predictive:
        job = replace(job, strata=[_without(stratum, comparison.flagged) for stratum in strata])
        x = pilot.draw_pilot(
            job, [window for window, kind in ranges if kind == "X"], run.workers, X_PILOT_SHARE
        )
        job = pilot.with_priors(job, autosomes, x, run.workers)
        neighbours = pilot.learn_neighbours(job, autosomes, x)
        comparison.job = replace(job, finder=RunFinder.of(settings, neighbours))
        recipe.neighbours = list(neighbours)
    recipe.settings = {name: getattr(settings, name) for name in SHARED_SETTINGS}
    recipe.sex_signs, recipe.usual_departure = list(signs), usual
    modelled = [stratum for stratum in job.strata if stratum.large_enough]
    members = [
        {"prints": stored.fingerprints, "strata": [own.number for own in modelled if own.reference[number]]}
        for number, stored in enumerate(cohort.stored)
    ]
    recipe.members = sorted(members, key=str)  # their order could hint at their names
    return comparison


def same_counts(stored: Stored, fingerprints: dict[str, str]) -> bool:
    """One chromosome's agreeing at every site is proof enough."""
    return not stored.fingerprints.items().isdisjoint(fingerprints.items())


def _ranges(cohort: Cohort, run: Run) -> list[tuple[Window, Kind]]:
    """Runs of the chosen tiles that are of one kind. BOREALIS treats every chromosome alike."""
    kinds: tuple[Kind, ...] = "autosome", "X", "Y"
    code = np.zeros(len(cohort.chromosomes.names), np.int64)
    for name in kinds[1:] if run.settings.predictive else ():
        if (number := cohort.chromosomes.number(name)) >= 0:
            code[number] = kinds.index(name)
    if run.settings.chromosomes:
        code[~np.isin(np.arange(len(code)), cohort.chromosomes.number_each(run.settings.chromosomes))] = -1
    codes = code[cohort.store.tiles >> TILE_BITS]
    bounds = [0, *(np.flatnonzero(np.diff(codes)) + 1).tolist(), len(codes)]
    return [
        (window, kinds[codes[window.first]])
        for window in map(Window, bounds, bounds[1:])
        if codes[window.first] >= 0
    ]


def _saved_strata(
    saved: Recipe, groups: list[str | None], sexes: list[str | None], twins: list[dict[str, list[int]] | None]
) -> list[Stratum]:
    strata = []
    for number, (group, sex) in enumerate(saved.strata):
        modelled = not saved.members or any(number in member["strata"] for member in saved.members)
        members = members_of(group, sex, groups, sexes) & modelled
        held = np.array([twin is not None and number in twin["strata"] for twin in twins])
        strata.append(Stratum(number, group, sex, members, members & held, min_samples=0))
    return strata


def _without(stratum: Stratum, flagged: Bools) -> Stratum:
    """Flagged samples leave the reference, unless it would then be too small for any model."""
    rest = stratum.members & ~flagged
    return replace(stratum, reference=rest) if rest.sum() >= stratum.min_samples else stratum


def _judge(
    job: Job, sites: Sites, saved: Recipe | None, run: Run
) -> tuple[F64, list[str], list[list[float]]]:
    """Each sample's departure and flag, and what is usual in each stratum."""
    samples = len(job.strata[0].members)
    departure, flags = np.full(samples, np.nan), [""] * samples
    usual = saved.usual_departure if saved else [[] for _ in job.strata]
    strata = [stratum for stratum in job.strata if stratum.sex is None and stratum.members.any()]
    tasks = [(stratum, cells_of(sites, stratum.members)) for stratum in strata]
    for stratum, measures in zip(strata, run.workers.map(partial(_measure, job), tasks), strict=True):
        if not saved:
            usual[stratum.number] = quality.usual_of(measures)
        reasons = quality.reasons(measures, usual[stratum.number]) if usual else flags
        for sample in np.flatnonzero(stratum.members):
            departure[sample], flags[sample] = measures.departure[sample], reasons[sample]
    return departure, flags, usual


def _measure(job: Job, task: tuple[Stratum, Sites]) -> quality.Measures:
    stratum, sites = task
    usual = saved_fits(job.model, stratum, sites.key).mu if job.model else quality.median_levels(sites)
    return quality.measure(sites, usual, len(stratum.members))
