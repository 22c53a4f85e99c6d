"""Files as users have them give the clean answer; wrong ones are refused by name."""

import gzip
import random
import resource
import shutil
import subprocess

import numpy as np
import pytest

from cohorts import Cohort, analyse, by_sample, columns, contents, coverage_text
from commands import COMMAND, refuse
from count_files import WRITERS, Cpg, count_text, random_cpgs
from fastmotif.engine.cohort import find_outliers, ingest, load_range
from fastmotif.engine.formats.results import open_result

EVERY_P = ("--max-p", 1)


def stranded_samples(count, positions=None):
    """Samples with the same sites, each of which has at least one read on the plus strand in sample 0."""
    sites = random_cpgs(300, chroms=("chr1", "chr2", "chr10"))
    sites = [(c.chrom, c.pos) for c in sites] if positions is None else [("chr1", pos) for pos in positions]
    samples = [random_cpgs(3 * len(sites), seed) for seed in range(count)]
    samples[0] = [cpg._replace(plus=(2, 7)) for cpg in samples[0]]
    return [
        [Cpg(*site, cpg.plus, cpg.minus) for site, cpg in zip(sites, own, strict=False)] for own in samples
    ]


def write(folder, samples, varieties):
    folder.mkdir()
    for number, (cpgs, variety) in enumerate(zip(samples, varieties, strict=False)):
        (folder / f"s{number}.txt").write_text(count_text(variety, cpgs))
    return folder


def test_the_same_counts_in_every_format_give_one_result(tmp_path):
    samples = stranded_samples(len(WRITERS))
    clean = analyse(
        tmp_path, write(tmp_path / "in", samples, ["bismark-merged"] * 99), *EVERY_P, name="clean"
    )
    mixed = analyse(tmp_path, write(tmp_path / "mixed", samples, WRITERS), *EVERY_P)
    assert contents(mixed) == contents(clean)
    assert len({row["format"] for row in by_sample(mixed).values()}) >= 10
    scored = analyse(tmp_path, clean, tmp_path / "mixed", command="score", name="scored")
    assert {row["in_model"] for row in by_sample(scored).values()} == {"true"}


# CGCG, and CpGs whose two cytosines fall either side of where a window can end.
AWKWARD = [11, 13, 15, 40, 32_767, 65_535, 65_537, 131_070, 131_072, *range(140_000, 140_300, 7)]


def write_reference(path, positions):
    bases = bytearray(b"a" * 141_000)
    for pos in positions:
        bases[pos - 1 : pos + 1] = b"cg"
    path.write_bytes(b">1 a chromosome\n" + bases + b"\n")
    return path


def test_the_cohort_or_a_reference_settles_unlabelled_strands(tmp_path):
    samples = stranded_samples(4, AWKWARD)
    clean = contents(analyse(tmp_path, write(tmp_path / "clean", samples, ["bismark-merged"] * 4), *EVERY_P))
    plain = write(tmp_path / "plain", samples, ["bismark"] * 4)
    by_cohort = find_outliers(plain, out=tmp_path / "out", max_p=1, window_bytes=1)
    assert contents(by_cohort.folder) == clean
    assert "by pairing the cohort's adjacent rows" in by_cohort.summary[-1]
    apart = analyse(tmp_path, plain, "--keep-strands", "--min-samples", 2)
    assert {11, 12} <= set(columns(apart / "model.parquet")["pos"])

    only_minus = [[cpg._replace(plus=(0, 0), minus=cpg.both) for cpg in own] for own in samples]
    minus = write(tmp_path / "minus", only_minus, ["bismark"] * 4)
    reference = write_reference(tmp_path / "genome.fa", AWKWARD)
    by_reference = analyse(tmp_path, minus, *EVERY_P, "--reference", reference)
    assert contents(by_reference) == clean
    assert "by the reference" in open_result(by_reference).summary[-1]
    write_reference(reference, [pos + 3 for pos in AWKWARD[3:]])
    assert "s0.txt: only 4% of its rows lie on a CpG" in refuse(
        "cohort", minus, "--reference", reference, "-o", tmp_path / "no"
    )


@pytest.fixture
def files(tmp_path):
    return Cohort(samples=5, sites=700, chromosomes=("chr1", "chr2", "chr10")).write(tmp_path / "in")


def edit(path, change):
    path.write_text("".join(change(path.read_text().splitlines(keepends=True))))


def moved(distance):
    def move(line):
        chrom, start, end, rest = line.split("\t", 3)
        return f"{chrom}\t{int(start) + distance}\t{int(end) + distance}\t{rest}"

    return lambda lines: map(move, lines)


