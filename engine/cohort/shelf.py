"""Records arrive by window and are needed by sample, so they wait on disk in a file for each sample."""

from pathlib import Path

import numpy as np

from fastmotif.engine.cohort.arrays import Records, map_bytes

HELD_BYTES = 1 << 25


class Shelf:
    def __init__(self, folder: Path, dtype: np.dtype[np.void]) -> None:
        folder.mkdir()
        self.folder, self.dtype = folder, dtype
        self._held: list[Records] = []
        self._held_bytes = 0

    def add(self, records: Records) -> None:
        self._held.append(records.view(np.uint8))
        self._held_bytes += records.nbytes
        if self._held_bytes > HELD_BYTES:
            self.flush()

    def flush(self) -> None:
        if self._held_bytes:
            records = np.concatenate(self._held).view(self.dtype)
            samples = records["sample"].astype(np.min_scalar_type(records["sample"].max()))  # sorts by radix
            records = records.take(np.argsort(samples, kind="stable"))
            for part in np.split(records, np.flatnonzero(np.diff(records["sample"])) + 1):
                with (self.folder / str(part["sample"][0])).open("ab") as file:
                    file.write(part.view(np.uint8).data)
        self._held, self._held_bytes = [], 0

    def __getitem__(self, sample: int) -> Records:
        """A sample's records, in the order in which they came."""
        path = self.folder / str(sample)
        return map_bytes(path).view(self.dtype) if path.exists() else np.empty(0, self.dtype)
