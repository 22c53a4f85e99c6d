"""The steps that `cohort` and `score` share, from the users' files to the tables of a result."""

import shutil
from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from fastmotif.engine.cohort import borealis_tables, regions, summary
from fastmotif.engine.cohort.annotation import Annotation
from fastmotif.engine.cohort.arrays import Records
from fastmotif.engine.cohort.borealis_tables import Name, with_stems
from fastmotif.engine.cohort.cluster import cohort_workers
from fastmotif.engine.cohort.comparison import Comparison, compare
from fastmotif.engine.cohort.intervals import (
    FeatureFile,
    Ranges,
    merged_bounds,
    read_feature_files,
)
from fastmotif.engine.cohort.loading import Cohort, Run, load_cohort
from fastmotif.engine.cohort.model import MODEL, ModelFile, ModelRows, ModelWriter, writing_model
from fastmotif.engine.cohort.neighbours import Neighbours
from fastmotif.engine.cohort.outliers import write_outliers
from fastmotif.engine.cohort.ranges import region_profiles
from fastmotif.engine.cohort.rates import Chance, learn_chance
from fastmotif.engine.cohort.runs import CHAIN_CELL, RUN
from fastmotif.engine.cohort.samples import Sample
from fastmotif.engine.cohort.scoring import TEST, Job, score_window
from fastmotif.engine.cohort.settings import SIGNIFICANT, CohortSettings
from fastmotif.engine.cohort.shelf import Shelf
from fastmotif.engine.cohort.store import Window, cut
from fastmotif.engine.cohort.strata import Kind, Stratum
from fastmotif.engine.cohort.targets import SUMS, targets_table, whole_features
from fastmotif.engine.errors import DataError, UsageError
from fastmotif.engine.formats.results import Draft, PathLike, Result, new_result, open_result
from fastmotif.engine.progress import Progress
from fastmotif.engine.report import write_report
from fastmotif.kernels.betabinomial import P_BINS
from fastmotif.kernels.compile import F64, I64

COMMON_RUNS = "regions that over a third of the samples have"
USUAL_SAMPLES = 200  # with more, windows grow, so that opening each sample's file stays a small part


@dataclass(frozen=True)
class Request:
    samples: list[Sample]
    settings: CohortSettings
    model: ModelFile | None
    sample_sheet: list[Path]
    annotation: list[Path]
    exclude: list[Path]
    targets: list[Path]
    reference: list[Path]

    @property
    def inputs(self) -> list[Path]:
        counts = [path for sample in self.samples for path in sample.paths]
        others = self.sample_sheet + self.annotation + self.exclude + self.targets + self.reference
        return [*([self.model.path] if self.model else []), *counts, *others]


@dataclass
class Gathered:
    """What all the windows found."""

    tests: Shelf
    ends: Shelf
    histogram: I64
    scored: I64
    target_sums: F64
    runs: list[Records] = field(default_factory=list)
    sites: int = 0


def analyse(
    request: Request, out: PathLike, threads: int | None, scheduler: str | None, progress: Progress
) -> Result:
    settings = request.settings
    if request.targets and not settings.predictive:
        raise UsageError(
            "--targets needs the predictive method, as BOREALIS cannot tell normal from untested"
        )
    if request.reference and settings.keep_strands:
        raise UsageError("--reference serves to join strands, which --keep-strands forbids; give one of them")
    for path in request.reference:
        path.open("rb").close()  # it is read last, so fail now
    paths = [request.annotation, request.exclude, request.targets]
    features = read_feature_files(paths, [True, False, True], settings.genome_build)
    with new_result(out, "score" if request.model else "cohort", asdict(settings)) as draft:
        draft.run["inputs"] = list(map(str, request.inputs))
        scratch = draft.folder / "scratch"
        scratch.mkdir()
        with cohort_workers(threads, scheduler, scratch) as workers:
            _fill(
                draft,
                request,
                features,
                Run(settings, draft.folder, scratch, workers, bool(scheduler), progress),
            )
        shutil.rmtree(scratch)
        write_report(draft)
    return open_result(out)


def _fill(draft: Draft, request: Request, features: list[list[FeatureFile]], run: Run) -> None:
    cohort = load_cohort(request.samples, request.model, next(iter(request.reference), None), run)
    annotation = Annotation(features[0], cohort.chromosomes)
    job = Job(cohort.store, run.settings, [], max(stored.deepest for stored in cohort.stored), cohort.model)
    if features[1]:
        (run.scratch / "excluded").write_bytes(merged_bounds(features[1], cohort.chromosomes).data)
        job = replace(job, excluded=run.scratch / "excluded")
    targets = [whole_features(file) for file in features[2]]
    places = targets[0].ranges(cohort.chromosomes) if targets else Ranges(*np.empty((2, 0), np.int64))
    if targets:
        (run.scratch / "targets").write_bytes(np.array(places).data)
        job = replace(job, targets=run.scratch / "targets")
    run.progress.stage("Learning from a sample of sites")
    comparison = compare(cohort, run, job, request.model.recipe if request.model else None)
    with writing_model(run.folder / MODEL, comparison.recipe, cohort.chromosomes) as model:
        found = _score_genome(cohort, comparison, run, model, len(places.start))
        run.progress.stage("Finding regions")
        runs = _rated_runs(found, comparison, run, cohort.skipped)
    flagged = comparison.flagged
    listed = regions.ranked(runs, flagged)
    regions.write_bed(run.folder / "regions.bed", listed, cohort)
    run.progress.stage("Writing the tables")
    outlier_sites, tables = write_outliers(
        cohort, run, found.tests, found.histogram, job.kept_p, flagged, annotation
    )
    tables["regions.tsv"] = regions.regions_table(listed, runs, cohort, flagged, annotation)
    called = np.bincount(listed["sample"][listed["q"] <= SIGNIFICANT], minlength=len(flagged))
    calls = summary.Calls(found.histogram.sum(axis=1), outlier_sites, called)
    tables["samples.tsv"], remarks = summary.describe(cohort, comparison, calls)
    sentences = summary.headline(calls, tables["regions.tsv"], found.sites, run.settings.predictive)
    if targets:
        tables["targets.tsv"] = _targets(targets[0], places, found.target_sums, listed, cohort, comparison)
        sentences.append(summary.target_sentence(tables["targets.tsv"]))
    for name, table in tables.items():
        draft.write_table(name, table)
    draft.write_table("region_profiles.parquet", region_profiles(draft, tables["regions.tsv"]))
    draft.run["summary"] = sentences + remarks + cohort.notes
    draft.run["skipped"] = {reason: count for reason, count in cohort.skipped.items() if count}


