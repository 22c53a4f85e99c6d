"""Read a sample's file once, in any order of rows and in bounded memory, into its compact counts."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, NamedTuple

import numpy as np

from fastmotif.engine.cohort.arrays import map_bytes
from fastmotif.engine.cohort.chromosomes import POSITION, chromosome_key, chromosome_order, renumber
from fastmotif.engine.cohort.store import CHUNK_BYTES, cut, decode_pieces, empty_rows, join_rows, take_rows
from fastmotif.engine.errors import DataError
from fastmotif.engine.formats.cpg_tables import CpgTable, open_cpg_table
from fastmotif.engine.formats.text import shown
from fastmotif.kernels import counts
from fastmotif.kernels.compile import I64
from fastmotif.kernels.counts import FINGERPRINT, MOST_ROW_BYTES, SITES, TILE, TILE_BITS, Rows

MOST_CONTIGS = 2_000_000  # of one file; a fragmented plant assembly has a few hundred thousand
MOST_BYTES = 2**32 - 1  # of one sample's counts: over a billion rows
SORTED_ROWS = 1 << 20  # unsorted rows are sorted this many at a time, so that their pieces are long
FINGERPRINTS = 24
FINGERPRINT_SITES = 20  # fewer could be guessed from their fingerprint, or agree by chance


class Totals(NamedTuple):
    """Sums over a sample's sites; see `kernels.counts.summarise`."""

    sites: int
    reads: int
    methylated: int
    judged: int
    low: int
    middle: int


@dataclass(frozen=True)
class Stored:
    """What is known of a sample once it is on disk."""

    chromosomes: list[str]
    format: str
    strands: str
    sites: int
    deepest: int
    fingerprints: dict[str, str]  # of its largest chromosomes: equal for equal counts, and tell nothing else
    autosomes: Totals
    x: Totals
    y: Totals

    @property
    def total(self) -> Totals:
        return Totals(*map(sum, zip(self.autosomes, self.x, self.y, strict=True)))


class Reading(NamedTuple):
    paths: tuple[Path, ...]
    format: str | None
    keep_strands: bool
    counts_path: Path
    pieces_path: Path


def read_sample(task: Reading) -> Stored:
    tables = [open_cpg_table(path, task.format) for path in task.paths]
    for table in tables[1:]:
        if table.format != tables[0].format:
            problem = f"is {table.format}, unlike {task.paths[0].name} of the same sample; keep one format"
            raise DataError(table.table.path, problem)
    source = task.paths[0] if len(tables) == 1 else task.paths[0].parent
    names: dict[str, tuple[int, str]] = {}  # by key: the number, in order of appearance, and the spelling
    with NamedTemporaryFile(dir=task.pieces_path.parent) as spill:
        tiles, sizes = _write_pieces(_sorted_runs(_cytosines(tables, names)), spill)
        spill.flush()
        keys = sorted(names, key=chromosome_order)
        ranks = np.argsort([names[key][0] for key in keys])
        chromosomes = [names[key][1] for key in keys]
        chunks = _merged_runs(Path(spill.name), renumber(tiles, ranks, TILE_BITS), sizes)
        sites = (_as_sites(rows, task.keep_strands, source, chromosomes) for rows in chunks)
        return write_sample(sites, task, chromosomes, tables[0].format, tables[0].strands)


def write_sample(
    chunks: Iterable[Rows], task: Reading, chromosomes: list[str], format: str, strands: str
) -> Stored:
    """Store rows that come in order, adding up those of one site."""
    summary = np.zeros((len(chromosomes), FINGERPRINT + 1), np.int64)
    depths = [0]

    def summarised() -> Iterator[Rows]:
        for rows in _whole_tiles(chunks):
            if not counts.least_step(rows.key):
                rows = take_rows(rows, slice(counts.sum_repeats(rows)))
            depths.append(counts.summarise(rows, summary))
            yield rows

    # A cluster runs a task again if its worker is lost, so the file appears whole or not at all.
    partial = task.pieces_path.parent / f"{os.urandom(8).hex()}.bin"
    with partial.open("wb") as file:
        tiles, sizes = _write_pieces(summarised(), file)
    if sizes.sum() > MOST_BYTES:
        raise DataError(task.paths[0], "has over a billion rows, which is the limit; keep only its CpG rows")
    partial.replace(task.counts_path)
    task.pieces_path.write_bytes(np.stack([tiles, sizes]).tobytes())
    keys = np.array([chromosome_key(name) for name in chromosomes])
    kinds = ~np.isin(keys, ("X", "Y", "MT")), keys == "X", keys == "Y", keys == "MT"
    autosomes, x, y, organelle = (summary[kind, :FINGERPRINT].sum(axis=0) for kind in kinds)
    autosomes = autosomes if (autosomes + x + y).any() else organelle  # its great depth would skew the rest
    fingerprints = {
        str(keys[number]): hashlib.sha256(summary[number].tobytes()).hexdigest()[:16]
        for number in np.argsort(-summary[:, SITES], kind="stable")[:FINGERPRINTS]
        if summary[number, SITES] >= FINGERPRINT_SITES
    }
    totals = (Totals(*sums.tolist()) for sums in (autosomes, x, y))
    return Stored(
        chromosomes, format, strands, int(summary[:, SITES].sum()), max(depths), fingerprints, *totals
    )


