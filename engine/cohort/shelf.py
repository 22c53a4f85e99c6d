"""Records arrive by window and are needed by sample, so they wait on disk."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastmotif.engine.cohort.arrays import Records, joined
from fastmotif.engine.cohort.chromosomes import POSITION
from fastmotif.engine.cohort.store import cut
from fastmotif.engine.errors import DataError
from fastmotif.kernels.compile import I64

PART_BYTES = 1 << 24


class Bundle(NamedTuple):
    """A window's records, in the order of their samples."""

    records: Records
    bounds: I64  # where each sample's begin, then where the last one's end

    @classmethod
    def of(cls, records: Records, samples: int) -> "Bundle":
        sample = records["sample"].astype(np.min_scalar_type(samples))  # small numbers sort by radix
        bounds = np.append(0, np.bincount(sample, minlength=samples).cumsum())
        return cls(records.take(np.argsort(sample, kind="stable")), bounds)


class Shelf:
    """One file of bundles, and one that says where each sample's records lie in each bundle."""

    def __init__(self, folder: Path, dtype: np.dtype[np.void], samples: int, bundles: int) -> None:
        folder.mkdir()
        (folder / "records").touch()
        self.folder, self.dtype, self.bundles = folder, dtype, bundles
        self._places = np.empty((samples + 1, bundles), np.int64)
        self._added = 0

    def add(self, bundle: Bundle) -> None:
        with (self.folder / "records").open("ab") as file:
            self._places[:, self._added] = file.tell() + bundle.bounds * self.dtype.itemsize
            file.write(bundle.records.view(np.uint8).data)
        self._added += 1

    def close(self) -> None:
        """From now on it can be read, and is small enough to send to other machines."""
        (self.folder / "places").write_bytes(self._places.tobytes())
        del self._places

    def parts(self, sample: int) -> Iterator[Records]:
        """A sample's records in the order in which they came, about PART_BYTES at a time."""
        with (self.folder / "places").open("rb") as file:
            places = os.pread(file.fileno(), 2 * 8 * self.bundles, sample * 8 * self.bundles)
        starts, ends = np.frombuffer(places, np.int64).reshape(2, -1)
        pieces = np.column_stack([starts, ends - starts])[ends > starts]
        with (self.folder / "records").open("rb") as file:
            for first, end in cut(pieces[:, 1], PART_BYTES):
                data, at = np.empty(pieces[first:end, 1].sum(), np.uint8), 0
                for start, size in pieces[first:end].tolist():
                    at += os.preadv(file.fileno(), [data.data[at : at + size]], start)
                if at < len(data):
                    raise DataError(self.folder, "is cut short; run the analysis again")
                yield data.view(self.dtype)


def whole_chromosomes(parts: Iterable[Records]) -> Iterator[Records]:
    """The same records, cut only between chromosomes."""
    held: list[Records] = []
    for part in parts:
        if held and (end := np.searchsorted(part["key"], held[-1]["key"][-1] | POSITION)) < len(part):
            yield joined([*held, part[:end]])
            held, part = [], part[end:]
        held.append(part)
    if held:
        yield joined(held)
