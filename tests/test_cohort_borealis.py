"""The published method: against BOREALIS's own output, a slow twin, and the paper's power table."""

import csv

import numpy as np
import pytest
from scipy.stats import false_discovery_control

from cohorts import Cohort, analyse, by_sample, columns, coverage_text
from commands import read_rows, refuse
from fastmotif.engine.cohort import distribution
from fastmotif.engine.formats.results import open_result

BOREALIS = ("--method", "borealis")


@pytest.fixture(scope="module")
def patients(public_data, tmp_path_factory):
    folder = public_data / "cpg" / "borealis" / "samples"
    return analyse(tmp_path_factory.mktemp("borealis"), folder, *BOREALIS, "--max-p", 1, "--borealis-tables")


def test_the_fit_is_the_exact_one(patients, public_data):
    exact = [
        row
        for row in read_rows(public_data / "cpg/borealis/expected/exact_fit.tsv")
        if int(row["samples"]) >= 5
    ]
    model = columns(patients / "model.parquet")
    for name in ("pos", "samples", "mu", "sigma"):
        assert model[name] == pytest.approx([float(row[name]) for row in exact], abs=1e-6)


def test_its_own_tables_match_where_borealis_is_sound(patients, public_data):
    expected = public_data / "cpg/borealis/expected"
    assert {path.name for path in (patients / "borealis").iterdir()} == {
        p.name for p in expected.glob("*chr14*")
    }
    name = "borealis_patient_72_chr14_DMLs.tsv"
    ours = {row["pos"]: row for row in read_rows(patients / "borealis" / name)}
    sound = [row for row in read_rows(expected / name) if row["pVal"] != "NA" and float(row["theta"]) > 1e-4]
    assert len(sound) > 50
    for row in sound:
        own = ours[row["pos"]]
        assert list(own) == list(row)
        assert [own[key] for key in ("chr", "x", "n", "isHypo")] == [
            row[key] for key in ("chr", "x", "n", "isHypo")
        ]
        assert float(own["effSize"]) == pytest.approx(float(row["effSize"]), abs=1e-3)
        assert row["x"] == "0" or float(own["pVal"]) == pytest.approx(float(row["pVal"]), rel=0.06)
    assert list(ours.values()) == sorted(ours.values(), key=lambda row: float(row["pVal"]))


def test_scoring_against_a_model_that_borealis_wrote(public_data, tmp_path):
    folder = public_data / "cpg/borealis"
    patient = folder / "samples/patient_72/patient_72.gz"
    out = analyse(tmp_path, folder / "expected/CpG_model_chr14.csv", patient, "--max-p", 1, command="score")
    ours = columns(out / "outliers.parquet")
    p = dict(zip(ours["pos"], ours["p"], strict=True))
    theirs = read_rows(folder / "expected/borealis_patient_72_chr14_DMLs.tsv")[:40]
    assert [p[int(row["pos"])] for row in theirs] == pytest.approx(
        [float(row["pVal"]) for row in theirs], rel=1e-6
    )


def test_a_saved_cohort_and_its_csv_give_the_same_p_values(patients, public_data, tmp_path):
    patient = public_data / "cpg/borealis/samples/patient_72/patient_72.gz"
    inside = columns(patients / "outliers.parquet")
    for name, model in (("folder", patients), ("csv", patients / "borealis/CpG_model_chr14.csv")):
        scored = columns(
            analyse(tmp_path, model, patient, "--max-p", 1, command="score", name=name) / "outliers.parquet"
        )
        assert scored["p"] == pytest.approx(inside["p"][inside["sample"] == "patient_72"], rel=1e-12)


@pytest.mark.parametrize(
    ("options", "fit_depth", "test_depth", "fewest", "smoothing"),
    [
        ((), 5, 10, 5, True),
        (("--min-fit-depth", 8, "--min-depth", 3, "--min-samples", 4, "--no-smoothing"), 8, 3, 4, False),
    ],
)
def test_every_cell_against_a_twin(tmp_path, options, fit_depth, test_depth, fewest, smoothing):
    cohort = Cohort(samples=6, sites=400, depth=8)
    cohort.depth[:40, :3] = 0
    out = analyse(tmp_path, *cohort.write(tmp_path / "in"), *BOREALIS, "--max-p", 1, *options)
    deep = cohort.depth >= fit_depth
    mu, sigma = distribution.fit(cohort.methylated * deep, cohort.depth * deep, smoothing=smoothing)
    fitted = deep.sum(axis=1) >= fewest
    assert columns(out / "model.parquet")["pos"].tolist() == cohort.pos[fitted].tolist()
    skipped = open_result(out).run["skipped"]
    assert skipped[f"sites covered by fewer than {fewest} samples"] >= 40
    assert sum(skipped.values()) == np.count_nonzero(~fitted)
    ours = columns(out / "outliers.parquet")
    for sample, name in enumerate(cohort.names):
        tested, own = fitted & (cohort.depth[:, sample] >= test_depth), ours["sample"] == name
        x, n = cohort.methylated[tested, sample], cohort.depth[tested, sample]
        p = distribution.p_value(x, n, mu[tested], sigma[tested])
        assert ours["p"][own] == pytest.approx(p)
        assert ours["q"][own] == pytest.approx(false_discovery_control(p))
        assert ours["effect"][own] == pytest.approx(x / n - mu[tested])


