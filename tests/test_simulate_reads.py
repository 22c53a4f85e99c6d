"""The simulator's files, read back with pysam."""

from collections import defaultdict

import numpy as np
import pysam
import pytest

from commands import read_rows, refuse, succeed
from fastmotif.engine.simulate.reads import Organism, random_organisms, simulate_reads

FRAMES = np.r_[0:64, 64:192:2, 192:448:4, 448:960:8]
COMPLEMENTS = str.maketrans("ACGT", "TGCA")


def records(path):
    with pysam.AlignmentFile(path, check_sq=False) as file:
        return list(file)


def sequences(path):
    with pysam.FastxFile(path) as file:
        return {record.name: record.sequence for record in file}


def log_ipds(path):
    """The mean log IPD of each (contig, position from 1, strand that was timed)."""
    seen = defaultdict(list)
    for read in records(path):
        own, other = "+-" if read.is_reverse else "-+"
        for tag, strand in (("ip", own), ("fi", own), ("ri", other)):
            if read.has_tag(tag):
                logs = np.log(FRAMES[read.get_tag(tag)] + 1.0)[:: -1 if strand == "+" else 1]
                for index, position in read.get_aligned_pairs(matches_only=True):
                    seen[read.reference_name, position + 1, strand].append(logs[index])
    return {site: np.mean(logs) for site, logs in seen.items()}


def rise(native, control, sites, offset=0):
    moved = [
        (s["contig"], s["pos"] + (offset if s["strand"] == "+" else -offset), s["strand"]) for s in sites
    ]
    return np.mean([native[site] - control[site] for site in moved if site in native and site in control])


@pytest.mark.parametrize("hifi", [False, True])
def test_the_modified_base_is_slow_and_echoes_to_its_5_prime_side(tmp_path, hifi):
    organism = Organism(["GAC:2:0.5"], coverage=8, length=20_000)
    result = simulate_reads(organism, out=tmp_path / "sim", hifi=hifi, control=1, read_length=1000)
    native, control = (log_ipds(result.folder / name) for name in ("reads.bam", "control.bam"))
    sites = result.table("true_sites").to_pylist()
    marked = [site for site in sites if site["methylated"]]
    (truth,) = result.table("true_motifs").to_pylist()
    assert truth["fraction"] == pytest.approx(0.5, abs=0.07)
    for strand in "+-":
        on_strand = [site for site in marked if site["strand"] == strand]
        assert rise(native, control, on_strand) == pytest.approx(np.log(truth["ipd_ratio"]), abs=0.3)
    assert 0.15 < rise(native, control, marked, -5) < 0.55
    assert abs(rise(native, control, marked, 5)) < 0.15
    assert abs(rise(native, control, [site for site in sites if not site["methylated"]])) < 0.15


def test_unmethylated_molecules_dilute_the_signal(tmp_path):
    organism = Organism(["GAC:2"], coverage=10, length=10_000)
    result = simulate_reads(organism, out=tmp_path / "sim", control=1, unmethylated=0.75, read_length=300)
    native, control = (log_ipds(result.folder / name) for name in ("reads.bam", "control.bam"))
    assert rise(native, control, result.table("true_sites").to_pylist()) == pytest.approx(0.4, abs=0.15)


