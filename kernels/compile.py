"""The one decorator that compiles kernels, and the array types that they take."""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import ParamSpec, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
U8 = NDArray[np.uint8]
U16 = NDArray[np.uint16]
U32 = NDArray[np.uint32]
U64 = NDArray[np.uint64]
I16 = NDArray[np.int16]
I32 = NDArray[np.int32]
I64 = NDArray[np.int64]
F32 = NDArray[np.float32]
F64 = NDArray[np.float64]

P = ParamSpec("P")
R = TypeVar("R")


@cache
def cache_folder() -> Path | None:
    """Where compiled kernels are kept, or None where nothing is writable.

    Numba notices neither an edit to a callee in another file nor a change of bounds checking,
    so the folder is named after both.
    """
    digest = hashlib.sha256(str(numba.config.BOUNDSCHECK).encode())
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    try:
        root = numba.config.CACHE_DIR or os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        folder = Path(root) / "fastmotif" / digest.hexdigest()[:16]
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, RuntimeError):
        return None
    return folder if os.access(folder, os.W_OK) else None


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that releases the GIL, and keep the machine code between runs."""
    folder = cache_folder()
    # Numba reads this setting only now, so the caller's own kernels keep their cache.
    callers_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder or "")
    try:
        compiled = numba.njit(nogil=True, cache=bool(folder), error_model="numpy", no_cfunc_wrapper=True)
        return cast("Callable[P, R]", compiled(function))
    finally:
        numba.config.CACHE_DIR = callers_folder


def inner(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that only kernels call. It needs no Python wrapper, which halves the wait."""
    compiled = numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)
    return cast("Callable[P, R]", compiled(function))


def leaf(function: Callable[P, R]) -> Callable[P, R]:
    """Like `inner`, for a function in a hot loop that makes no array, and so need not count references.

    Its sums may be added in any order, which lets them use vector registers.
    """
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False, "forceinline": True}
    compiled = numba.njit(error_model="numpy", fastmath={"reassoc", "contract"}, **options)
    return cast("Callable[P, R]", compiled(function))
