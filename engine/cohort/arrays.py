"""Small operations on arrays and their files."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fastmotif.kernels.compile import I64, U8, Bools

Records = NDArray[np.void]


def among(keys: I64, others: I64) -> Bools:
    """Which of `keys` are in the sorted `others`."""
    if not len(others):
        return np.zeros(len(keys), bool)
    found: Bools = others[np.minimum(np.searchsorted(others, keys), len(others) - 1)] == keys
    return found


def spans(firsts: I64, counts: I64) -> I64:
    """`arange(first, first + count)` of each pair, joined."""
    joined: I64 = np.arange(counts.sum()) + np.repeat(firsts - (np.cumsum(counts) - counts), counts)
    return joined


def map_bytes(path: Path) -> U8:
    """A file as an array. Its pages leave memory when the array does."""
    return np.asarray(np.memmap(path, mode="c")) if path.stat().st_size else np.empty(0, np.uint8)


def save_array(path: Path, array: NDArray[np.generic]) -> None:
    """Like `np.save`, whose own writing does not say that a disk is full."""
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
        file.write(array.tobytes())
