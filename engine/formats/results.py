"""The result folder: written beside its place, then renamed, so that it appears whole or not at all."""

import fcntl
import json
import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from fastmotif import __version__
from fastmotif.engine.errors import DataError, UsageError
from fastmotif.engine.formats.tsv import read_tsv, write_tsv

FORMAT_VERSION = 1
MANIFEST = "run.json"
PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Result:
    """A result folder. `run` is its `run.json`: version, settings, inputs and what was skipped."""

    folder: Path
    run: dict[str, Any] = field(repr=False)

    def has(self, name: str) -> bool:
        """Whether the folder holds the table `name`."""
        return f"{name}.tsv" in self.run["columns"] or (self.folder / f"{name}.parquet").exists()

    def table(self, name: str) -> pa.Table:
        """The table `name`, such as "motifs" or "outliers", whether it is stored as TSV or Parquet."""
        types = self.run["columns"].get(f"{name}.tsv")
        path = self.folder / (f"{name}.parquet" if types is None else f"{name}.tsv")
        if not path.exists():
            raise DataError(self.folder, f"this result has no table named {name}")
        try:
            return pq.ParquetFile(path).read() if types is None else read_tsv(path, types)
        except pa.ArrowInvalid as error:
            raise DataError(path, f"the table is damaged ({error}); run the analysis again") from error

    @property
    def summary(self) -> list[str]:
        """What was found, in plain sentences."""
        return list(self.run["summary"])


def open_result(folder: PathLike) -> Result:
    """Open the folder that a command wrote."""
    run = _read_manifest(Path(folder))
    if run is None:
        raise DataError(folder, f"this is no fastmotif result, which has a {MANIFEST}; give an --out folder")
    if run["format_version"] > FORMAT_VERSION:
        raise DataError(
            folder,
            f"this result has format version {run['format_version']}, and fastmotif {__version__} "
            f"reads up to {FORMAT_VERSION}; upgrade fastmotif",
        )
    return Result(Path(folder), run)


class Draft(Result):
    """A result that is being written. Put files in `folder`, and facts for `run.json` in `run`."""

    def write_table(self, name: str, table: pa.Table) -> None:
        """Write a whole table; `name` ends in .tsv or .parquet."""
        if name.endswith(".parquet"):
            pq.write_table(table, self.folder / name, compression="zstd")
        else:
            write_tsv(self.folder / name, table)
            self.run["columns"][name] = {column.name: str(column.type) for column in table.schema}


@contextmanager
def new_result(out: PathLike, command: str, settings: Mapping[str, object]) -> Iterator[Draft]:
    """Yield a draft, which becomes `out` only if the block succeeds."""
    started = time.perf_counter()
    run: dict[str, Any] = {
        "program": "fastmotif",
        "version": __version__,
        "format_version": FORMAT_VERSION,
        "command": command,
        "settings": dict(settings),
        "summary": [],
        "inputs": [],
        "skipped": {},
        "columns": {},
    }
    target = Path(out).resolve()
    with _staging(target) as staging:
        _check_replaceable(target)
        draft = Draft(staging / "new", run)
        draft.folder.mkdir()
        try:
            yield draft
            run["seconds"] = round(time.perf_counter() - started, 2)
            run["files"] = sorted(str(path.relative_to(draft.folder)) for path in draft.folder.rglob("*"))
            (draft.folder / MANIFEST).write_text(json.dumps(run, indent=1, default=str) + "\n")
            _publish(staging, target)
        except OSError as error:
            error.filename = error.filename or str(out)  # a full disk names no file
            raise


def _read_manifest(folder: Path) -> dict[str, Any] | None:
    with suppress(OSError, ValueError):
        run = json.loads((folder / MANIFEST).read_bytes())
        if isinstance(run, dict) and run.get("program") == "fastmotif":
            return run
    return None


def _check_replaceable(target: Path) -> None:
    if not target.exists():
        return
    if not target.is_dir():
        raise UsageError(f"{target}: this is a file; give --out a new folder")
    if target.is_mount() or Path.cwd().is_relative_to(target):
        raise UsageError(f"{target}: this folder is in use, and cannot be replaced; give --out one inside it")
    if _read_manifest(target):
        open_result(target)
    elif any(target.iterdir()):
        raise UsageError(f"{target}: this folder holds files of your own; give --out a new folder")


@contextmanager
def _staging(target: Path) -> Iterator[Path]:
    """A hidden sibling of `target`, locked against other runs. The system unlocks it if we are killed."""
    staging = target.parent / f".{target.name}.fastmotif-partial"
    staging.mkdir(parents=True, exist_ok=True)
    with (staging / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"{target}: another run is writing here; wait, or give another --out") from None
        _tidy(staging, target)
        try:
            yield staging
        finally:
            _tidy(staging, target)
            shutil.rmtree(staging)


def _tidy(staging: Path, target: Path) -> None:
    """Drop the draft. The earlier result goes too, or back to its place if it has no successor."""
    if (staging / "old").exists() and not target.exists():
        (staging / "old").rename(target)
    for leftover in ("old", "new"):
        shutil.rmtree(staging / leftover, ignore_errors=True)


def _publish(staging: Path, target: Path) -> None:
    _check_replaceable(target)
    if earlier := _read_manifest(target):
        _carry_over(target, {MANIFEST, *earlier["files"]}, staging / "new")
        target.rename(staging / "old")
    (staging / "new").rename(target)


def _carry_over(earlier: Path, ours: set[str], draft: Path) -> None:
    """Copy what the user added to an earlier result into its successor."""
    for path in sorted(earlier.rglob("*")):
        name = path.relative_to(earlier)
        if str(name) in ours:
            continue
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir() and not path.is_symlink():
            (draft / name).mkdir(exist_ok=True)
        elif (draft / name).exists():
            raise UsageError(f"{path}: the new result would replace this file of yours; give another --out")
        else:
            shutil.copy2(path, draft / name, follow_symlinks=False)
