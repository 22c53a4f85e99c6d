"""The simulator writes what its truth says."""

import gzip

import numpy as np
import pytest

from cohorts import analyse
from commands import read_rows, refuse, succeed


def levels(path, chrom, start, end):
    rows = [line.split("\t") for line in gzip.decompress(path.read_bytes()).decode().splitlines()]
    return [float(row[3]) / 100 for row in rows if row[0] == chrom and start <= int(row[1]) <= end]


def test_events_have_the_size_and_shift_listed_for_any_number_of_threads(tmp_path):
    options = ("cohort", "--samples", 4, "--sites", 2000, "--events", 5, "--depth", 400)
    one, many = (
        analyse(tmp_path, *options, "-t", threads, command="simulate", name=f"{threads}")
        for threads in (1, 4)
    )
    files = sorted(one.glob("samples/*"))
    assert [file.read_bytes() for file in files] == [
        file.read_bytes() for file in sorted(many.glob("samples/*"))
    ]
    events = read_rows(one / "truth.tsv")
    assert len({row["start"] for row in events}) == 5
    for row in events:
        carriers = [other["sample"] for other in events if other["start"] == row["start"]]
        seen = {
            file.name[:3]: levels(file, row["chrom"], int(row["start"]), int(row["end"])) for file in files
        }
        assert len(seen[row["sample"]]) == int(row["cpgs"])
        usual = np.mean([own for name, own in seen.items() if name not in carriers])
        assert np.mean(seen[row["sample"]]) - usual == pytest.approx(float(row["shift"]), abs=0.15)


def test_limits(tmp_path):
    assert "--events" in refuse("simulate", "cohort", "--sites", 200, "--out", tmp_path / "no", code=2)
    succeed(
        "simulate",
        "cohort",
        "--sites",
        128,
        "--events",
        2,
        "--males",
        1,
        "--samples",
        1,
        "--out",
        tmp_path / "out",
    )
