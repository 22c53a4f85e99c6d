"""New samples against a saved cohort."""

import json
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

from cohorts import Cohort, analyse, by_sample, columns, contents, found
from commands import read_rows, refuse


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A model of the first six samples, whose files are then gone. s0 and s6 have a region each."""
    folder, cohort = (
        tmp_path_factory.mktemp("saved"),
        Cohort(samples=16, sites=3000, chromosomes=("chr1", "chr2")),
    )
    cohort.names[:6] = [f"secret{number}" for number in range(6)]
    places = cohort.plant([0], 100), cohort.plant([6], 4000)
    files = cohort.write(folder / "in")
    out = analyse(folder, *files[:6], "--max-p", 1, "--genome-build", "hg38")
    files[0] = files[0].rename(folder / "renamed.cov")
    for file in files[1:6]:
        file.unlink()
    return out, files, places


def test_the_model_file_alone_scores_and_names_nobody(saved, tmp_path):
    out, files, places = saved
    shared = shutil.copy(out / "model.parquet", tmp_path / "shared.parquet")
    assert b"secret" not in shared.read_bytes()
    assert pq.read_schema(shared).names == [
        "chrom",
        "pos",
        "mu",
        "sigma",
        "samples",
        "group",
        "sex",
        "posterior",
    ]
    alone = analyse(tmp_path, shared, files[6], command="score")
    assert found(alone) == [("s6", *places[1])]
    assert by_sample(alone)["s6"]["in_model"] == "false"
    assert contents(analyse(tmp_path, out, files[6], command="score", name="folder")) == contents(alone)
    together = analyse(tmp_path, shared, *files[6:], command="score", name="together")
    assert read_rows(together / "regions.tsv")[0] == read_rows(alone / "regions.tsv")[0]


def test_new_samples_get_calibrated_p_values(saved, tmp_path):
    out, files, _ = saved
    scored = analyse(tmp_path, out, *files[7:], "--max-p", 0.05, command="score")
    p, tests = (
        columns(scored / "outliers.parquet")["p"],
        sum(int(row["tested"]) for row in by_sample(scored).values()),
    )
    for alpha in (0.05, 0.001):
        assert 0.25 < np.count_nonzero(p <= alpha) / tests / alpha < 1.1
    assert found(scored) == []


def test_a_patient_already_in_the_model_is_noticed_and_taken_out(saved, tmp_path):
    out, files, places = saved
    scored = analyse(tmp_path, out, files[0], "--max-p", 1, command="score")
    assert by_sample(scored)["renamed"]["in_model"] == "true"
    assert found(scored) == [("renamed", *places[0])]
    inside = columns(out / "outliers.parquet")
    expected = inside["p"][inside["sample"] == "secret0"]
    ratio = (columns(scored / "outliers.parquet")["p"] / expected)[(expected < 0.02) & (expected > 1e-5)]
    assert 0.7 < np.median(ratio) < 1.4


def test_what_cannot_be_scored_against(saved, tmp_path):
    out, files, _ = saved

    def refused(model, *options):
        return refuse("score", model, files[6], *options, "--out", tmp_path / "no")

    assert "hg38" in refused(out, "--genome-build", "GRCh37")
    assert "is no model" in refused(files[7])
    assert "no fastmotif result" in refused(tmp_path)
    assert "damaged, or is no model" in refused(out / "outliers.parquet")
    assert "fastmotif cohort" in refused(analyse(tmp_path, out, files[7], command="score"))
    (tmp_path / "cut.parquet").write_bytes((out / "model.parquet").read_bytes()[:9000])
    assert "cut.parquet: is damaged" in refused(tmp_path / "cut.parquet")
    recipe = json.loads(pq.read_metadata(out / "model.parquet").metadata[b"fastmotif"]) | {
        "format_version": 99
    }
    newer = pq.read_table(out / "model.parquet").replace_schema_metadata({"fastmotif": json.dumps(recipe)})
    pq.write_table(newer, tmp_path / "newer.parquet")
    assert "upgrade" in refused(tmp_path / "newer.parquet")
    (tmp_path / "model.csv").write_text("chr,pos,mu,theta\nchr1,5,1.5,0\n")
    assert "mu from 0 to 1" in refused(tmp_path / "model.csv")
    assert not (tmp_path / "no").exists()
