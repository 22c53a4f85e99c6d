"""Comparable samples only: sex, groups, samples that are off everywhere, and verdicts on targets."""

import gzip

import numpy as np
import pytest

from cohorts import Cohort, analyse, by_sample, columns, coverage_text, found, write_bed
from commands import read_rows, refuse
from fastmotif.engine.formats.results import open_result
from fastmotif.engine.simulate.cohort import simulate_cohort


def with_sexes(males, samples=8, signs=("y", "depth", "methylation")):
    """The first `males` samples are male, and show it by the `signs`."""
    cohort = Cohort(samples, 400, ("chr1", "chr2", "chrX", "chrY"))
    x, y = cohort.chrom == "chrX", cohort.chrom == "chrY"
    if "methylation" in signs:
        cohort.level[x, males:] = cohort.draw(np.maximum(cohort.mu[x], 0.45), samples - males)
    if "depth" in signs:
        cohort.depth[x | y, :males] //= 2
    cohort.depth[y, males * ("y" in signs) :] = 0
    return cohort


def write_sheet(path, **described):
    rows = [list(described), *zip(*described.values(), strict=True)]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return path


@pytest.mark.parametrize(
    ("signs", "male"),
    [
        (("y", "depth", "methylation"), "male"),
        (("depth", "methylation"), "male"),
        (("methylation",), "unclear"),
        (("y",), "male"),
    ],
)
def test_a_lone_male_does_not_light_up_x_and_is_not_called_normal(tmp_path, signs, male):
    cohort = with_sexes(1, signs=signs)
    targets = write_bed(tmp_path / "targets.bed", [cohort.place(900, 15), cohort.place(100, 15)])
    out = analyse(tmp_path, *cohort.write(tmp_path / "in"), "--targets", targets, "--max-p", 1)
    assert [row["sex"] for row in by_sample(out).values()] == [male] + ["female"] * 7
    assert found(out) == []
    tests = columns(out / "outliers.parquet")
    assert set(tests["sample"][tests["chrom"] == "chrX"]) == set(cohort.names[1:])
    verdicts = [(row["status"], row["reason"]) for row in read_rows(out / "targets.tsv")]
    assert verdicts[:2] == [("not tested", "too few samples of its sex"), ("normal", "")]
    assert set(verdicts[2:]) == {("normal", "")}
    assert any("Not tested on chrX" in line and "s0" in line for line in open_result(out).summary)
    scored = analyse(tmp_path, out, tmp_path / "in" / "s0.cov", command="score", name="scored")
    assert "chrX and chrY not tested: too few samples of its sex" in by_sample(scored)["s0"]["note"]


def test_each_sex_has_its_own_model_in_the_cohort_and_in_scoring(tmp_path):
    cohort = with_sexes(6, samples=11)
    place = cohort.place(900, 20)
    cohort.level[900:920] = np.where(np.arange(11) < 6, 0.02, 0.45)
    cohort.level[900:920, [0, 1]] = 0.5  # normal in a female
    files = cohort.write(tmp_path / "in")
    model = analyse(tmp_path, *files[1:-1])
    assert found(model) == [("s1", *place)]
    scored = analyse(tmp_path, model, files[0], files[-1], command="score", name="scored")
    assert found(scored) == [("s0", *place)]
    assert [row["sex"] for row in by_sample(scored).values()] == ["male", "female"]


def test_a_few_x_sites_tell_no_sex_until_the_sheet_does(tmp_path):
    cohort = with_sexes(1)
    cohort.depth[830:] = 0
    files = cohort.write(tmp_path / "in")
    out = analyse(tmp_path, *files)
    assert "chrX" not in columns(out / "model.parquet")["chrom"]
    assert "its sex is unknown" in by_sample(out)["s3"]["note"]
    sheet = write_sheet(tmp_path / "sheet.csv", sample=cohort.names, sex="MFFFFFFF")
    model = columns(analyse(tmp_path, *files, "--sample-sheet", sheet) / "model.parquet")
    assert model["samples"][model["chrom"] == "chrX"].tolist() == [7] * 30


