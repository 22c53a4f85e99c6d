"""`model.parquet`: a row per site and set of comparable samples, and all else that scoring needs.

It holds no counts and no sample's name, so it can be shared by itself.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fastmotif.engine.cohort.arrays import Records, map_bytes, map_numbers, spans
from fastmotif.engine.cohort.borealis_tables import read_borealis_model
from fastmotif.engine.cohort.chromosomes import POSITION, Chromosomes
from fastmotif.engine.errors import DataError
from fastmotif.engine.formats.results import FORMAT_VERSION, open_result
from fastmotif.engine.workers import Workers
from fastmotif.kernels.compile import F64, I32, I64, U8, Bools
from fastmotif.kernels.counts import TILE_BITS
from fastmotif.kernels.predictive import SAVED_BYTES

MODEL = "model.parquet"
METADATA_KEY = "fastmotif"
ROW = np.dtype(
    [
        ("key", "i8"),
        ("mu", "f8"),
        ("sigma", "f8"),
        ("samples", "i4"),
        ("stratum", "i4"),
        ("saved", "u1", SAVED_BYTES),
    ]
)


class ModelRows(NamedTuple):
    """The fields of ROW, by column."""

    key: I64
    stratum: I32
    samples: I32
    mu: F64
    sigma: F64
    saved: U8

    @classmethod
    def joined(cls, parts: Sequence["ModelRows"]) -> "ModelRows":
        """In the order of their keys."""
        if len(parts) == 1:
            return parts[0]
        none = cls(*(np.empty(0, ROW)[name] for name in cls._fields))
        rows = cls(*map(np.concatenate, zip(none, *parts, strict=True)))
        return rows.only(np.argsort(rows.key, kind="stable"))

    def only(self, which: I64 | Bools) -> "ModelRows":
        return ModelRows(*(getattr(self, name)[which] for name in self._fields))


@dataclass
class Recipe:
    """What the rows of a model do not say."""

    method: str
    chromosomes: list[str]
    strata: list[list[str | None]]  # the group and sex of each set of comparable samples
    scorable: bool = True  # a result of `score` keeps only enough for its plots
    format_version: int = FORMAT_VERSION
    settings: dict[str, Any] = field(default_factory=dict)
    members: list[dict[str, Any]] = field(default_factory=list)  # their fingerprints, to know them again
    sex_signs: list[bool] = field(default_factory=list)
    usual_departure: list[list[float]] = field(default_factory=list)
    neighbours: list[Any] = field(default_factory=list)
    chance: list[float] = field(default_factory=list)
    row_groups: list[list[int]] = field(default_factory=list)  # the first and last key of each


def model_table(rows: ModelRows, recipe: Recipe, chromosomes: Chromosomes) -> pa.Table:
    number, size = (rows.key >> 32).astype(np.int32), len(rows.key)
    first, last = (int(number[0]), int(number[-1])) if size else (0, 0)
    names = chromosomes.name_array[first : last + 1]
    columns = {"chrom": pa.DictionaryArray.from_arrays(number - first, names, safe=False)}
    columns |= {"pos": rows.key & POSITION, "mu": rows.mu, "sigma": rows.sigma, "samples": rows.samples}
    for place, name in enumerate(("group", "sex")):
        values = pa.array([stratum[place] for stratum in recipe.strata], pa.string())
        if values.null_count == len(values):
            columns[name] = pa.nulls(size, pa.string())
        else:
            columns[name] = values.dictionary_encode().take(rows.stratum)
    if recipe.method == "predictive" and recipe.scorable:
        saved = pa.py_buffer(rows.saved)
        columns["posterior"] = pa.Array.from_buffers(pa.binary(SAVED_BYTES), size, [None, saved])
    return pa.table(columns)


class ModelWriter:
    def __init__(self, writer: pq.ParquetWriter, recipe: Recipe, chromosomes: Chromosomes) -> None:
        self.writer, self.recipe, self.chromosomes = writer, recipe, chromosomes

    def write(self, rows: ModelRows) -> None:
        if size := len(rows.key):
            self.writer.write_table(model_table(rows, self.recipe, self.chromosomes), row_group_size=size)
            self.recipe.row_groups.append([int(rows.key[0]), int(rows.key[-1])])


@contextmanager
def writing_model(path: Path, recipe: Recipe, chromosomes: Chromosomes) -> Iterator[ModelWriter]:
    """The recipe is stored as it stands when the block ends."""
    # One thread writes while all the others score, so nothing is compressed: mu and sigma hardly would.
    with pq.ParquetWriter(
        path,
        model_table(ModelRows.joined([]), recipe, chromosomes).schema,
        compression="none",
        use_dictionary=["chrom", "samples", "group", "sex"],
        write_statistics=False,
        write_batch_size=1 << 16,
        data_page_size=1 << 23,
        store_schema=False,
    ) as writer:
        yield ModelWriter(writer, recipe, chromosomes)
        writer.add_key_value_metadata({METADATA_KEY: json.dumps(asdict(recipe))})


@dataclass(frozen=True)
class SavedModel:
    """A model unpacked for scoring, in files that tasks can search."""

    folder: Path

    @property
    def tiles(self) -> I64:
        return map_numbers(self.folder / "model.tiles")

    @property
    def keys(self) -> I64:
        """Of each row, in order."""
        return map_numbers(self.folder / "model.keys")

    def rows_at(self, keys: I64, stratum: int) -> Records:
        """The rows that a stratum has at these sites."""
        first, end = (np.searchsorted(self.keys, bound) for bound in (keys, keys + 1))
        rows: Records = map_bytes(self.folder / "model.rows").view(ROW).take(spans(first, end - first))
        return rows.compress(rows["stratum"] == stratum)

    def keys_in(self, tiles: I64) -> I64:
        first, end = (np.searchsorted(self.keys, bound << TILE_BITS) for bound in (tiles, tiles + 1))
        return np.unique(self.keys[spans(first, end - first)])


@dataclass(frozen=True)
class ModelFile:
    path: Path
    recipe: Recipe
    table: pa.Table | None = None  # BOREALIS's CSV, which is read whole

    @property
    def chromosomes(self) -> list[str]:
        return self.recipe.chromosomes

    def unpack(self, folder: Path, chromosomes: Chromosomes, workers: Workers) -> SavedModel:
        for name in ("model.rows", "model.keys"):
            (folder / name).touch()
        if self.table is not None:
            rows = _rows_of(self.table, chromosomes, self.recipe.strata)
            rows = rows[np.argsort(rows["key"])]
            if (rows["key"][1:] == rows["key"][:-1]).any():
                raise DataError(self.path, "has repeated rows; give each site once")
            tiles = [_write_rows(folder, rows, 0)]
        else:
            metadata = pq.read_metadata(self.path)
            sizes = np.array([metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)])
            # Each task reads the footer, which can be long, so there are few of them.
            parts = np.array_split(np.arange(len(sizes)), max(1, min(len(sizes), 64)))
            tasks = [(part.tolist(), int(sizes[: part[0]].sum())) for part in parts if len(part)]
            unpack = partial(_unpack_groups, self.path.absolute(), folder, chromosomes, self.recipe.strata)
            tiles = list(workers.map(unpack, tasks))
        (folder / "model.tiles").write_bytes(np.unique(np.concatenate([np.empty(0, np.int64), *tiles])).data)
        return SavedModel(folder)


def open_model(path: Path) -> ModelFile:
    """A cohort's result folder, its `model.parquet`, or a CSV that BOREALIS wrote."""
    if path.is_dir():
        if not (path / MODEL).exists() or (path / "run.json").exists():
            open_result(path)
        if not (path / MODEL).exists():
            raise DataError(path, f"this result has no {MODEL}; give the result of fastmotif cohort")
        path /= MODEL
    with path.open("rb") as file:
        is_parquet = file.read(4) == b"PAR1"
    if not is_parquet:
        table = read_borealis_model(path)
        names = Chromosomes.of([table["chrom"].unique().to_pylist()]).names
        return ModelFile(path, Recipe("borealis", names, [[None, None]]), table)
    try:
        facts = json.loads((pq.read_metadata(path).metadata or {})[METADATA_KEY.encode()])
    except (pa.ArrowInvalid, OSError, KeyError, ValueError) as error:
        raise DataError(
            path, f"is damaged, or is no model; give the {MODEL} that fastmotif cohort wrote"
        ) from error
    if facts["format_version"] > FORMAT_VERSION:
        raise DataError(
            path, f"has format version {facts['format_version']}, which is newer; upgrade fastmotif"
        )
    try:
        return ModelFile(path, Recipe(**facts))
    except TypeError as error:
        raise DataError(path, "has a damaged description; run fastmotif cohort again") from error


