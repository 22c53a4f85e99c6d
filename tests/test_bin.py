"""Mixtures with known truth."""

from collections import Counter, defaultdict

import pysam
import pytest

import pacbio
from commands import read_rows, refuse, succeed
from fastmotif import open_result
from fastmotif.engine.simulate.reads import Organism, simulate_reads

SIZE = 800_000
MIXTURE = [
    Organism(["GATC:2", "CTGCAG:5"], coverage=18, length=SIZE, name="common", plasmids=2),
    Organism(["GGATC:3", "GATCC:2"], coverage=1.5, length=SIZE, gc=0.6, name="rare"),
    Organism(
        ["RAATTY:3", "GCAAGG:4", "GGRCA:5"], coverage=4, length=SIZE, gc=0.35, name="strain 1", plasmids=2
    ),
    Organism(["RAATTY:3", "GCAAGG:4", "GKAAYG:4"], coverage=4, strain_of="strain 1", name="strain 2"),
    Organism([], coverage=4, length=SIZE, gc=0.66, name="plain"),
]


@pytest.fixture(scope="module")
def truth(tmp_path_factory):
    return simulate_reads(
        MIXTURE, out=tmp_path_factory.mktemp("mixture") / "in", contig_length=30_000, read_length=4000, seed=1
    )


def run(truth, out, *options):
    succeed(
        "bin",
        truth.folder / "reads.bam",
        "--reference",
        truth.folder / "reference.fa",
        *options,
        "--out",
        out,
    )
    return {row["contig"]: row for row in read_rows(out / "bins.tsv")}


def placed_right(truth, rows):
    """Each organism's bin, and the share of all bases that lie in their organism's."""
    lengths = defaultdict(Counter)
    for contig in truth.table("true_contigs").to_pylist():
        lengths[contig["organism"]][rows[contig["contig"]]["bin"]] += contig["length"]
    bins = {name: counts.most_common(1)[0][0] for name, counts in lengths.items()}
    return bins, sum(lengths[name][own] for name, own in bins.items()) / sum(
        c.total() for c in lengths.values()
    )


def motifs_by_bin(out):
    motifs = defaultdict(set)
    for row in read_rows(out / "motifs.tsv"):
        motifs[row["bin"]].add(f"{row['motif']}:{row['position']}")
    return motifs


@pytest.fixture(scope="module")
def binned(truth, tmp_path_factory):
    out = tmp_path_factory.mktemp("binned") / "out"
    return out, run(truth, out, "--threads", 1)


def test_each_organism_gets_one_bin_with_its_motifs(truth, binned):
    out, rows = binned
    bins, share = placed_right(truth, rows)
    assert len(set(bins.values())) == len({row["bin"] for row in rows.values()} - {""}) == len(MIXTURE)
    assert share > 0.97
    assert {name: motifs_by_bin(out)[own] for name, own in bins.items()} == {
        o.name: set(o.motifs) for o in MIXTURE
    }
    for contig in truth.table("true_contigs").to_pylist():
        row = rows[contig["contig"]]
        assert row["host"] in ("", bins[contig["organism"]])
        assert not (row["host"] and contig["organism"] == "plain")
        assert row["host"] or not contig["plasmid"]


def test_files_for_other_tools_agree_with_the_table(truth, binned):
    out, rows = binned
    assembly = {record.name: record.sequence for record in pysam.FastxFile(truth.folder / "reference.fa")}
    placed = {contig: row["bin"] for contig, row in rows.items() if row["bin"]}
    assert dict(line.split("\t") for line in (out / "contig2bin.tsv").read_text().splitlines()) == placed
    written = {
        r.name: (path.stem, r.sequence) for path in (out / "bins").iterdir() for r in pysam.FastxFile(path)
    }
    assert written == {contig: (own, assembly[contig]) for contig, own in placed.items()}
    own = placed_right(truth, rows)[0]["common"]
    profile = [
        row
        for row in open_result(out).table("profiles").to_pylist()
        if row["motif"] == "CTGCAG" and row["sites"] > 10
    ]
    assert all((row["level"] > 2) == (rows[row["contig"]]["bin"] == own) for row in profile)
    assert len(profile) > 20


def test_the_result_does_not_depend_on_threads(truth, binned, tmp_path):
    assert run(truth, tmp_path / "out", "--threads", 64) == binned[1]
    assert (tmp_path / "out" / "motifs.tsv").read_text() == (binned[0] / "motifs.tsv").read_text()


