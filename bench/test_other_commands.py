"""The commands that draw, and the first run on a machine."""

import sys

from measure import IMPORTS, Command, fastmotif
from motif_inputs import reads


def test_plot(race, tmp_path):
    folder, result = reads("1x"), tmp_path / "result"
    fastmotif("scan", folder / "reads.bam", "--reference", folder / "reference.fa", out=result)()
    plot = ("-m", "fastmotif.cli.main", "plot", result, "GATC:2", "--out", tmp_path / "motif.pdf")
    race(Command("fastmotif", (sys.executable, *plot)), IMPORTS)


def test_demo(race, tmp_path):
    race(fastmotif("demo", out=tmp_path / "demo"), IMPORTS)


def test_first_demo(record, tmp_path, monkeypatch):
    """With every kernel still to compile."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    timing = fastmotif("demo", out=tmp_path / "demo")()
    record("First run", seconds=f"{timing.seconds:.3g}", **{"peak MB": f"{timing.peak_mb:.0f}"})