def test_a_sheet_that_contradicts_the_data_is_pointed_out(tmp_path):
    cohort = with_sexes(4)
    sheet = write_sheet(tmp_path / "sheet.csv", file=cohort.write(tmp_path / "in"), sex="MMMFFFFF")
    notes = [row["note"] for row in by_sample(analyse(tmp_path, "--sample-sheet", sheet)).values()]
    assert notes == [""] * 3 + ["given as female, but looks male"] + [""] * 4


def test_groups_are_compared_within_themselves(tmp_path):
    cohort = Cohort(samples=14)
    place = cohort.plant([0, *range(7, 14)], 400)  # normal in the second tissue
    groups = ["blood"] * 7 + ["skin"] * 5 + ["brain"] * 2
    files = cohort.write(tmp_path / "in")
    sheet = write_sheet(tmp_path / "sheet.csv", sample=cohort.names, group=groups)
    assert found(analyse(tmp_path, *files)) == []
    out = analyse(tmp_path, *files, "--sample-sheet", sheet)
    assert found(out) == [("s0", *place)]
    assert by_sample(out)["s13"]["note"] == "not tested: too few samples in its group"
    assert "--group" in refuse("score", out, files[13], "--out", tmp_path / "no", code=2)
    for group, expected in (("Blood", [("s13", *place)]), ("skin", [])):
        assert (
            found(analyse(tmp_path, out, files[13], "--group", group, command="score", name="new"))
            == expected
        )
    assert "no row for" in refuse(
        "cohort", *files, "--sample-sheet", write_sheet(sheet, sample=["s0"]), "--out", out
    )


def test_two_real_cell_types(public_data, tmp_path):
    folder = public_data / "cpg" / "arthritis"
    design = read_rows(folder / "design.tsv")
    names, groups = ([row[name] for row in design] for name in ("ID", "T_cell"))
    sheet = write_sheet(tmp_path / "sheet.csv", sample=names, group=groups)
    out = analyse(tmp_path, folder / "samples", "--sample-sheet", sheet)
    model = columns(out / "model.parquet")
    assert np.diff(np.unique(model["pos"])).min() > 1  # the strands became one site
    assert model["mu"][model["group"] == "1"].mean() > model["mu"][model["group"] == "0"].mean() + 0.03
    assert not any(row["flagged"] == "true" for row in by_sample(out).values())
    groups[names.index("2")] = "0"  # a T cell among monocytes
    swapped = analyse(
        tmp_path,
        folder / "samples",
        "--sample-sheet",
        write_sheet(sheet, sample=names, group=groups),
        name="swapped",
    )
    assert "2" not in {sample for sample, *_ in found(out)}
    assert "2" in {sample for sample, *_ in found(swapped)}


@pytest.fixture(scope="module")
def spoilt(tmp_path_factory):
    """s0 was not fully converted, s1 and s2 are another tissue, s3 is shallow, and s4 has a region."""
    folder, cohort = tmp_path_factory.mktemp("spoilt"), Cohort(samples=10, sites=4000, spacing=200)
    place = cohort.plant([4], 1000)
    cohort.level[:, 0] += 0.08 * (1 - cohort.level[:, 0])
    differs = np.arange(4000) // 20 % 5 == 1
    cohort.level[differs, 1:3] = 1 - cohort.level[differs, 1:3]
    cohort.depth[:, 3] //= 10
    files = cohort.write(folder / "in")
    return cohort, files, analyse(folder, *files), place


