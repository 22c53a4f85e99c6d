"""The result folder: written beside its place, then renamed, so that it appears whole or not at all."""

import errno
import filecmp
import hashlib
import json
import os
import shutil
import stat
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from fastmotif import __version__
from fastmotif.engine.errors import DataError, UsageError
from fastmotif.engine.formats.staging import staged
from fastmotif.engine.formats.tsv import read_tsv, write_tsv

FORMAT_VERSION = 1
MANIFEST = "run.json"
EDITABLE = (".tsv", ".csv", ".bed")  # people add their notes to these
OUT_OF_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
PathLike = str | os.PathLike[str]


def as_paths(given: PathLike | Iterable[PathLike] | None) -> list[Path]:
    """One path, several or none, as a list."""
    return [Path(given)] if isinstance(given, str | os.PathLike) else [Path(path) for path in given or ()]


@dataclass(frozen=True)
class Result:
    """A result folder. `run` is its `run.json`: version, settings, inputs and what was skipped."""

    folder: Path
    run: dict[str, Any] = field(repr=False)

    @property
    def tables(self) -> list[str]:
        """The names of its tables."""
        paths = [*self.folder.glob("*.parquet"), *(self.folder / name for name in self.run["columns"])]
        return sorted(path.stem for path in paths if path.exists())

    def has(self, name: str) -> bool:
        """Whether the folder holds the table `name`."""
        return name in self.tables

    def table(self, name: str) -> pa.Table:
        """The table `name`, such as "motifs" or "outliers", whether it is stored as TSV or Parquet."""
        types = self.run["columns"].get(f"{name}.tsv")
        path = self.folder / (f"{name}.parquet" if types is None else f"{name}.tsv")
        if not path.exists():
            raise DataError(
                self.folder, f"this result has no table named {name}; it has {', '.join(self.tables)}"
            )
        try:
            return pq.ParquetFile(path).read() if types is None else read_tsv(path, types)
        except (pa.ArrowInvalid, pa.ArrowKeyError) as error:
            raise DataError(path, f"the table is damaged ({error}); run the analysis again") from error

    @property
    def summary(self) -> list[str]:
        """What was found, in plain sentences."""
        return list(self.run["summary"])


def open_result(folder: PathLike) -> Result:
    """Open the folder that a command wrote."""
    run = _read_manifest(Path(folder))
    if run is None:
        raise DataError(
            folder, f"this is no fastmotif result (no {MANIFEST}); give the --out folder of an earlier run"
        )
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
    _earlier_result(target, run)  # refuse before touching anything
    try:
        with staged(target) as staging:
            yield Draft(staging.draft, run)
            run["seconds"] = round(time.perf_counter() - started, 2)
            run["files"] = sorted(str(path.relative_to(staging.draft)) for path in staging.draft.rglob("*"))
            run["checksums"] = {
                name: _checksum(staging.draft / name) for name in run["files"] if name.endswith(EDITABLE)
            }
            (staging.draft / MANIFEST).write_text(json.dumps(run, indent=1, default=str) + "\n")
            if earlier := _earlier_result(target, run):
                _carry_over(earlier, staging.draft)
            staging.publish()
    except OSError as error:
        if error.errno in OUT_OF_ROOM:
            error.filename = str(out)  # the system names no file, or one in the hidden draft
        raise


def _read_manifest(folder: Path) -> dict[str, Any] | None:
    with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError):
        run = json.loads((folder / MANIFEST).read_bytes())
        if isinstance(run, dict) and run.get("program") == "fastmotif" and "format_version" in run:
            return run
    return None


def _earlier_result(target: Path, run: Mapping[str, Any]) -> Result | None:
    """The result that `run` would replace, if any. Refuses a folder that must not be replaced."""
    if not target.exists():
        return None
    if not target.is_dir():
        raise UsageError(f"{target}: this is a file; give --out a new folder")
    if target.is_mount() or Path.cwd().is_relative_to(target):
        raise UsageError(f"{target}: this folder is in use, and cannot be replaced; give --out one inside it")
    if not _read_manifest(target):
        if any(target.iterdir()):
            raise UsageError(f"{target}: this folder holds files of your own; give --out a new folder")
        return None
    earlier = open_result(target)
    if earlier.run["command"] != run["command"]:
        raise UsageError(
            f"{target}: this holds the result of fastmotif {earlier.run['command']}, "
            f"which would be lost; give --out a new folder"
        )
    for path in (Path(str(given)).resolve() for given in run["inputs"]):
        if path.is_relative_to(target) and str(path.relative_to(target)) in (".", *earlier.run["files"]):
            raise UsageError(f"{path}: this input would be replaced by the result; give --out a new folder")
    return earlier


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _carry_over(earlier: Result, draft: Path) -> None:
    """Keep what the user added to an earlier result, or edited in it, in its successor."""
    ours, checksums = {MANIFEST, *earlier.run["files"]}, earlier.run.get("checksums", {})
    for path in sorted(earlier.folder.rglob("*")):
        name = str(path.relative_to(earlier.folder))
        kept = draft / name
        if name in checksums and path.is_file() and (edited := _checksum(path)) != checksums[name]:
            kept = kept.with_suffix(f".edited-{edited[:6]}{kept.suffix}")
        elif name in ours:
            continue
        kept.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir() and not path.is_symlink():
            kept.mkdir(path.stat().st_mode | stat.S_IRWXU, exist_ok=True)
        elif not kept.exists():
            try:  # a link costs no space, and a log that is still being written stays whole
                os.link(path, kept, follow_symlinks=False)
            except OSError:
                shutil.copy2(path, kept, follow_symlinks=False)
        elif not filecmp.cmp(path, kept, shallow=False):
            raise UsageError(f"{path}: the new result would replace this file of yours; give another --out")
