"""From the users' files to a store of checked counts, with one site for each CpG."""

import json
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from fastmotif.engine.cohort import strands
from fastmotif.engine.cohort.arrays import among, map_numbers
from fastmotif.engine.cohort.chromosomes import Chromosomes, renumber
from fastmotif.engine.cohort.ingest import Reading, Stored, read_sample
from fastmotif.engine.cohort.model import ModelFile, SavedModel
from fastmotif.engine.cohort.overlap import check_against_model, check_overlap
from fastmotif.engine.cohort.samples import Sample
from fastmotif.engine.cohort.settings import CohortSettings
from fastmotif.engine.cohort.store import Store
from fastmotif.engine.errors import DataError, UsageError
from fastmotif.engine.formats.text import shown
from fastmotif.engine.progress import Progress
from fastmotif.engine.workers import Workers
from fastmotif.kernels.compile import I64
from fastmotif.kernels.counts import TILE_BITS

COUNTS, NAMES = "counts", "names.json"


@dataclass(frozen=True)
class Run:
    """Where and how an analysis works."""

    settings: CohortSettings
    folder: Path  # of the result
    scratch: Path  # inside it, so that a cluster's workers see it too
    workers: Workers
    on_cluster: bool
    progress: Progress


@dataclass
class Cohort:
    samples: list[Sample]
    stored: list[Stored]
    chromosomes: Chromosomes
    store: Store
    model: SavedModel | None = None  # to score them against
    notes: list[str] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)

    @property
    def names(self) -> list[str]:
        return [sample.name for sample in self.samples]


def load_cohort(samples: list[Sample], model: ModelFile | None, reference: Path | None, run: Run) -> Cohort:
    settings, store = run.settings, Store(run.folder / COUNTS)
    store.folder.mkdir()
    readings = [
        Reading(
            tuple(path.absolute() if run.on_cluster else path for path in sample.paths),
            settings.format,
            settings.keep_strands,
            store.counts_path(number),
            run.scratch / f"{number}.pieces",
        )
        for number, sample in enumerate(samples)
    ]
    run.progress.stage("Reading counts", len(samples))
    stored = []
    for own in run.workers.map(read_sample, readings):
        stored.append(own)
        run.progress.advance()
    chromosomes = Chromosomes.of((own.chromosomes for own in stored), model.chromosomes if model else ())
    for name in settings.chromosomes:
        if chromosomes.number(name) < 0:
            known = shown(", ".join(chromosomes.names))
            raise UsageError(f"--chromosomes names {shown(name)}, which no file has; they have {known}")
    run.progress.stage("Matching the samples' sites")
    cohort = Cohort(samples, stored, chromosomes, store)
    _index(cohort, readings)
    if model:
        cohort.model = model.unpack(run.scratch, chromosomes, run.workers)
    if reference:  # it tells a shifted sample from one that covers a single strand
        _settle(cohort, readings, reference, run)
    if cohort.model:
        check_against_model(cohort.store, samples, cohort.stored, cohort.model, run.workers)
    else:
        check_overlap(cohort.store, samples, cohort.stored, run.workers)
    if not reference and not settings.keep_strands:
        _settle(cohort, readings, None, run)
    (store.folder / NAMES).write_text(json.dumps({"samples": cohort.names, "chromosomes": chromosomes.names}))
    return cohort


def _index(cohort: Cohort, readings: list[Reading]) -> None:
    numbers: dict[tuple[str, ...], I64] = {}  # most samples have the same chromosomes

    def pieces(sample: int) -> tuple[I64, I64]:
        names = tuple(cohort.stored[sample].chromosomes)
        if names not in numbers:
            numbers.clear()
            numbers[names] = cohort.chromosomes.number_each(names)
        tiles, sizes = map_numbers(readings[sample].pieces_path).reshape(2, -1)
        return renumber(tiles, numbers[names], TILE_BITS), sizes

    tiles = np.empty(0, np.int64)
    for sample in range(len(readings)):
        own = pieces(sample)[0]
        if len(new := own[~among(own, tiles)]):
            tiles = np.sort(np.append(tiles, new))
    cohort.store = cohort.store.indexed(tiles, map(pieces, range(len(readings))))


def _settle(cohort: Cohort, readings: list[Reading], reference: Path | None, run: Run) -> None:
    unlabelled = np.array([own.strands == "unlabelled" for own in cohort.stored])
    path = run.scratch / "cpgs.bin"
    if reference:
        cpgs, found = strands.map_from_reference(path, reference, cohort.chromosomes)
        if not found:
            raise DataError(
                reference, "shares no chromosome with the counts; give the genome that they are on"
            )
    elif unlabelled.any():
        window_bytes = run.settings.window_bytes
        cpgs, found = strands.map_from_cohort(
            path, cohort.store, unlabelled, cohort.model, window_bytes, run.workers
        )
    if not (reference or unlabelled.any()) or not found:
        return
    # The old counts stay until every task is done, in case a cluster runs one twice.
    tasks = [
        strands.Settling(
            number,
            reading._replace(counts_path=run.scratch / f"{number}.settled"),
            cohort.stored[number],
            cohort.chromosomes.number_each(cohort.stored[number].chromosomes),
        )
        for number, reading in enumerate(readings)
        if reference or unlabelled[number]
    ]
    outcomes = list(run.workers.map(partial(strands.settle_strands, cohort.store, cpgs), tasks))
    for task, (settled, _) in zip(tasks, outcomes, strict=True):
        task.reading.counts_path.replace(cohort.store.counts_path(task.sample))
        cohort.stored[task.sample] = settled
    cohort.skipped["rows on no CpG of the reference"] = sum(dropped for _, dropped in outcomes)
    cohort.notes += strands.strand_sentence(cohort.stored, cpgs, found)
    _index(cohort, readings)