def _rows_of(table: pa.Table, chromosomes: Chromosomes, strata: list[list[str | None]]) -> Records:
    rows = np.zeros(len(table), ROW)
    rows["key"] = chromosomes.number_column(table["chrom"]) << 32 | table["pos"].to_numpy()
    for name in ("mu", "sigma", "samples"):
        rows[name] = table[name].to_numpy()
    for number, stratum in enumerate(strata if len(strata) > 1 else ()):
        same = [_equals(table[name], value) for name, value in zip(("group", "sex"), stratum, strict=True)]
        rows["stratum"][same[0] & same[1]] = number
    if "posterior" in table.column_names:
        saved = table["posterior"].combine_chunks().buffers()[1]
        rows["saved"] = np.frombuffer(saved, np.uint8, len(rows) * SAVED_BYTES).reshape(-1, SAVED_BYTES)
    return rows


def _equals(column: pa.ChunkedArray, value: str | None) -> Bools:
    import pyarrow.compute as pc

    return np.array(pc.is_in(column, pa.array([value], pa.string())), bool)


def _unpack_groups(
    path: Path,
    folder: Path,
    chromosomes: Chromosomes,
    strata: list[list[str | None]],
    task: tuple[list[int], int],
) -> I64:
    groups, place = task
    tiles = []
    try:
        with pq.ParquetFile(path, read_dictionary=["chrom"]) as file:
            for group in groups:
                rows = _rows_of(file.read_row_group(group, use_threads=False), chromosomes, strata)
                tiles.append(_write_rows(folder, rows, place))
                place += len(rows)
    except pa.ArrowException as error:
        raise DataError(path, f"is damaged ({error}); copy it again") from error
    return np.concatenate(tiles)


def _write_rows(folder: Path, rows: Records, place: int) -> I64:
    """Put rows at their place in the unpacked files, and return their tiles."""
    keys = np.ascontiguousarray(rows["key"])
    for name, array in (("model.rows", rows), ("model.keys", keys)):
        with (folder / name).open("r+b") as file:
            file.seek(place * array.itemsize)
            file.write(array.view(np.uint8).data)
    tiles = keys >> TILE_BITS
    return np.compress(np.diff(tiles, prepend=-1) != 0, tiles)
