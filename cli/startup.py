"""Keep the libraries from loading others that no command uses, which is a third of a small run's time."""

import sys
from importlib import import_module
from importlib.abc import MetaPathFinder


class _Absent(MetaPathFinder):
    def find_spec(self, name: str, *_: object) -> None:
        if name in ("pandas", "scipy.linalg"):
            raise ModuleNotFoundError(name)


def load_libraries() -> None:
    """Arrow probes once for pandas, and Numba for BLAS. Both still import them if they are ever needed."""
    sys.meta_path.insert(0, absent := _Absent())
    try:
        import_module("pyarrow").array([])
        import_module("numba.np.arraymath")
    finally:
        sys.meta_path.remove(absent)