def _score_genome(
    cohort: Cohort, comparison: Comparison, run: Run, model: ModelWriter, targets: int
) -> Gathered:
    samples, sizes = len(cohort.samples), cohort.store.tile_bytes
    # With few samples a window's sites, each with its model, would outweigh its counts.
    window_bytes = max(1, int(run.settings.window_bytes * min(max(samples / USUAL_SAMPLES, 1), samples / 10)))
    windows = [
        (Window(whole.first + part.first, whole.first + part.end), kind)
        for whole, kind in comparison.ranges
        for part in cut(sizes[whole.first : whole.end], window_bytes)
    ]
    found = Gathered(
        Shelf(run.scratch / "tests", TEST, samples, len(windows)),
        Shelf(run.scratch / "ends", CHAIN_CELL, samples, len(windows)),
        np.zeros((samples, P_BINS), np.int64),
        np.zeros(samples, np.int64),
        np.zeros((len(SUMS), samples, targets)),
    )
    unshared = np.zeros(samples, np.int64)
    named = with_stems(cohort.chromosomes.names if run.settings.borealis_tables else [])
    if named:
        (run.folder / borealis_tables.FOLDER).mkdir()
    run.progress.stage("Scoring sites", len(windows))
    for window in run.workers.map(partial(score_window, comparison.job), windows):
        model.write(window.model)
        if named and not cohort.model:
            _append_borealis_model(window.model, comparison.job.strata, named, run)
        found.tests.add(window.tests)
        found.ends.add(window.ends)
        found.runs.append(window.runs)
        found.histogram += window.histogram
        found.scored += window.scored
        found.sites += window.sites
        for target, sums in window.targets:
            found.target_sums[..., target] += sums
        unshared += window.unshared
        cohort.skipped.update(window.skipped)
        run.progress.advance()
    found.tests.close()
    found.ends.close()
    for sample, stored, alone in zip(cohort.samples, cohort.stored, unshared, strict=True):
        if alone == stored.sites:
            others = "the model" if cohort.model else "any other sample"
            cure = "check its genome build and its chromosomes' names, or leave it out"
            raise DataError(sample.source, f"shares no site with {others}; {cure}")
    return found


def _append_borealis_model(rows: ModelRows, strata: list[Stratum], chromosomes: list[Name], run: Run) -> None:
    folder = run.folder / borealis_tables.FOLDER
    groups = with_stems([" ".join(filter(None, (stratum.group, stratum.sex))) for stratum in strata])
    for stratum, group in zip(strata, groups, strict=True):
        own = rows.only(rows.stratum == stratum.number)
        borealis_tables.append_model(folder, own.key, own.mu, own.sigma, chromosomes, group)


def _rated_runs(found: Gathered, comparison: Comparison, run: Run, skipped: Counter[str]) -> Records:
    finder, recipe = comparison.job.finder, comparison.recipe
    if not finder:
        return np.empty(0, RUN)
    runs = finder.with_ends(found.runs, found.ends, len(found.scored), run.workers)
    if not comparison.job.model:  # a new patient's result must not depend on who else is scored
        usual = ~comparison.flagged
        for stratum in comparison.job.strata:
            if stratum.sex is None:
                skipped[COMMON_RUNS] += regions.weigh_sharing(runs, stratum.members & usual)
        scores = runs["score"][usual[runs["sample"]]]
        recipe.chance = list(learn_chance(scores, int(found.scored[usual].sum())))
    regions.rate_runs(runs, found.scored, Chance(*recipe.chance))
    return runs


def _targets(
    file: FeatureFile, places: Ranges, sums: F64, listed: Records, cohort: Cohort, comparison: Comparison
) -> pa.Table:
    kinds: tuple[Kind, ...] = "autosome", "X", "Y"
    number = places.start >> 32
    kind = sum(code * ((number == cohort.chromosomes.number(kinds[code])) & (number >= 0)) for code in (1, 2))
    reasons = [
        [
            summary.why_untested(comparison, sample, own) or "no CpG has both reads and a model"
            for own in kinds
        ]
        for sample in range(len(cohort.samples))
    ]
    untested = np.array(reasons, object)[:, kind]
    shared_reads = max(Neighbours(*comparison.recipe.neighbours).shared_reads)
    return targets_table(
        file, places, sums, listed, cohort.names, untested, comparison.job.settings, shared_reads
    )