def test_alignments_and_truth_agree_with_the_reference(tmp_path):
    members = [Organism(["GAAGNNNTA:3"], 6, 60_000, 0.3, plasmids=1), Organism(["CCWGG:1"], 2, 60_000, 0.7)]
    result = simulate_reads(members, out=tmp_path / "sim", contig_length=10_000, read_length=1000)
    reference = sequences(result.folder / "reference.fa")
    covered = dict.fromkeys(reference, 0)
    reads = records(result.folder / "reads.bam")
    for read in reads:
        position, index, contig = read.reference_start, 0, reference[read.reference_name]
        for operation, count in read.cigartuples:
            if operation in (pysam.CEQUAL, pysam.CDIFF):
                pairs = zip(read.query_sequence[index : index + count], contig[position:], strict=False)
                assert [a == b for a, b in pairs] == [operation == pysam.CEQUAL] * count
            position += count * (operation != pysam.CINS)
            index += count * (operation != pysam.CDEL)
        covered[read.reference_name] += read.reference_length
    pysam.index(str(result.folder / "reads.bam"))  # fails unless sorted

    contigs = result.table("true_contigs").to_pylist()
    assert [contig["plasmid"] for contig in contigs].count(True) == 1
    for name, member in zip(("organism_1", "organism_2"), members, strict=True):
        own = [c["contig"] for c in contigs if c["organism"] == name and not c["plasmid"]]
        genome = "".join(reference[contig] for contig in own)
        assert len(genome) == member.length
        assert (genome.count("G") + genome.count("C")) / len(genome) == pytest.approx(member.gc, abs=0.015)
        assert sum(covered[contig] for contig in own) / len(genome) == pytest.approx(member.coverage, rel=0.2)
    for site in result.table("true_sites").to_pylist():
        base = reference[site["contig"]][site["pos"] - 1]
        modified = base if site["strand"] == "+" else base.translate(COMPLEMENTS)
        assert modified == site["motif"][site["position"] - 1]


def test_unaligned_subreads_are_the_aligned_ones_as_sequenced(tmp_path):
    aligned, unaligned = (
        records(
            simulate_reads(
                Organism(length=5000), out=tmp_path / str(wanted), aligned=wanted, passes=4, read_length=500
            ).folder
            / "reads.bam"
        )
        for wanted in (True, False)
    )
    assert all(read.is_unmapped for read in unaligned)
    assert [(r.get_forward_sequence(), r.get_tag("ip")) for r in aligned] == [
        (r.query_sequence, r.get_tag("ip")) for r in unaligned
    ]
    assert len({read.get_tag("zm") for read in aligned}) == len(aligned) / 4
    assert [read.is_reverse for read in aligned[:4]] in ([True, False] * 2, [False, True] * 2)


def test_a_given_genome_keeps_its_names_and_a_strain_differs_by_one_percent(tmp_path):
    first = simulate_reads([Organism(name="a", coverage=0), Organism(strain_of="a")], out=tmp_path / "two")
    one, other = sequences(first.folder / "reference.fa").values()
    assert np.mean([a != b for a, b in zip(one, other, strict=True)]) == pytest.approx(0.01, abs=0.001)
    (tmp_path / "given.fa").write_text(f">chr|1 a description\n{one[:5000].lower()}\n")
    succeed("simulate", "reads", "--genome", tmp_path / "given.fa", "--out", tmp_path / "sim")
    assert sequences(tmp_path / "sim" / "reference.fa") == {"chr|1": one[:5000]}


def test_the_seed_alone_decides_the_reads(tmp_path):
    def simulated(*options):
        out = tmp_path / "".join(options)
        succeed(
            "simulate", "reads", "--organism", "GATC:2@8", "--random-organisms", 2, "--out", out, *options
        )
        assert {row["organism"] for row in read_rows(out / "true_contigs.tsv")} == {
            f"organism_{n}" for n in "123"
        }
        return (out / "reads.bam").read_bytes()

    assert simulated("--threads", "1") == simulated("--threads", "5") != simulated("--seed", "1")


def test_random_organisms_have_valid_motifs(tmp_path):
    members = random_organisms(100, coverage=0, length=1000)
    result = simulate_reads(members, out=tmp_path / "sim")
    assert len(result.table("true_motifs")) == sum(len(member.motifs) for member in members) > 200


@pytest.mark.parametrize(
    "options",
    [
        ("--motif", "GATC:1"),
        ("--motif", "GATC:2:m4C"),
        ("--motif", "GATC:2:1.5"),
        ("--motif", "GAXC:2"),
        ("--organism", "GATC:2@deep"),
        ("--unmethylated", "75"),
        ("--gc", "50"),
        ("--coverage", "nan"),
    ],
)
def test_impossible_requests_are_refused(tmp_path, options):
    refuse("simulate", "reads", "--out", tmp_path / "sim", *options, code=2)
    assert not list(tmp_path.iterdir())