def test_q_counts_the_tests_that_are_not_kept(patients, public_data, tmp_path):
    every = columns(patients / "outliers.parquet")
    few = columns(analyse(tmp_path, public_data / "cpg/borealis/samples", *BOREALIS) / "outliers.parquet")
    assert len(few["q"]) > 0
    assert few["q"] == pytest.approx(every["q"][every["p"] <= 0.001], rel=0.035)


def test_three_samples_and_chosen_chromosomes(tmp_path):
    cohort = Cohort(samples=3, sites=100, chromosomes=("chr1", "chr2", "chr3"))
    files = cohort.write(tmp_path / "in")
    out = analyse(tmp_path, *files, *BOREALIS, "--chromosomes", "1,chr3")
    assert columns(out / "model.parquet")["chrom"].tolist() == ["chr1"] * 100 + ["chr3"] * 100
    assert "chr9" in refuse("cohort", *files, "--chromosomes", "chr9", "--out", tmp_path / "no", code=2)
    assert "needs 3 samples" in refuse("cohort", *files[:2], "--out", tmp_path / "no", code=2)


def test_names_stay_text_in_file_names_and_tables(tmp_path):
    chromosomes, names = ("../up", "=1+1", "a,b"), ("../../x", "A", "a")
    files = Cohort(samples=3, sites=30, chromosomes=chromosomes).write(tmp_path / "in")
    sheet = tmp_path / "sheet.tsv"
    sheet.write_text(
        "sample\tfile\n" + "".join(f"{name}\t{file}\n" for name, file in zip(names, files, strict=True))
    )
    out = analyse(tmp_path, "--sample-sheet", sheet, *BOREALIS, "--borealis-tables")
    assert set(by_sample(out)) == set(names)
    assert {path.name for path in tmp_path.iterdir()} == {"in", "out", "sheet.tsv"}
    assert len({path.name.lower() for path in (out / "borealis").iterdir()}) == 3 + 3 * 3
    first_cells = {
        list(csv.reader(path.read_text().splitlines()))[1][0] for path in out.glob("borealis/*.csv")
    }
    assert first_cells == {"../up", "'=1+1", "a,b"}


def test_a_depth_of_millions(tmp_path):
    for sample, methylated in enumerate((1_000_000, 1_010_000, 990_000, 1_003_000)):
        (tmp_path / f"s{sample}.cov").write_text(coverage_text([("chr1", 100, methylated, 4_000_000)]))
    model = columns(analyse(tmp_path, *sorted(tmp_path.glob("*.cov")), *BOREALIS) / "model.parquet")
    spread = np.var([1_000_000, 1_010_000, 990_000, 1_003_000]) / 4e6**2 / (0.25 * 0.75) - 1 / 4e6
    assert (model["mu"][0], model["sigma"][0]) == pytest.approx((0.2501875, spread), rel=0.01)


# Depth 30, from 4,000 runs of an independent implementation, by (outliers, fit) and cohort size.
PUBLISHED_POWER = {
    (1, "outside"): (0.91, 0.91, 0.93, 0.95, 0.96, 0.96),
    (1, "inside"): (0.00, 0.00, 0.67, 0.86, 0.94, 0.96),
    (2, "inside"): (0.00, 0.00, 0.10, 0.59, 0.87, 0.94),
    (3, "inside"): (None, 0.00, 0.01, 0.30, 0.79, 0.91),
}


def power(folder, *options):
    rows = read_rows(analyse(folder, "--depths", 30, *options, command="power") / "power.tsv")
    return {(int(row["outliers"]), row["fit"], int(row["samples"])): float(row["power"]) for row in rows}


def test_the_papers_power_table(tmp_path):
    expected = {
        (*design, size): share
        for design, shares in PUBLISHED_POWER.items()
        for size, share in zip((3, 5, 10, 20, 50, 100), shares, strict=True)
        if share is not None
    }
    assert power(tmp_path, *BOREALIS) == pytest.approx(expected, abs=0.03)


def test_the_default_method_is_not_masked_in_a_small_cohort(tmp_path):
    assert power(tmp_path, "--sizes", 5, "--runs", 2000)[1, "inside", 5] > 0.7
    assert power(tmp_path, "--sizes", 5, "--runs", 2000, "--level", 0.8, "--sigma", 0)[1, "inside", 5] < 0.05
    assert "--sizes" in refuse("power", "--sizes", "1", "--out", tmp_path / "no", code=2)