def test_order_spelling_and_layout_do_not_matter(files, tmp_path, monkeypatch):
    clean = contents(analyse(tmp_path, *files, *EVERY_P))
    monkeypatch.setattr(ingest, "SORTED_ROWS", 1)
    monkeypatch.setattr(ingest, "CHUNK_BYTES", 100)
    edit(files[0], lambda lines: random.Random(1).sample(lines, len(lines)))
    edit(files[1], lambda lines: [line.removeprefix("chr") for line in reversed(lines)])
    for file in files:  # as BOREALIS has them: a folder a sample, here with a file a chromosome
        (folder := tmp_path / "by sample" / file.stem).mkdir(parents=True)
        lines = file.read_text().splitlines(keepends=True)
        for chrom in {line.split()[0] for line in lines}:
            own = "".join(line for line in lines if line.split()[0] == chrom)
            (folder / f"{chrom}.cov.gz").write_bytes(gzip.compress(own.encode()))
        (folder / "splitting_report.txt").write_text("Bismark's own report")
    assert contents(analyse(tmp_path, tmp_path / "by sample", *EVERY_P)) == clean


def test_contigs_that_only_some_samples_have(files, tmp_path):
    edit(files[0], lambda lines: [line for line in lines if line.startswith("chr2")])
    edit(files[1], lambda lines: [*lines, coverage_text([("a:b|c/d", 2**31 - 9, 300, 70_000)])])
    result = open_result(analyse(tmp_path, *files))
    assert set(result.table("model")["samples"].to_pylist()) == {4, 5}
    assert result.run["skipped"] == {"sites covered by fewer than 3 samples": 1}
    stored = load_range(result, "a:b|c/d", 1, 2**31).counts.to_pylist()
    assert stored == [{"sample": "s1", "pos": 2**31 - 9, "methylated": 300, "depth": 70_000}]


@pytest.mark.parametrize("command", ["cohort", "score"])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda lines: [*lines, lines[5]], "repeated rows"),
        (moved(1), "one base after"),
        (moved(-1), "one base before"),
        (moved(7919), "another genome build"),
        (moved(50_000_000), "shares no site"),
        (lambda lines: ["scaffold_" + line for line in lines], "shares no site"),
    ],
)
def test_a_sample_that_does_not_fit_is_refused(files, tmp_path, command, change, cause):
    others = files[1:] if command == "cohort" else [analyse(tmp_path, *files[1:])]
    edit(files[0], change)
    line = refuse(command, *others, files[0], "--out", tmp_path / "no")
    assert line.startswith(f"fastmotif: {files[0]}: ")
    assert cause in line
    assert not (tmp_path / "no").exists()


def test_two_builds_in_equal_shares_are_refused(files, tmp_path):
    for file in files[:2]:
        edit(file, moved(7919))
    assert "another genome build" in refuse("cohort", *files[:4], "--out", tmp_path / "no")


@pytest.mark.parametrize("distance", [-1, 1])
@pytest.mark.parametrize("others", ["bismark", "bismark-merged"])
def test_a_shift_is_not_mistaken_for_the_other_strand(tmp_path, others, distance):
    folder = write(tmp_path / "in", stranded_samples(4), ["bismark", others, others, others])
    edit(folder / "s0.txt", moved(distance))
    assert "s0.txt: its sites lie one base" in refuse("cohort", folder, "--out", tmp_path / "no")


def test_sparse_samples_are_not_mistaken_for_another_build(tmp_path):
    cohort = Cohort(samples=12, sites=6000)
    cohort.depth *= cohort.random.random(cohort.depth.shape) < 0.08
    model = columns(analyse(tmp_path, *cohort.write(tmp_path / "in")) / "model.parquet")
    assert len(model["pos"]) == np.count_nonzero((cohort.depth > 0).sum(axis=1) >= 3)


def test_truncated_files_and_doubled_samples(files, tmp_path):
    out = ("--out", tmp_path / "no")
    (cut := tmp_path / "cut.cov.gz").write_bytes(gzip.compress(files[0].read_bytes())[:-300])
    assert "cut.cov.gz: " in refuse("cohort", *files[1:], cut, *out)
    assert "given twice" in refuse("cohort", *files, files[0], *out)
    assert "has the sample name" in refuse("cohort", *files, shutil.copy(files[0], tmp_path / "s0.txt"), *out)
    assert "missing.cov" in refuse("cohort", *files, tmp_path / "missing.cov", *out)
    assert "s0.cov: is not modkit" in refuse("cohort", *files, "--format", "modkit", *out)
    twice = analyse(tmp_path, *files, shutil.copy(files[0], tmp_path / "twin.cov"))
    assert by_sample(twice)["twin"]["note"] == "the same counts as another sample"


def test_no_site_with_a_model_is_a_success_that_says_so(tmp_path):
    cohort = Cohort(samples=3, sites=90)
    cohort.depth[np.arange(90), np.arange(90) % 3] = 0
    result = open_result(analyse(tmp_path, *cohort.write(tmp_path / "in")))
    assert [len(result.table(name)) for name in ("model", "outliers", "regions", "samples")] == [0, 0, 0, 3]
    assert result.summary[0].startswith("Nothing was tested")


def test_more_samples_than_open_files(tmp_path):
    Cohort(samples=150, sites=40).write(tmp_path / "in")
    subprocess.run(
        [*COMMAND, "cohort", tmp_path / "in", "--out", tmp_path / "out", "--threads", "2", "--quiet"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40)),
        check=True,
    )
    assert len(by_sample(tmp_path / "out")) == 150
