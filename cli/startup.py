"""What a command may do to its own process, and a library may not, to start and run sooner."""

import gc
import os
import sys
from importlib import import_module
from importlib.abc import MetaPathFinder

OBJECTS_PER_COLLECTION = 500_000  # more than the imports make, and each collection stops every thread


def tune_process() -> None:
    # Our own threads fill the cores, and idle BLAS threads would spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(OBJECTS_PER_COLLECTION)


class _Absent(MetaPathFinder):
    def find_spec(self, name: str, *_: object) -> None:
        if name in ("pandas", "scipy.linalg"):
            raise ModuleNotFoundError(name)


def load_libraries() -> None:
    """Arrow probes once for pandas, and Numba for BLAS, which is a third of a small run's time.

    Both still import them if they are ever needed.
    """
    sys.meta_path.insert(0, absent := _Absent())
    try:
        import_module("pyarrow").array([])
        import_module("numba.np.arraymath")
    finally:
        sys.meta_path.remove(absent)