def _cytosines(tables: list[CpgTable], names: dict[str, tuple[int, str]]) -> Iterator[Rows]:
    """Rows with the keys of `counts.cytosine_keys`."""
    for table in tables:
        for batch in table.batches():
            numbers = [names.setdefault(chromosome_key(name), (len(names), name))[0] for name in batch.chroms]
            if len(names) > MOST_CONTIGS:
                problem = (
                    f"has more than {MOST_CONTIGS:,} contigs, which is the limit; leave out the shortest"
                )
                raise DataError(table.table.path, problem)
            minus = np.empty(0, bool) if batch.minus is None else batch.minus
            key = counts.cytosine_keys(np.array(numbers), batch.chrom, batch.pos, minus)
            yield Rows(key, batch.methylated, batch.depth)


def _in_order(rows: Rows) -> bool:
    return counts.least_step(rows.key) >= 0


def _sorted(rows: Rows) -> Rows:
    return rows if _in_order(rows) else take_rows(rows, np.argsort(rows.key))


def _sorted_runs(batches: Iterable[Rows]) -> Iterator[Rows]:
    unsorted: list[Rows] = []
    for rows in batches:
        if _in_order(rows):
            yield rows
            continue
        unsorted.append(rows)
        if sum(len(part.key) for part in unsorted) >= SORTED_ROWS:
            yield _sorted(join_rows(unsorted))
            unsorted = []
    if unsorted:
        yield _sorted(join_rows(unsorted))


def _write_pieces(runs: Iterable[Rows], file: IO[bytes]) -> tuple[I64, I64]:
    """Encode rows into a file, and return the tile and size of each piece."""
    all_tiles, sizes = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for rows in runs:
        data = np.empty(MOST_ROW_BYTES * len(rows.key), np.uint8)
        tiles, offsets = np.empty((2, len(rows.key) + 1), np.int64)
        pieces = counts.encode(rows, data, tiles, offsets)
        file.write(data[: offsets[pieces]].data)
        all_tiles.append(tiles[:pieces].copy())
        sizes.append(np.diff(offsets[: pieces + 1]))
    return np.concatenate(all_tiles), np.concatenate(sizes)


def _merged_runs(spill: Path, tiles: I64, sizes: I64) -> Iterator[Rows]:
    """The rows of the spilled pieces, in order."""
    order = np.argsort(tiles, kind="stable")
    tiles, ends, sizes = tiles[order], np.cumsum(sizes)[order], sizes[order]
    firsts = np.flatnonzero(np.diff(tiles, prepend=-1))
    bounds = np.append(firsts, len(tiles))
    for window in cut(np.add.reduceat(sizes, firsts), CHUNK_BYTES):
        pieces = slice(bounds[window.first], bounds[window.end])
        yield _sorted(
            decode_pieces(map_bytes(spill), tiles[pieces], ends[pieces] - sizes[pieces], ends[pieces])
        )


def _as_sites(rows: Rows, keep_strands: bool, source: Path, chromosomes: list[str]) -> Rows:
    """Refuse repeated rows, and key the rest by position."""
    key = rows.key
    if not counts.least_step(key):
        first = int(key[np.diff(key).argmin()])
        place = f"{shown(chromosomes[first >> 32])} position {(first & POSITION) >> 1}"
        raise DataError(
            source, f"has repeated rows, first at {place}; give each site once, in one file a sample"
        )
    counts.to_site_keys(key, keep_strands)
    return rows


def _whole_tiles(chunks: Iterable[Rows]) -> Iterator[Rows]:
    """The same rows, cut only between tiles."""
    held = empty_rows(0)
    for rows in chunks:
        if not len(rows.key):
            continue
        tile_end = (held.key[-1] | TILE - 1) + 1 if len(held.key) else 0
        joins, last = np.searchsorted(rows.key, [tile_end, rows.key[-1] & -TILE])
        held = join_rows([held, take_rows(rows, slice(joins))])
        if joins < len(rows.key):
            yield held
            yield take_rows(rows, slice(joins, last))
            held = take_rows(rows, slice(last, None))
    yield held
