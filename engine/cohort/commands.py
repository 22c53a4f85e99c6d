"""The two entry points: analyse a cohort, and score new samples against a saved one."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from fastmotif.engine.cohort.analysis import Request, analyse
from fastmotif.engine.cohort.model import Recipe, open_model
from fastmotif.engine.cohort.samples import Sample, find_samples
from fastmotif.engine.cohort.settings import CohortSettings
from fastmotif.engine.errors import DataError, UsageError
from fastmotif.engine.formats.annotation import same_build
from fastmotif.engine.formats.results import PathLike, Result, as_paths
from fastmotif.engine.formats.text import shown
from fastmotif.engine.progress import SILENT, Progress

Paths = PathLike | Iterable[PathLike]


def find_outliers(
    files: Paths = (),
    *,
    out: PathLike,
    sample_sheet: PathLike | None = None,
    annotation: Paths = (),
    exclude: Paths = (),
    targets: PathLike | None = None,
    reference: PathLike | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Progress = SILENT,
    **options: Any,
) -> Result:
    """Find where each sample's methylation departs from the rest of the cohort.

    `files` are tables of per-CpG counts, or folders of them. `sample_sheet` gives names, files, sex and
    groups. `annotation` (GTF, GFF3 or BED) names what each finding touches; `exclude` (BED) leaves sites
    out; `targets` (BED) asks for a verdict on each sample at each range; `reference` (FASTA) tells the
    strand of unlabelled rows. `scheduler` is the address of a Dask scheduler to work on.
    `options` are the fields of `CohortSettings`, such as `method` and `max_p`.

    The result has the tables regions, outliers, samples and model, and targets if they were asked for.
    """
    settings, sheet = CohortSettings(**options), as_paths(sample_sheet)
    samples = find_samples(as_paths(files), *sheet)
    if len(samples) < (needed := settings.samples_needed(len(samples))):
        cure = "give more" if settings.min_samples is None else "give more, or a lower --min-samples"
        raise UsageError(
            f"a cohort needs {needed} samples, and this has {len(samples)}; {cure}, or use fastmotif score"
        )
    request = Request(
        samples, settings, None, sheet, *map(as_paths, (annotation, exclude, targets, reference))
    )
    return analyse(request, out, threads, scheduler, progress)


def score_samples(
    model: PathLike | Result,
    files: Paths = (),
    *,
    out: PathLike,
    sample_sheet: PathLike | None = None,
    group: str | None = None,
    annotation: Paths = (),
    exclude: Paths = (),
    targets: PathLike | None = None,
    reference: PathLike | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Progress = SILENT,
    **options: Any,
) -> Result:
    """Score new samples against a saved cohort, with no refit.

    `model` is the result of `find_outliers`, its `model.parquet` alone, or a model CSV that BOREALIS wrote.
    It decides the method, and what makes a region. `group` is the model's group to compare with, where it
    has several and no sheet says. The other keywords, and the tables, are those of `find_outliers`.
    """
    saved = open_model(model.folder if isinstance(model, Result) else Path(model))
    recipe, sheet = saved.recipe, as_paths(sample_sheet)
    if not recipe.scorable:
        raise DataError(saved.path, "comes from fastmotif score; give the result of fastmotif cohort")
    fixed = {"method": recipe.method, **recipe.settings}
    build, stated = fixed.pop("genome_build", None), options.get("genome_build")
    if build and stated and not same_build(build, stated):
        raise DataError(
            saved.path, f"is for genome build {build}, not {stated}; give counts and a model of one build"
        )
    for name in fixed.keys() & options.keys():
        if options[name] != fixed[name]:
            raise UsageError(f"the model was made with {name} = {fixed[name]}, which scoring cannot change")
    settings = CohortSettings(**options | fixed | {"genome_build": stated or build})
    samples = [_in_group(sample, group, recipe) for sample in find_samples(as_paths(files), *sheet)]
    request = Request(
        samples, settings, saved, sheet, *map(as_paths, (annotation, exclude, targets, reference))
    )
    return analyse(request, out, threads, scheduler, progress)


def _in_group(sample: Sample, default: str | None, recipe: Recipe) -> Sample:
    groups = {(group or "").casefold(): group for group, _ in recipe.strata}
    wanted = sample.group or default
    if len(groups) == 1 and (wanted is None or "" in groups):
        return replace(sample, group=next(iter(groups.values())))
    if wanted is None or wanted.casefold() not in groups:
        own = f"is in {shown(wanted)}" if wanted else "has none"
        known = ", ".join(shown(group or "") for group in groups.values())
        raise UsageError(
            f"the model has the groups {known}, and {shown(sample.name)} {own}; choose with --group"
        )
    return replace(sample, group=groups[wanted.casefold()])
