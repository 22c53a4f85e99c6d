"""The method of Beckmann et al. 2014."""

import csv
import gzip

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy import stats

import pacbio
from commands import refuse, succeed
from fastmotif.engine.motifs.kmers import KmerTable
from fastmotif.engine.motifs.pattern import Motif
from fastmotif.engine.motifs.two_phase import Thresholds, fit_gamma, neighbours, select_motifs
from fastmotif.engine.simulate.reads import Organism, simulate_reads


def scan(folder, out, *options, reads="reads.bam", reference="reference.fa"):
    inputs = folder / reads, "--control", folder / "control.bam", "--reference", folder / reference
    succeed("scan", *inputs, "--method", "two-phase", "--out", out, *options)
    llrs = {
        (row["kmer"], row["position"]): row["llr"] for row in pq.read_table(out / "kmers.parquet").to_pylist()
    }
    return pacbio.found_motifs(out), llrs


def test_llrs_are_squared_t_statistics_of_the_site_medians(tmp_path):
    rng = np.random.default_rng(1)
    bases = pacbio.random_bases(rng, 3000)
    header, medians = pacbio.header_of({"one": bases}), []
    pacbio.write_fasta(tmp_path / "reference.fa", {"one": bases})
    for name in ("reads.bam", "control.bam"):
        reads = [pacbio.random_read(rng, header, bases) for _ in range(200)]
        pacbio.write_bam(tmp_path / name, header, reads)
        medians.append(pacbio.slow_medians(reads, bases))
    found, llrs = scan(tmp_path, tmp_path / "out", "--min-k", 3, "--max-k", 6)
    assert len(llrs) == sum(k * 4**k for k in range(3, 7))
    assert not found
    for kmer, position in [("ACG", 1), ("GATC", 2), ("TTGC", 4), ("CAGGT", 3), ("ACCGTA", 6), ("GGGCAT", 2)]:
        sites = pacbio.motif_sites(bases, kmer, position)
        native, control = ([own[site] for site in sites if site in own] for own in medians)
        if min(len(native), len(control)) > 3:
            t = stats.ttest_ind(native, control).statistic
            assert llrs[kmer, position] == pytest.approx(t * abs(t), rel=1e-3)
        else:
            assert llrs[kmer, position] is None


@pytest.mark.parametrize("shape", [0.05, 0.5, 3, 200])
def test_the_gamma_fit_matches_scipy(shape):
    values = np.random.default_rng(2).gamma(shape, 2, 3000)
    assert fit_gamma(values) == pytest.approx(stats.gamma.fit(values, floc=0)[::2], rel=1e-6)


def test_neighbours_share_the_modified_base():
    motif = Motif("GGATC", 3)
    assert neighbours(motif, 4) == {Motif("GGAT", 3), Motif("GATC", 2)}
    assert neighbours(motif, 5) == {Motif(f"{b}GGAT", 4) for b in "ACGT"} | {
        Motif(f"GATC{b}", 2) for b in "ACGT"
    }
    assert len(neighbours(motif, 7)) == 3 * 16
    assert neighbours(Motif("ACGTT", 1), 4) == {Motif("ACGT", 1)}


def test_the_second_phase_takes_only_a_neighbour_that_stands_out():
    table = KmerTable()
    llrs = np.random.default_rng(3).normal(size=table.bounds[-1])
    llrs *= np.abs(llrs)

    def plant(motif, llr):
        table.part(llrs, len(motif.pattern))[
            int(motif.pattern.translate(str.maketrans("ACGT", "0123")), 4), motif.position - 1
        ] = llr

    for number, motif in enumerate(
        sorted({n for k in table.lengths for n in neighbours(Motif("GGATC", 3), k)})
    ):
        plant(motif, 200 + number % 7 * 10)
    plant(Motif("GGATC", 3), 5000)
    plant(Motif("GATCC", 2), 4000)
    plant(Motif("TCCAGG", 4), 900)
    plant(Motif("TCCAGGA", 4), 800)
    calls = select_motifs(table, llrs, Thresholds())
    assert {str(call.motif): call.phase for call in calls} == {
        "GGATC:3": 1,
        "GATCC:2": 2,
        "TCCAGG:4": 1,
        "TCCAGGA:4": 2,
    }
    assert len(select_motifs(table, llrs, Thresholds(neighbour=1e-300))) == 4
    plant(Motif("GATCC", 2), 300)
    assert "GATCC:2" not in {str(call.motif) for call in select_motifs(table, llrs, Thresholds())}


def test_plain_motifs_are_found_on_their_own_strand(tmp_path):
    simulate_reads(
        Organism(["ACCACC:4", "GATC:2"], coverage=2, length=500_000), out=tmp_path / "in", control=1
    )
    found, llrs = scan(tmp_path / "in", tmp_path / "out")
    assert {"ACCACC:4", "GATC:2"} <= set(found)
    assert float(found["GATC:2"]["llr"]) == pytest.approx(llrs["GATC", 2], rel=1e-5)
    assert float(found["GATC:2"]["p_adjusted"]) < 1e-6
    assert abs(llrs["GGTGGT", 3]) < 15 < 100 < llrs["ACCACC", 4]


def test_a_real_plasmid_agrees_with_the_authors_program(public_data, tmp_path):
    folder = public_data / "pacbio" / "plasmid"
    found, llrs = scan(folder, tmp_path / "out", reads="native.bam", reference="ref.fa")
    with gzip.open(folder / "emmckmer_llr.tsv.gz", "rt") as file:
        pairs = [
            (float(row["llr"]), llrs[row["kmer"], int(row["position"])])
            for row in csv.DictReader(file, delimiter="\t")
        ]
    pairs = np.array([pair for pair in pairs if pair[1] is not None])
    assert list(found) == ["GATC:2"]
    assert np.corrcoef(pairs.T)[0, 1] > 0.998
    assert pairs[:, 1].max() == pytest.approx(pairs[:, 0].max(), rel=0.01)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ((), "--control"),
        (("--max-k", 12), "--max-k"),
        (("--gamma-p", 0), "--gamma-p"),
        (("--motif", "GATC:2"), "--motif"),
    ],
)
def test_impossible_options_are_refused(demo, tmp_path, options, words):
    reads = demo / "reads" / "reads.bam", "--reference", demo / "reads" / "reference.fa"
    assert words in refuse(
        "scan", *reads, "--method", "two-phase", *options, "--out", tmp_path / "out", code=2
    )
