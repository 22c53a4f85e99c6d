"""The counts of a cohort on disk: a file per sample, and a table of where each tile starts in each file."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastmotif.engine.cohort.arrays import Records, map_bytes, map_numbers
from fastmotif.engine.errors import DataError
from fastmotif.kernels.compile import I64, U8, U32, Bools
from fastmotif.kernels.counts import FEWEST_ROW_BYTES, TILE, Rows, Sites, decode, gather

CHUNK_BYTES = 1 << 21  # of one sample, worked on at once: some 600,000 rows
CELL = [("key", "i8"), ("sample", "i4"), ("methylated", "i4"), ("depth", "i4")]


class Window(NamedTuple):
    """The store's tiles from `first` up to `end`."""

    first: int
    end: int


def empty_rows(count: int) -> Rows:
    return Rows(np.empty(count, np.int64), np.empty(count, np.int32), np.empty(count, np.int32))


def take_rows(rows: Rows, which: slice | I64 | Bools) -> Rows:
    return Rows(rows.key[which], rows.methylated[which], rows.depth[which])


def join_rows(parts: Sequence[Rows]) -> Rows:
    return Rows(*map(np.concatenate, zip(*parts, strict=True)))


def decode_pieces(data: U8, tiles: I64, starts: I64, ends: I64) -> Rows:
    rows = empty_rows(int((ends - starts).sum()) // FEWEST_ROW_BYTES)
    return take_rows(rows, slice(decode(data, tiles, starts, ends, rows)))


def cut(sizes: I64, target: int, breaks: Sequence[int] = ()) -> list[Window]:
    """Ranges of about `target` in size, which also end at `breaks`."""
    before = np.cumsum(sizes) - sizes
    bounds = sorted({0, len(sizes), *breaks, *(np.flatnonzero(np.diff(before // target)) + 1).tolist()})
    return list(map(Window, bounds, bounds[1:]))


def select(sites: Sites, which_sites: Bools | None = None, cells: Bools | None = None) -> Sites:
    """Some of the sites, or some of the cells. Sites that are left without a cell go."""
    if which_sites is not None and not which_sites.all():
        inside = np.repeat(which_sites, np.diff(sites.start))
        cells = inside if cells is None else cells & inside
    if cells is None or cells.all():
        return sites
    kept = np.flatnonzero(cells)
    start = np.searchsorted(kept, sites.start)
    filled = np.diff(start) > 0
    start = np.append(start[:-1][filled], len(kept))
    return Sites(sites.key[filled], start, sites.sample[kept], sites.methylated[kept], sites.depth[kept])


def join_sites(parts: Sequence[Sites]) -> Sites:
    key, _, sample, methylated, depth = map(np.concatenate, zip(*parts, strict=True))
    start = np.cumsum(np.concatenate([[0], *(np.diff(part.start) for part in parts)]))
    return Sites(key, start, sample, methylated, depth)


def site_of(sites: Sites, cells: I64) -> I64:
    return np.searchsorted(sites.start, cells, side="right") - 1


def cell_records(dtype: np.dtype[np.void], sites: Sites, cells: I64, site: I64) -> Records:
    """Records with the fields of CELL filled in, for these cells at these sites."""
    records = np.empty(len(cells), dtype)
    records["key"], records["sample"] = sites.key[site], sites.sample[cells]
    records["methylated"], records["depth"] = sites.methylated[cells], sites.depth[cells]
    return records


@dataclass(frozen=True)
class Store:
    """Travels as its path alone, so a task on another machine can use it."""

    folder: Path

    def __reduce__(self) -> tuple[type["Store"], tuple[Path]]:
        return Store, (self.folder,)

    def counts_path(self, sample: int) -> Path:
        return self.folder / f"{sample}.bin"

    @cached_property
    def tiles(self) -> I64:
        """The tiles that any sample covers, in order."""
        return map_numbers(self.folder / "tiles")

    @cached_property
    def tile_bytes(self) -> I64:
        return map_numbers(self.folder / "tile_bytes")

    @cached_property
    def offsets(self) -> U32:
        """[sample, tile + 1]"""
        return map_bytes(self.folder / "offsets").view(np.uint32).reshape(-1, len(self.tiles) + 1)

    def indexed(self, tiles: I64, pieces: Iterator[tuple[I64, I64]]) -> "Store":
        """Index the samples' files, given the tile and size of each one's pieces."""
        tile_bytes = np.zeros(len(tiles), np.int64)
        with (self.folder / "offsets").open("wb") as file:
            for own_tiles, own_sizes in pieces:
                sizes = np.zeros(len(tiles) + 1, np.int64)
                sizes[np.searchsorted(tiles, own_tiles) + 1] = own_sizes
                tile_bytes += sizes[1:]
                file.write(np.cumsum(sizes).astype(np.uint32).data)
        for name, array in (("tiles", tiles), ("tile_bytes", tile_bytes)):
            (self.folder / name).write_bytes(array.data)
        return Store(self.folder)

    def sites(self, window: Window) -> Sites:
        """Every sample's counts in a window."""
        offsets = np.array(self.offsets[:, window.first : window.end + 1], np.int64)
        sizes = offsets[:, -1] - offsets[:, 0]
        places = np.cumsum(sizes) - sizes
        data = np.empty(sizes.sum(), np.uint8)
        for sample, (offset, place, size) in enumerate(np.c_[offsets[:, 0], places, sizes].tolist()):
            if size:
                self._read(sample, offset, data[place : place + size])
        offsets += (places - offsets[:, 0])[:, None]
        most = len(data) // FEWEST_ROW_BYTES
        most_sites = min(most, (window.end - window.first) * TILE)
        cells = (np.empty(most, np.int32) for _ in range(3))
        sites = Sites(np.empty(most_sites, np.int64), np.empty(most_sites + 1, np.int64), *cells)
        scratch = empty_rows(int(np.diff(offsets).sum(axis=0).max(initial=0)) // FEWEST_ROW_BYTES)
        count = gather(data, np.array(self.tiles[window.first : window.end]), offsets, scratch, sites)
        used = slice(sites.start[count])
        key, start = sites.key[:count], sites.start[: count + 1]
        return Sites(key, start, sites.sample[used], sites.methylated[used], sites.depth[used])

    def rows(self, sample: int, tiles: I64) -> Rows:
        """One sample's counts in some tiles, given by their rising places in `tiles`."""
        offsets = self.offsets[sample]
        starts, ends = np.array(offsets[tiles], np.int64), np.array(offsets[tiles + 1], np.int64)
        data = map_bytes(self.counts_path(sample))
        return decode_pieces(data, np.array(self.tiles[tiles]), starts, ends)

    def sizes(self, sample: int) -> I64:
        """The bytes that a sample has in each tile."""
        return np.asarray(np.diff(self.offsets[sample]), np.int64)

    def chunks(self, sample: int) -> Iterator[Rows]:
        """All of one sample's counts, in order."""
        for window in cut(self.sizes(sample), CHUNK_BYTES):
            yield self.rows(sample, np.arange(*window))

    def _read(self, sample: int, offset: int, into: U8) -> None:
        file = os.open(f"{self.folder}/{sample}.bin", os.O_RDONLY)
        try:
            if os.preadv(file, [into.data], offset) < len(into):
                raise DataError(self.counts_path(sample), "is cut short; run the analysis again")
        finally:
            os.close(file)
