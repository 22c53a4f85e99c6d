"""Outliers in a cohort's per-CpG counts.

    files -> ingest -> store -> pilot -> windows: fit, score -> regions, outliers, targets

Names load on first use, so that the command line can read `settings` without importing Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from fastmotif.engine.cohort.settings import CohortSettings

if TYPE_CHECKING:
    from fastmotif.engine.cohort.commands import find_outliers, score_samples
    from fastmotif.engine.cohort.power import estimate_power
    from fastmotif.engine.cohort.ranges import CohortRange, load_range

__all__ = ["CohortRange", "CohortSettings", "estimate_power", "find_outliers", "load_range", "score_samples"]

_MODULES = {
    **dict.fromkeys(("find_outliers", "score_samples"), "commands"),
    **dict.fromkeys(("CohortRange", "load_range"), "ranges"),
    "estimate_power": "power",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
