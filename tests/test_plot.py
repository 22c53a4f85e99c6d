"""Figures as files."""

import gzip
import resource
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from scipy import stats

import fastmotif
from commands import COMMAND, read_rows, refuse, succeed
from fastmotif.engine.report.plotting import figure_of


def texts(path):
    return {
        "".join(text.itertext()) for text in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")
    }


def rows_of(figure):
    """All the data of a figure."""
    if isinstance(figure, dict):
        yield from figure.get("data", {}).get("values", [])
        figure = [part for name, part in figure.items() if name != "data"]
    for part in figure if isinstance(figure, list) else []:
        yield from rows_of(part)


@pytest.fixture(scope="module")
def region(demo):
    return fastmotif.open_result(demo / "cohort").table("regions").to_pylist()[0]


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<svg"), ("PDF", b"%PDF")])
def test_the_suffix_chooses_the_format(demo, tmp_path, suffix, start):
    succeed("plot", demo / "scan", "GATC:2", "--out", tmp_path / f"figure.{suffix}")
    assert (tmp_path / f"figure.{suffix}").read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("result", "where", "label"),
    [
        ("scan", "ccwgg", "CCWGG:1"),
        ("scan", "coverage", "Share of sites"),
        ("cohort", "samples", "Mean methylation"),
        ("cohort", "calibration", "Observed −log10 p"),
    ],
)
def test_each_figure_of_a_report_can_be_saved(demo, tmp_path, result, where, label):
    assert label in texts(fastmotif.plot(demo / result, where, out=tmp_path / "figure.svg"))


def test_a_site_shows_each_samples_exact_interval_and_the_fitted_distribution(demo, region):
    result, counts = fastmotif.open_result(demo / "cohort"), {}
    for path in (demo / "counts" / "samples").iterdir():
        for line in gzip.decompress(path.read_bytes()).decode().splitlines():
            if line.startswith(f"{region['chrom']}\t{region['start']}\t"):
                methylated, unmethylated = map(int, line.split()[4:])
                counts[path.name.partition(".")[0]] = methylated, methylated + unmethylated
    rows = list(rows_of(figure_of(result, f"{region['chrom']}:{region['start']}")))
    drawn = {row["name"]: (row["low"], row["high"]) for row in rows if "name" in row}
    assert drawn.keys() == counts.keys()
    for name, (methylated, depth) in counts.items():
        assert drawn[name] == pytest.approx(
            stats.binomtest(methylated, depth).proportion_ci(method="exact"), abs=1e-4
        )

    (fit,) = (
        row
        for row in result.table("model").to_pylist()
        if (row["chrom"], row["pos"]) == (region["chrom"], region["start"])
    )
    chances = [row["chance"] for row in rows if "chance" in row]
    expected = stats.betabinom(len(chances) - 1, fit["mu"] / fit["sigma"], (1 - fit["mu"]) / fit["sigma"])
    assert chances == pytest.approx(expected.pmf(range(len(chances))), rel=1e-3)


def test_a_figure_of_one_sample_names_no_other(demo, region, tmp_path):
    samples = {row["sample"] for row in read_rows(demo / "cohort" / "samples.tsv")}
    site, out = f"{region['chrom']}:{region['start']}", tmp_path / "figure.svg"
    for where in (site, f"{site}-{region['end']}"):
        succeed("plot", demo / "cohort", where, "--sample", region["sample"], "--out", out)
        assert {name for name in samples if name in out.read_text(encoding="utf-8")} == {region["sample"]}
    succeed("plot", demo / "cohort", site, "--out", out)
    assert samples <= texts(out)


def test_a_place_can_be_typed_as_genome_browsers_show_it(demo, region):
    def drawn(where):
        return list(rows_of(figure_of(fastmotif.open_result(demo / "cohort"), where, region["sample"])))

    chrom, start, end = region["chrom"], region["start"], region["end"]
    plain = drawn(f"{chrom}:{start}-{end}")
    assert region["cpgs"] <= sum("reads" in row for row in plain)
    assert drawn(f"{chrom.removeprefix('chr')}:{start:,}–{end:,}") == plain
    assert drawn(f"{chrom}:{start + 1}") == drawn(f"{chrom}:{start}")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits the address space")
def test_a_limit_on_addresses_gives_a_message_and_no_crash(demo, tmp_path):
    process = subprocess.run(
        [*COMMAND, "plot", demo / "scan", "GATC:2", "--out", tmp_path / "figure.png"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (16 << 30, 16 << 30)),
        capture_output=True,
        text=True,
    )
    assert process.returncode == 1
    assert "ulimit -v" in process.stderr


def test_a_default_name_replaces_no_file(demo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "GATC_2.png").write_text("mine")
    assert "GATC_2_2.png" in succeed("plot", demo / "scan", "GATC:2").stdout
    assert (tmp_path / "GATC_2.png").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["scan", "GANTC:2"], 2, "GATC:2"),
        (["scan", "GATC:2", "--sample", "s01"], 2, "leave out --sample"),
        (["cohort", "LTB4R"], 2, "CHROM:POS"),
        (["cohort", "chr1:900-100"], 2, "ends before it starts"),
        (["cohort", "chr1:1"], 1, "no sample has reads"),
        (["cohort", "chr1:99999999999999999999"], 1, "no sample has reads"),
        (["cohort", "chr99:100"], 1, "chr99"),
        (["cohort", "chr1:100", "--sample", "nobody"], 2, "s01"),
        (["absent", "coverage"], 1, "no fastmotif result"),
    ],
)
def test_a_figure_that_cannot_be_drawn_is_refused(demo, tmp_path, arguments, code, said):
    assert said in refuse(
        "plot", demo / arguments[0], *arguments[1:], "--out", tmp_path / "figure.png", code=code
    )
    assert not list(tmp_path.iterdir())