def test_samples_that_are_off_everywhere_are_flagged_kept_and_left_out_of_the_reference(spoilt):
    cohort, _, out, place = spoilt
    rows = by_sample(out)
    assert [name for name, row in rows.items() if row["flagged"] == "true"] == ["s0", "s1", "s2"]
    assert "conversion" in rows["s0"]["note"]
    assert "tissue" in rows["s1"]["note"]
    regions = read_rows(out / "regions.tsv")
    assert found(out)[0] == ("s4", *place)
    marks = [row["flagged"] for row in regions]
    assert marks == sorted(marks)
    assert marks.count("true") > 20
    assert columns(out / "model.parquet")["samples"].max() == 7
    depth, methylated = cohort.depth[:, 5], cohort.methylated[:, 5]
    figures = [float(rows["s5"][name]) for name in ("sites", "coverage", "mean_methylation", "tested")]
    assert figures == pytest.approx(
        [4000, depth.mean(), methylated.sum() / depth.sum(), np.sum(depth >= 10)], rel=1e-5
    )


def test_a_new_sample_is_judged_too(spoilt, tmp_path):
    _, files, _, _ = spoilt
    model = analyse(tmp_path, *files[5:], name="model")
    flags = [
        row["flagged"] for row in by_sample(analyse(tmp_path, model, *files[:5], command="score")).values()
    ]
    assert flags == ["true"] * 3 + ["false"] * 2


def test_a_failed_conversion_among_hundreds(tmp_path):
    simulate_cohort(out=tmp_path / "in", samples=210, sites=5000, events=0, depth=15)
    files = sorted((tmp_path / "in" / "samples").iterdir())
    rows = [line.split() for line in gzip.decompress(files[0].read_bytes()).decode().splitlines()]
    random = np.random.default_rng(1)
    spoilt = [
        (c, int(p), int(x) + random.binomial(int(u), 0.08), int(x) + int(u)) for c, p, _, _, x, u in rows
    ]
    files[0].write_text(coverage_text(spoilt))
    flagged = [name for name, row in by_sample(analyse(tmp_path, *files)).items() if row["flagged"] == "true"]
    assert flagged == ["s001"]


def test_a_small_panel_flags_nobody(tmp_path):
    cohort = Cohort(sites=600, spacing=20)
    cohort.level[:, 0] = 1 - cohort.level[:, 0]
    out = analyse(tmp_path, *cohort.write(tmp_path / "in"))
    assert by_sample(out)["s0"]["flagged"] == "false"
    assert {sample for sample, *_ in found(out)} == {"s0"}


def test_every_sample_gets_a_verdict_at_every_target(tmp_path):
    cohort = Cohort()
    ranges = [
        (*cohort.plant([0], 300), "region"),
        (*cohort.plant([1], 600, 1), "one CpG"),
        ("chr1", 1, 900, "no CpG"),
    ]
    ranges.append(("chr7", 1, 900, "absent"))
    cohort.level[600, 1] = 0.95
    cohort.depth[300:312, 2:6] = 0
    cohort.depth[300:312, 3], cohort.depth[300:303, 4] = 1, 40
    cohort.depth[300:312, 5] = 300
    files = cohort.write(tmp_path / "in")
    targets = write_bed(tmp_path / "targets.bed", ranges)
    rows = read_rows(analyse(tmp_path, *files, "--targets", targets) / "targets.tsv")
    status = {target: [row["status"] for row in rows if row["target"] == target] for *_, target in ranges}
    assert status["region"] == ["outlying", "normal", *["not tested"] * 3, *["normal"] * 3]
    assert status["one CpG"] == ["normal", "outlying", *["normal"] * 6]
    assert status["no CpG"] == status["absent"] == ["not tested"] * 8
    assert (float(rows[0]["level"]), float(rows[0]["cohort_level"])) == pytest.approx((0.55, 0.03), abs=0.06)
    assert int(rows[0]["reads"]) == cohort.depth[300:312, 0].sum()
    assert "--targets" in refuse(
        "cohort", *files, "--targets", targets, "--method", "borealis", "-o", tmp_path, code=2
    )