def test_given_bins_are_checked_and_plasmids_get_hosts(truth, tmp_path):
    names = {"common": "../up", "rare": "=1+1", "strain 1": "A", "strain 2": "a", "plain": "plain"}
    contigs = truth.table("true_contigs").to_pylist()
    given = {contig["contig"]: names[contig["organism"]] for contig in contigs if not contig["plasmid"]}
    misplaced = [c["contig"] for c in contigs if c["organism"] == "strain 2" and c["length"] > 20_000][:3]
    given |= dict.fromkeys(misplaced, "A")
    (tmp_path / "bins.tsv").write_text("".join(f"{contig}\t{name}\n" for contig, name in given.items()))
    run(truth, tmp_path / "out", "--bins", tmp_path / "bins.tsv")
    rows = {row["contig"]: row for row in open_result(tmp_path / "out").table("bins").to_pylist()}
    assert {contig: row["bin"] for contig, row in rows.items() if row["bin"]} == given
    assert {contig: row["host"] for contig, row in rows.items() if row["suspect"]} == dict.fromkeys(
        misplaced, "a"
    )
    assert all(rows[c["contig"]]["host"] == names[c["organism"]] for c in contigs if c["plasmid"])
    assert len({path.name.lower() for path in (tmp_path / "out" / "bins").iterdir()}) == len(names)
    assert "\t=1+1" not in (tmp_path / "out" / "bins.tsv").read_text()


def test_a_plasmid_that_fits_two_bins_has_no_host(tmp_path):
    twins = [Organism(["GATC:2"], coverage=8, length=600_000, gc=gc, plasmids=1) for gc in (0.35, 0.6)]
    truth = simulate_reads(twins, out=tmp_path / "in", contig_length=30_000)
    rows = run(truth, tmp_path / "out")
    bins, share = placed_right(truth, rows)
    assert len(set(bins.values())) == 2
    assert share > 0.9
    assert not any(row["host"] for row in rows.values())


@pytest.mark.parametrize("contig_length", [None, 5000])
def test_whole_genomes_and_short_contigs_are_both_sorted(tmp_path, contig_length):
    truth = simulate_reads(
        MIXTURE[1:3], out=tmp_path / "in", contig_length=contig_length, hifi=True, read_length=3000
    )
    rows = run(truth, tmp_path / "out")
    bins, share = placed_right(truth, rows)
    assert set(bins.values()) == {row["bin"] for row in rows.values()} - {""} == {"bin_1", "bin_2"}
    assert share > 0.93
    assert all(row["bin"] == row["host"] == "" for row in rows.values() if float(row["coverage"]) == 0)


def test_one_read_on_many_contigs_is_a_normal_run(truth, tmp_path):
    header, reads = pacbio.load_bam(truth.folder / "reads.bam")
    bam = pacbio.write_bam(tmp_path / "one.bam", header, reads[:1])
    succeed("bin", bam, "--reference", truth.folder / "reference.fa", "--out", tmp_path / "out")
    rows = read_rows(tmp_path / "out" / "bins.tsv")
    assert [row["contig"] for row in rows] == list(header.references)
    assert not any(row["bin"] for row in rows)


def test_the_published_pipeline_separates_three_organisms(tmp_path):
    motifs = ["GATC:2", "CTGCAG:5"], ["ACCAC:4"], ["GAGG:2"]
    truth = simulate_reads(
        [Organism(own, coverage=8, length=700_000) for own in motifs],
        out=tmp_path / "in",
        contig_length=50_000,
        control=1,
    )
    rows = run(
        truth,
        tmp_path / "out",
        "--method",
        "two-phase",
        "--clusters",
        3,
        "--control",
        truth.folder / "control.bam",
    )
    bins, share = placed_right(truth, rows)
    assert share > 0.9
    assert all(
        set(own) <= motifs_by_bin(tmp_path / "out")[bins[f"organism_{n}"]] for n, own in enumerate(motifs, 1)
    )
    assert all(bool(row["bin"]) == bool(row["pc1"]) == (int(row["length"]) > 10_000) for row in rows.values())


@pytest.mark.parametrize("options", [("--clusters", 3), ("--method", "two-phase")])
def test_clusters_go_with_the_published_method(truth, tmp_path, options):
    inputs = truth.folder / "reads.bam", "--reference", truth.folder / "reference.fa"
    assert "--clusters" in refuse("bin", *inputs, *options, "--out", tmp_path / "out", code=2)


@pytest.mark.parametrize("name", ["aligned.bam", "ipdSummary.csv.gz"])
def test_a_real_contig_is_a_bin_with_its_motifs(public_data, tmp_path, name):
    folder = public_data / "pacbio" / "soil"
    succeed("bin", folder / name, "--reference", folder / "ref.fa", "--out", tmp_path / "out")
    assert motifs_by_bin(tmp_path / "out") == {"bin_1": {"GATC:2", "SAGCTS:4"}}
