"""The default method: its p-values against a slow twin and against chance, and its regions."""

import numpy as np
import pytest
from scipy.stats import betabinom

from cohorts import Cohort, analyse, by_sample, columns, contents, found, write_bed
from commands import read_rows, refuse
from fastmotif.engine.cohort import CohortSettings, distribution, find_outliers, grid, load_range, shelf
from fastmotif.engine.cohort.scoring import Job, predict
from fastmotif.engine.cohort.strata import Stratum
from fastmotif.engine.formats.results import open_result
from fastmotif.engine.simulate.cohort import simulate_cohort
from fastmotif.kernels.predictive import MU, SIGMA, STRAY


def twin_p(methylated, depth, sample):
    """Leave the sample out by really leaving it out, on the whole grid."""
    shapes = MU.astype(float) / SIGMA, (1 - MU.astype(float)) / SIGMA
    weights = grid.BASE_PRIOR.copy()
    for x, n in np.delete(np.c_[methylated, depth], sample, axis=0):
        weights *= (1 - STRAY) * betabinom.pmf(x, n, *shapes) + STRAY / (n + 1)
    weights = (1 - grid.WIDER_SHARE) * weights + np.bincount(grid.WIDER, grid.WIDER_SHARE * weights)
    x, n = methylated[sample], depth[sample]
    masses = betabinom.pmf(np.arange(n + 1)[:, None], n, *shapes) @ weights / weights.sum()
    tail, other_end = min((masses[: x + 1].sum(), masses[-1]), (masses[x:].sum(), masses[0]))
    return tail if tail < min(0.05, other_end) else min(1, 2 * tail)


@pytest.mark.parametrize("samples", [3, 12])
def test_p_values_against_a_twin(samples):
    random = np.random.default_rng(samples)
    depth = random.integers(1, 60, (25, samples))
    level = np.where(
        random.random(depth.shape) < 0.1, random.random(depth.shape), random.beta(0.5, 0.5, (25, 1))
    )
    methylated, everyone = random.binomial(depth, level), np.ones(samples, bool)
    stratum = Stratum(0, None, None, everyone, everyone, 3, grid.log_weights(grid.BASE_PRIOR))
    job = Job(None, CohortSettings(min_depth=1), [stratum], 60)
    p = predict(job, stratum, distribution.as_sites(methylated, depth))[1].p.reshape(depth.shape)
    expected = [[twin_p(x, n, sample) for sample in range(3)] for x, n in zip(methylated, depth, strict=True)]
    assert np.min(expected) < 0.01
    assert p[:, :3] == pytest.approx(np.array(expected), rel=0.06)


