"""Small operations on arrays and their files."""

import mmap
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fastmotif.kernels.compile import I64, U8, Bools

Records = NDArray[np.void]


def joined(parts: Sequence[Records]) -> Records:
    """As bytes, since NumPy would copy records a field at a time, holding the GIL."""
    filled = [part.view(np.uint8) for part in parts if len(part)] or [np.empty(0, np.uint8)]
    return (filled[0] if len(filled) == 1 else np.concatenate(filled)).view(parts[0].dtype)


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
    """A file as a read-only array. Its pages leave memory when the array does.

    Arrays are stored bare, as `np.load` parses its header in a way that threads trip over in Python 3.11.
    """
    with path.open("rb", buffering=0) as file:
        filled = os.fstat(file.fileno()).st_size > 0
        return np.frombuffer(
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if filled else b"", np.uint8
        )


def map_numbers(path: Path) -> I64:
    return map_bytes(path).view(np.int64)
