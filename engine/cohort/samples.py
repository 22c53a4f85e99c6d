"""Which samples there are: from files, folders and a sample sheet."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from fastmotif.engine.cohort.chromosomes import natural_order
from fastmotif.engine.errors import DataError, UsageError
from fastmotif.engine.formats.names import sample_name
from fastmotif.engine.formats.sheets import read_sample_sheet
from fastmotif.engine.formats.text import shown

MOST_SAMPLES = 100_000
INDEX_SUFFIXES = (".tbi", ".csi", ".gzi", ".md5")
COVERAGE_SUFFIXES = (".cov", ".cov.gz")


@dataclass(frozen=True)
class Sample:
    name: str
    paths: tuple[Path, ...]  # several where a sample's folder has a file per chromosome
    sex: str | None = None
    group: str | None = None

    @property
    def source(self) -> Path:
        return self.paths[0] if len(self.paths) == 1 else self.paths[0].parent


def find_samples(inputs: list[Path], sheet: Path | None = None) -> list[Sample]:
    """The samples in the order of their names, so that the order of the files cannot matter."""
    samples = [sample for path in inputs for sample in _samples_at(path, sheet)]
    if sheet:
        samples = _described(samples, sheet)
    if not samples:
        raise UsageError(
            "no counts were given; give files or a folder of them, or a --sample-sheet with files"
        )
    if len(samples) > MOST_SAMPLES:
        raise UsageError(
            f"{len(samples):,} samples were given, and the limit is {MOST_SAMPLES:,}; give fewer"
        )
    by_name: dict[str, Sample] = {}
    by_file: dict[Path, Sample] = {}
    for sample in samples:
        if (twin := by_file.setdefault(sample.source.resolve(strict=True), sample)) is not sample:
            raise DataError(
                sample.source, f"is given twice, as {shown(twin.name)} and {shown(sample.name)}; keep one"
            )
        if (twin := by_name.setdefault(sample.name, sample)) is not sample:
            problem = f"has the sample name {shown(sample.name)}, as {twin.source} does"
            raise DataError(sample.source, f"{problem}; rename one, or name them in a --sample-sheet")
    return sorted(samples, key=lambda sample: natural_order(sample.name))


def _samples_at(path: Path, sheet: Path | None) -> Iterator[Sample]:
    """A file, a folder of files, or BOREALIS's folder with a folder for each sample."""
    if not path.is_dir():
        yield Sample(_text(sample_name(path)), (path,))
        return
    entries = [entry for entry in _entries(path) if not (sheet and entry.resolve() == sheet.resolve())]
    if not entries:
        raise DataError(path, "this folder is empty; give the folder that holds the counts")
    for entry in entries:
        if not entry.is_dir():
            yield Sample(_text(sample_name(entry)), (entry,))
        elif files := _count_files(entry):
            yield Sample(_text(entry.name), files)
        else:
            raise DataError(entry, "this sample's folder has no file; add its counts, or remove it")


def _entries(folder: Path) -> list[Path]:
    listed = sorted(folder.iterdir())
    return [
        path for path in listed if not path.name.startswith(".") and not path.name.endswith(INDEX_SUFFIXES)
    ]


def _count_files(folder: Path) -> tuple[Path, ...]:
    """Bismark leaves its reports and a bedGraph beside the coverage file."""
    files = tuple(path for path in _entries(folder) if not path.is_dir())
    return tuple(path for path in files if path.name.endswith(COVERAGE_SUFFIXES)) or files


def _text(name: str) -> str:
    """File names can hold bytes that no table can."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _described(given: list[Sample], sheet: Path) -> list[Sample]:
    """The files given, as the sheet describes them; or, if none are, those that it lists."""
    rows = read_sample_sheet(sheet)
    if not given:
        if lacking := [row.sample for row in rows if row.file is None]:
            raise DataError(
                sheet, f"gives no file for {shown(lacking[0])}; add it, or give the files themselves"
            )
        samples = [Sample(row.sample, (row.file,), row.sex, row.group) for row in rows if row.file]
    else:
        by_file = {row.file.resolve(): row for row in rows if row.file}
        by_name = {sample_name(row.file): row for row in rows if row.file} | {row.sample: row for row in rows}
        samples = []
        for sample in given:
            row = by_file.get(sample.source.resolve()) or by_name.get(sample.name)
            if row is None:
                raise DataError(
                    sheet, f"has no row for {shown(sample.name)}; add one, or leave out {sample.source}"
                )
            samples.append(replace(sample, name=row.sample, sex=row.sex, group=row.group))
    ungrouped = [sample.name for sample in samples if sample.group is None]
    if 0 < len(ungrouped) < len(samples):
        raise DataError(sheet, f"gives no group for {shown(ungrouped[0])}, as it does for others; fill it in")
    return samples