@pytest.mark.parametrize(("samples", "depth"), [(3, 30), (12, 12), (40, 600)])
def test_p_values_are_calibrated_at_every_level(tmp_path, samples, depth):
    cohort = Cohort(samples, 90_000 // samples, depth=depth)
    mu = cohort.random.choice([0.002, 0.02, 0.5, 0.97, 0.998], len(cohort.pos))
    cohort.level = cohort.draw(mu, samples, cohort.random.choice([0.003, 0.02, 0.1], (len(mu), 1)))
    out = analyse(tmp_path, *cohort.write(tmp_path / "in"), "--max-p", 0.01, "--min-depth", 1)
    tests = columns(out / "outliers.parquet")
    level = mu[np.searchsorted(cohort.pos, tests["pos"])]
    for own in ([0.002, 0.02], [0.5], [0.97, 0.998]):
        for alpha in (0.01, 0.001):
            allowed = alpha * samples * np.isin(mu, own).sum()
            assert (
                np.count_nonzero(np.isin(level, own) & (tests["p"] <= alpha))
                < 1.2 * allowed + 3 * allowed**0.5
            )
    assert len(tests["p"]) > 0.15 * 0.01 * cohort.depth.size
    assert found(out) == []


def test_regions_in_a_cohort_with_correlated_neighbours_and_gaps(tmp_path):
    truth = simulate_cohort(out=tmp_path / "in", samples=16, sites=40_000, events=100, covered=0.9, seed=3)
    regions = found(analyse(tmp_path, tmp_path / "in" / "samples"))
    events = [tuple(row.values())[:4] for row in truth.table("truth").to_pylist()]
    hits = np.array([[r[:2] == e[:2] and r[2] <= e[3] and r[3] >= e[2] for e in events] for r in regions])
    assert hits.any(axis=0).mean() > 0.8
    assert hits.any(axis=1).mean() > 0.88


def test_nothing_planted_gives_next_to_nothing(tmp_path):
    simulate_cohort(out=tmp_path / "in", samples=20, sites=30_000, events=0)
    out = analyse(tmp_path, tmp_path / "in" / "samples")
    assert len(found(out)) <= 3
    assert all(row["flagged"] == "false" for row in by_sample(out).values())


def test_patient_72_comes_first(public_data, tmp_path):
    out = analyse(tmp_path, public_data / "cpg/borealis/samples")
    first, *others = read_rows(out / "regions.tsv")
    assert (first["sample"], first["direction"]) == ("patient_72", "hyper")
    assert (int(first["start"]), int(first["end"])) == pytest.approx((24_780_133, 24_780_784), abs=50)
    assert float(first["q"]) < 1e-4
    assert sum(float(row["q"]) <= 0.05 for row in others) <= 3
    assert all(row["departure"] == "" for row in by_sample(out).values())  # too few loci to judge by


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    """Two siblings share one region; a third sample has one of its own, and a lone CpG."""
    folder, cohort = tmp_path_factory.mktemp("family"), Cohort(chromosomes=("chr1", "chr2"))
    shared, own = cohort.plant([1, 2], 200), cohort.plant([5], 2000, 20)
    cohort.plant([5], 700, 1)
    cohort.depth[2005:2008, 5] = 0
    files = cohort.write(folder / "in")
    return cohort, files, analyse(folder, *files), shared, own


def test_a_region_says_who_shares_it_and_by_how_much(family):
    cohort, _, out, shared, own = family
    assert sorted(found(out)) == [("s1", *shared), ("s2", *shared), ("s5", *own)]
    rows = {row["sample"]: row for row in read_rows(out / "regions.tsv")[:3]}
    assert [rows[name]["shared_with"] for name in ("s1", "s2", "s5")] == ["s2", "s1", ""]
    assert (rows["s5"]["cpgs"], rows["s5"]["direction"]) == ("17", "hyper")
    level = cohort.methylated[2000:2020, 5].sum() / cohort.depth[2000:2020, 5].sum()
    assert float(rows["s5"]["level"]) == pytest.approx(level, abs=1e-5)
    assert float(rows["s5"]["cohort_level"]) == pytest.approx(0.03, abs=0.02)
    assert f"chr2\t{own[1] - 1}\t{own[2]}\ts5\t" in (out / "regions.bed").read_text()
    assert cohort.pos[700] in columns(out / "outliers.parquet")["pos"]


def test_stored_counts_come_back_for_plots(family):
    cohort, _, out, _, own = family
    stretch = load_range(open_result(out), "2", *own[1:])
    counts = stretch.counts.to_pydict()
    covered = cohort.depth[2000:2020] > 0
    assert counts["methylated"] == cohort.methylated[2000:2020][covered].tolist()
    assert counts["depth"] == cohort.depth[2000:2020][covered].tolist()
    assert stretch.model_for("s5")["pos"].to_pylist() == cohort.pos[2000:2020].tolist()


@pytest.mark.parametrize("method", ["predictive", "borealis"])
def test_threads_windows_and_the_order_of_files_leave_no_trace(tmp_path, method, monkeypatch):
    cohort = Cohort(samples=6, sites=2500, chromosomes=("chr1", "chr2"), spacing=400)
    crossings = np.flatnonzero(np.diff(cohort.pos >> 16) == 1)  # a window can end at each
    places = [cohort.plant([0], site - before) for before, site in enumerate(crossings[:12])]
    places.append(cohort.plant([3], 3000, 700))  # which spans several
    files = cohort.write(tmp_path / "in")
    options = {"method": method, "max_p": 0.05, "targets": None, "borealis_tables": True}
    if method == "predictive":
        options["targets"] = write_bed(tmp_path / "targets.bed", places)
    whole = find_outliers(files, out=tmp_path / "whole", threads=1, **options).folder
    monkeypatch.setattr(shelf, "PART_BYTES", 500)
    cut = find_outliers(files[::-1], out=tmp_path / "cut", threads=64, window_bytes=1, **options).folder
    assert contents(cut) == contents(whole)
    tables = [{path.name: path.read_text() for path in folder.glob("borealis/*")} for folder in (cut, whole)]
    assert tables[0] == tables[1] != {}
    if method == "predictive":
        assert (cut / "targets.tsv").read_text() == (whole / "targets.tsv").read_text()
        assert ("s3", *places[-1]) in found(cut)
        assert sum(sample == "s0" for sample, *_ in found(cut)) == 12


def test_what_half_the_cohort_has_is_no_outlier(tmp_path):
    cohort = Cohort(samples=20)
    common = cohort.plant(list(range(10)), 400)
    rarer = cohort.plant(list(range(4)), 800)
    out = analyse(tmp_path, *cohort.write(tmp_path / "in"))
    assert sorted(sample for sample, *place in found(out) if tuple(place) == rarer) == cohort.names[:4]
    assert not any(start <= common[2] and end >= common[1] for *_, start, end in found(out, q=1))
    assert open_result(out).run["skipped"]["regions that over a third of the samples have"] >= 7


def test_a_small_shift_is_no_region_however_sure(tmp_path):
    cohort = Cohort(depth=500, sites=600)
    place = cohort.plant([0], 300, 30)
    cohort.level[300:330, 0] = 0.17
    files = cohort.write(tmp_path / "in")
    assert found(analyse(tmp_path, *files)) == []
    assert found(analyse(tmp_path, *files, "--min-shift", 0.1)) == [("s0", *place)]


def test_shallow_reads_still_add_up_to_a_region(tmp_path):
    cohort = Cohort(samples=12, depth=3)
    chrom, start, end = cohort.plant([4], 500, 40)
    ((sample, *place),) = found(analyse(tmp_path, *cohort.write(tmp_path / "in")))
    assert (sample, *place) == ("s4", chrom, pytest.approx(start, abs=400), pytest.approx(end, abs=400))


def test_annotation_names_genes_promoters_and_features(family, tmp_path):
    _, files, _, shared, own = family
    genes = [("1", shared[1] + 50, shared[2] + 9000, "+", "AHEAD"), ("1", 1001, shared[1] - 2001, "-", "FAR")]
    genes += [("2", 1001, own[2] + 600, "-", "AROUND"), ("2", own[2] + 2000, own[2] + 3000, "+", "NEXT")]
    gtf = tmp_path / "genes.gtf"
    lines = (
        f'{c}\t.\tgene\t{s}\t{e}\t.\t{strand}\t.\tgene_id "g"; gene_name "{name}";\n'
        for c, s, e, strand, name in genes
    )
    gtf.write_text("#!genome-build GRCh38.p14\n" + "".join(lines))
    bed = write_bed(
        tmp_path / "dmrs.bed",
        [("chr2", own[2], own[2] + 5, "=DMR"), ("chr2", own[2] + 1, own[2] + 5, "past")],
    )
    out = analyse(
        tmp_path, *files, "--annotation", gtf, "--annotation", bed, "--genome-build", "hg38", "--max-p", 0.1
    )
    named = {
        row["sample"]: (row["genes"], row["promoters"], row["features"])
        for row in read_rows(out / "regions.tsv")[:3]
    }
    assert named["s1"] == ("AHEAD", "AHEAD", "")
    assert named["s5"] == ("AROUND", "NEXT", "'=DMR")
    sites = columns(out / "outliers.parquet")
    inside = (sites["chrom"] == "chr1") & (sites["pos"] >= genes[0][1]) & (sites["pos"] <= genes[0][2])
    assert inside.any()
    assert ((sites["genes"] == "AHEAD") == inside).all()
    line = refuse("cohort", *files, "--annotation", gtf, "--genome-build", "hg19", "--out", tmp_path / "no")
    assert "genes.gtf" in line
    assert "GRCh38" in line
    elsewhere = write_bed(tmp_path / "yeast.bed", [("IV", 1, 9)])
    for option in ("--annotation", "--exclude", "--targets"):
        assert "yeast.bed: shares no chromosome" in refuse(
            "cohort", *files, option, elsewhere, "--out", tmp_path / "no"
        )


def test_excluded_sites_are_left_out_by_either_base(family, tmp_path):
    cohort, files, _, shared, own = family
    pos = cohort.pos
    snps = [("1", pos[10], pos[10]), ("1", pos[20] + 1, pos[20] + 1), ("1", pos[30] - 1, pos[30] - 1)]
    lists = (
        write_bed(tmp_path / "a.bed", snps),
        write_bed(tmp_path / "b.bed", [shared, ("chr1", pos[203], pos[204])]),
    )
    out = analyse(tmp_path, *files, "--exclude", lists[0], "--exclude", lists[1])
    assert found(out) == [("s5", *own)]
    assert (
        columns(out / "model.parquet")["pos"].tolist() == np.delete(pos, [10, 20, *range(200, 212)]).tolist()
    )
    assert open_result(out).run["skipped"] == {"sites excluded": 14}
