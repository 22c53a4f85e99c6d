"""`cohort`, `score` and `power` as whole commands, beside `gzip -dc` of their input."""

import gzip
import os
import re

import pytest
from isal import igzip

from fastmotif.engine.cohort import find_outliers
from fastmotif.engine.simulate.cohort import simulate_cohort
from inputs import cached
from measure import IMPORTS, Call, fastmotif, gunzip
from scaling import scaling

COHORTS = {
    "1M CpGs by 20": {"samples": 20, "sites": 1_000_000, "events": 400, "males": 10},
    "1M CpGs by 100": {"samples": 100, "sites": 1_000_000, "events": 400, "males": 50},
    "100k CpGs by 20": {"samples": 20, "sites": 100_000, "males": 10},
    "10k CpGs by 1000": {"samples": 1000, "sites": 10_000, "events": 100},
    "sparse RRBS": {"samples": 30, "sites": 2_000_000, "covered": 0.15, "depth": 12},
    "amplicons at 20,000x": {"samples": 96, "sites": 2000, "depth": 20_000, "events": 10},
    "tiny": {"samples": 12, "sites": 500, "events": 2},
}
LARGE, WIDE = "1M CpGs by 20", "1M CpGs by 100"
GENOME_COPIES = 28


def counts(name):
    folder = cached(f"cohort {name}", lambda folder: simulate_cohort(out=folder / "sim", **COHORTS[name]))
    return sorted((folder / "sim" / "samples").iterdir())


def rewritten(name, source, change):
    def make(folder):
        for file in counts(source):
            (folder / file.name).write_bytes(gzip.compress(change(gzip.decompress(file.read_bytes())), 4))

    return sorted(cached(f"cohort {name}", make).iterdir())


@pytest.mark.parametrize("method", ["predictive", "borealis"])
@pytest.mark.parametrize("name", [LARGE, WIDE, "10k CpGs by 1000", "amplicons at 20,000x"])
def test_cohort(race, tmp_path, name, method):
    floor = IMPORTS if "amplicons" in name else gunzip(*counts(name))
    race(fastmotif("cohort", *counts(name), "--method", method, out=tmp_path / "out"), floor)


def test_cohort_sparse_rrbs(race, tmp_path):
    race(fastmotif("cohort", *counts("sparse RRBS"), out=tmp_path / "out"), gunzip(*counts("sparse RRBS")))


def test_cohort_tiny(race, tmp_path):
    race(fastmotif("cohort", *counts("tiny"), out=tmp_path / "out"), IMPORTS)


def test_cohort_a_tenth_from_python(race, tmp_path):
    files = counts("100k CpGs by 20")
    race(Call("find_outliers", lambda: find_outliers(files, out=tmp_path / "out", threads=2)), gunzip(*files))


def test_cohort_unlabelled_strands(race, tmp_path):
    """Bismark's usual file, with a row for each cytosine."""

    def by_cytosine(text):
        return re.sub(rb"(\w+)\t(\d+)\t(\d+)(.*\n)", rb"\1\t\2\t\2\4\1\t\3\t\3\4", text)

    files = rewritten("by cytosine", "100k CpGs by 20", by_cytosine)
    race(Call("find_outliers", lambda: find_outliers(files, out=tmp_path / "out", threads=2)), gunzip(*files))


def test_score_one_sample(race, tmp_path):
    *others, patient = counts(LARGE)
    fastmotif("cohort", *others[:5], out=tmp_path / "model")()
    race(fastmotif("score", tmp_path / "model", patient, out=tmp_path / "out"), IMPORTS)


@pytest.mark.parametrize("method", ["predictive", "borealis"])
def test_power(race, tmp_path, method):
    race(fastmotif("power", "--method", method, out=tmp_path / "out"), IMPORTS)


@pytest.mark.parametrize("name", [LARGE, WIDE])
def test_cohort_scaling(name, record, tmp_path):
    record("Towards 64 threads", **scaling("cohort", *counts(name), folder=tmp_path))


@pytest.mark.skipif(not os.environ.get("FASTMOTIF_WHOLE_GENOME"), reason="needs 10 GB and a few minutes")
def test_whole_genome(record, tmp_path):
    """28 million CpGs by 20 samples: the million-CpG cohort over and over, on chromosomes of other names."""

    def make(folder):
        for file in counts(LARGE):
            text = gzip.decompress(file.read_bytes())
            autosomes = text[: text.index(b"chrX")]
            with igzip.open(folder / file.name, "wb") as genome:
                genome.write(text)
                for copy in range(1, round(GENOME_COPIES * len(text) / len(autosomes))):
                    genome.write(autosomes.replace(b"chr", b"c%02d" % copy))

    timing = fastmotif("cohort", cached("cohort genome", make), out=tmp_path / "out")()
    sizes = [
        sum(path.stat().st_size for path in tmp_path.glob(f"out/{part}")) for part in ("counts/*", "model.*")
    ]
    record(
        "A whole genome",
        seconds=f"{timing.seconds:.0f}",
        **{"CPU seconds": f"{timing.cpu_seconds:.0f}", "peak MB": f"{timing.peak_mb:.0f}"},
        **{"counts GB": f"{sizes[0] / 1e9:.1f}", "model GB": f"{sizes[1] / 1e9:.1f}"},
    )
