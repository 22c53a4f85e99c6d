"""Time a command or a function, and name the floors that they are set beside."""

import json
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import pytest

THREADS = 2  # for fastmotif and its floors alike, so that ratios compare between machines

# A child's peak memory starts from its parent's, so a small process does the starting.
LAUNCHER = """
import json, os, sys, time
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
print(json.dumps([time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes]))
sys.exit(bool(status))
"""


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    peak_mb: float | None = None


@dataclass(frozen=True)
class Command:
    """A program, timed in a process of its own. Its output is thrown away."""

    name: str
    arguments: tuple

    def __call__(self):
        launch = [sys.executable, "-SE", "-c", LAUNCHER, *map(str, self.arguments)]
        done = subprocess.run(launch, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return Timing(*json.loads(done.stdout))


@dataclass(frozen=True)
class Call:
    """A function, timed in this process: imports and loading kernels are left out."""

    name: str
    function: Callable

    def __call__(self):
        start, cpu_start = time.perf_counter(), time.process_time()
        self.function()
        return Timing(time.perf_counter() - start, time.process_time() - cpu_start)


def program(name):
    """The path of a program that is no dependency. The benchmark is skipped without it."""
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def fastmotif(*arguments, out, threads=THREADS):
    options = ("--out", out, "--threads", threads, "--quiet")
    return Command("fastmotif", (sys.executable, "-m", "fastmotif.cli.main", *arguments, *options))


def samtools_count(*files, reference=None):
    """Counting CRAM's records decodes none of their fields, so there the reads are written as plain BAM."""
    options = ("-c",) if reference is None else ("-u", "-T", reference)
    views = [(program("samtools"), "view", f"-@{THREADS}", *options, file) for file in files]
    script = " && ".join(shlex.join(map(str, view)) for view in views)
    return Command(f"samtools view {options[0]}", ("sh", "-c", script))


def gunzip(*files):
    return Command("gzip -dc", ("gzip", "-dc", *files))


IMPORTS = Command(
    "the imports", (sys.executable, "-c", "import numba, pyarrow.parquet, pysam, scipy.special, typer")
)
