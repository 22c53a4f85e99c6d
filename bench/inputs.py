"""Inputs from the project's own simulators, made once and kept outside the repository."""

import os
import shutil
from pathlib import Path

CACHE = Path(os.environ.get("FASTMOTIF_BENCH_CACHE") or Path.home() / ".cache" / "fastmotif-bench")


def cached(name, make):
    """The folder `name`. The first time, `make(folder)` fills it. Delete it to have it made again."""
    folder, partial = CACHE / name, CACHE / f"{name}.partial"
    if not folder.exists():
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        make(partial)
        partial.rename(folder)
    return folder
