"""Find DNA methylation by pooling weak evidence.

Each command is a function here. It writes a result folder, and returns a `Result` that gives its tables:

    result = fastmotif.scan("reads.bam", reference="genome.fa", out="result")
    motifs = result.table("motifs")  # a pyarrow.Table

`betabinomial` has the beta-binomial distribution for NumPy arrays.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from fastmotif.engine.errors import DataError, FastmotifError, UsageError
from fastmotif.engine.progress import Progress

__version__ = "0.1.0"
__all__ = [
    "DataError",
    "FastmotifError",
    "Organism",
    "Progress",
    "Result",
    "UsageError",
    "betabinomial",
    "bin_contigs",
    "estimate_power",
    "find_outliers",
    "open_result",
    "plot",
    "random_organisms",
    "report",
    "scan",
    "score_samples",
    "simulate_cohort",
    "simulate_reads",
]

if TYPE_CHECKING:
    from fastmotif.engine.bins import bin_contigs
    from fastmotif.engine.cohort import distribution as betabinomial
    from fastmotif.engine.cohort import estimate_power, find_outliers, score_samples
    from fastmotif.engine.formats.results import Result, open_result
    from fastmotif.engine.motifs import scan
    from fastmotif.engine.report import plot, report
    from fastmotif.engine.simulate.cohort import simulate_cohort
    from fastmotif.engine.simulate.reads import Organism, random_organisms, simulate_reads
else:
    # The same names, each loaded on first use: Numba and Arrow take half a second to import.
    _MODULES = {
        "bins": ["bin_contigs"],
        "cohort": ["estimate_power", "find_outliers", "score_samples"],
        "formats.results": ["Result", "open_result"],
        "motifs": ["scan"],
        "report": ["plot", "report"],
        "simulate.cohort": ["simulate_cohort"],
        "simulate.reads": ["Organism", "random_organisms", "simulate_reads"],
    }

    def __getattr__(name):
        if name == "betabinomial":
            return import_module("fastmotif.engine.cohort.distribution")
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"fastmotif.engine.{module}"), name)
        raise AttributeError(f"module 'fastmotif' has no attribute {name!r}")

    def __dir__():
        return [*__all__, "__version__"]
