"""BAM and FASTA files as users have them: the same answer, a count of what was skipped, or one clear line."""

import array
import gzip
import random

import pysam
import pytest

import pacbio
from commands import refuse, succeed
from fastmotif import open_result
from fastmotif.engine.simulate.reads import Organism, simulate_reads


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    organism = Organism(["GATC:2", "CAGAG:4"], coverage=25, length=60_000)
    return simulate_reads(
        organism, out=tmp_path_factory.mktemp("reads") / "in", control=1, read_length=3000
    ).folder


def tables(out, *arguments):
    succeed("scan", *arguments, "--out", out)
    result = open_result(out)
    assert "GATC" in result.table("motifs")["motif"].to_pylist()
    return {name: result.table(name) for name in ("motifs", "sites", "kmers")}


@pytest.mark.parametrize("mode", ["pooled", "two-phase", "no reference"])
def test_results_depend_on_neither_threads_nor_order_nor_files(folder, tmp_path, mode):
    options = (
        []
        if mode == "no reference"
        else ["-r", folder / "reference.fa", "--control", folder / "control.bam", "--method", mode]
    )
    header, reads = pacbio.load_bam(folder / "reads.bam")
    random.Random(1).shuffle(reads)
    halves = [pacbio.write_bam(tmp_path / f"half {n}.bam", header, reads[n::2]) for n in range(2)]
    expected = tables(tmp_path / "out", folder / "reads.bam", *options, "--threads", 1)
    assert tables(tmp_path / "out", folder / "reads.bam", *options, "--threads", 2) == expected
    assert tables(tmp_path / "out", *halves, *options, "--threads", 64) == expected


def test_a_reference_may_be_gzipped_lower_case_and_saved_on_windows(folder, tmp_path):
    name, *lines = (folder / "reference.fa").read_text().splitlines()
    bases = "".join(lines).lower()
    text = "\r\n".join(
        [f"\ufeff{name} a description", *(bases[at : at + 70] for at in range(0, len(bases), 70)), "", ""]
    )
    (tmp_path / "my ref.gz").write_bytes(gzip.compress(text.encode()))
    expected = tables(tmp_path / "out", folder / "reads.bam", "-r", folder / "reference.fa")
    assert tables(tmp_path / "out", folder / "reads.bam", "-r", tmp_path / "my ref.gz") == expected


def test_unusable_reads_are_skipped_and_counted(folder, tmp_path):
    header, reads = pacbio.load_bam(folder / "reads.bam")
    expected = tables(
        tmp_path / "out",
        pacbio.write_bam(tmp_path / "rest.bam", header, reads[7:]),
        "-r",
        folder / "reference.fa",
    )
    reads[0].set_tag("ip", None)
    reads[1].set_tag("ip", reads[1].get_tag("ip")[1:])
    reads[2].set_tag("ip", array.array("B"))
    reads[3].is_secondary = reads[4].is_unmapped = reads[5].is_duplicate = True
    reads[6].mapping_quality, reads[7].mapping_quality = 0, 255
    assert (
        tables(
            tmp_path / "out",
            pacbio.write_bam(tmp_path / "all.bam", header, reads),
            "-r",
            folder / "reference.fa",
        )
        == expected
    )
    assert open_result(tmp_path / "out").run["skipped"] == {
        "reads without kinetics": 2,
        "reads whose kinetics have the wrong length": 1,
        "secondary alignments": 1,
        "unaligned reads": 1,
        "reads marked as duplicates or as failed": 1,
        "reads of low mapping quality": 1,
    }


@pytest.mark.parametrize("by", ["read group", "barcode"])
def test_several_samples_are_never_pooled_silently(folder, tmp_path, by):
    header, native = pacbio.load_bam(folder / "reads.bam")
    _, control = pacbio.load_bam(folder / "control.bam")
    groups = (
        [{"ID": "0", "SM": "wild type"}, {"ID": "1", "SM": "amplified"}]
        if by == "read group"
        else [{"ID": "0"}]
    )
    for number, reads in enumerate([native, control]):
        for read in reads:
            read.set_tag("RG", groups[number % len(groups)]["ID"])
            read.set_tag("bc", array.array("H", [number, number]) if by == "barcode" else None)
    both = pacbio.write_bam(tmp_path / "both.bam", header.to_dict() | {"RG": groups}, native + control)
    names, reference = (
        ("wild type", "amplified") if by == "read group" else ("0--0", "1--1"),
        ("-r", folder / "reference.fa"),
    )
    line = refuse("scan", both, *reference, "-o", tmp_path / "out")
    assert all(word in line for word in (*names, "--sample", "both.bam"))
    assert names[0] in refuse("scan", both, *reference, "--sample", "typo", "-o", tmp_path / "out", code=2)
    expected = tables(tmp_path / "out", folder / "reads.bam", *reference, "--control", folder / "control.bam")
    assert (
        tables(
            tmp_path / "out",
            both,
            *reference,
            "--sample",
            names[0],
            "--control",
            both,
            "--control-sample",
            names[1],
        )
        == expected
    )
    tables(tmp_path / "out", both, *reference, "--all-samples")
    assert open_result(tmp_path / "out").run["used"]["reads"] == len(native + control)


DAMAGES = {
    "cut short": lambda data: data[: len(data) // 2],
    "file is cut short": lambda data: data[:-28],
    "damaged": lambda data: data[:200_000] + bytes(8) + data[200_008:],
    "empty": lambda data: b"",
    "not a BAM": lambda data: b"@read\nACGTACGTACGTACGTACGT\n+\nIIIIIIIIIIIIIIIIIIII\n",
}


@pytest.mark.parametrize("cause", DAMAGES)
def test_a_damaged_bam_is_refused_and_leaves_nothing(folder, tmp_path, cause):
    (tmp_path / "bad.bam").write_bytes(DAMAGES[cause]((folder / "reads.bam").read_bytes()))
    line = refuse("scan", tmp_path / "bad.bam", "-r", folder / "reference.fa", "-o", tmp_path / "out")
    assert "bad.bam" in line
    assert cause in line
    assert [path.name for path in tmp_path.iterdir()] == ["bad.bam"]


def test_reads_without_kinetics_are_told_the_cure(folder, tmp_path):
    header, reads = pacbio.load_bam(folder / "reads.bam")
    for read in reads:
        read.set_tag("ip", None)
    line = refuse("scan", pacbio.write_bam(tmp_path / "bare.bam", header, reads), "-o", tmp_path / "out")
    assert all(word in line for word in ("bare.bam", "no kinetics", "--strip"))


WRONG_REFERENCES = {
    "lacks": lambda name, bases: {"other": bases},
    "another length": lambda name, bases: {name: bases + "A"},
    "do not match": lambda name, bases: {name: bases[:30_000] + bases[30_001:] + "A"},
    "differ in": lambda name, bases: {
        name: "".join("A" if at % 50 == 0 else base for at, base in enumerate(bases))
    },
    "two contigs": lambda name, bases: {name: bases, f"{name} again": bases},
    "no sequence": lambda name, bases: {},
    "more than letters": lambda name, bases: {name: "1,2,3"},
}


@pytest.mark.parametrize("cause", WRONG_REFERENCES)
def test_a_wrong_reference_is_refused(folder, tmp_path, cause):
    name, *lines = (folder / "reference.fa").read_text().splitlines()
    wrong = pacbio.write_fasta(tmp_path / "wrong.fa", WRONG_REFERENCES[cause](name[1:], "".join(lines)))
    line = refuse("scan", folder / "reads.bam", "-r", wrong, "-o", tmp_path / "out")
    assert "wrong.fa" in line
    assert cause in line


def test_a_reference_that_is_cut_short_is_refused(folder, tmp_path):
    (tmp_path / "cut.fa.gz").write_bytes(gzip.compress((folder / "reference.fa").read_bytes())[:9000])
    assert "cut short" in refuse(
        "scan", folder / "reads.bam", "-r", tmp_path / "cut.fa.gz", "-o", tmp_path / "out"
    )


def test_one_file_given_twice_is_refused(folder, tmp_path):
    assert "twice" in refuse(
        "scan", folder / "reads.bam", folder / "reads.bam", "-o", tmp_path / "out", code=2
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("bases", ["A", "GATTACA" * 3, "T" * 3000, "N" * 100 + "ACGT" * 30, "TA" * 2000])
@pytest.mark.parametrize(
    "command", ["scan", "scan alone", "scan control", "scan two-phase", "bin", "bin two-phase"]
)
def test_next_to_no_sequence_is_a_normal_run(tmp_path, bases, command):
    read = pysam.AlignedSegment(header := pacbio.header_of({"a/b:c|d": bases}))
    read.query_name, read.query_sequence, read.cigartuples = "read", bases, [(0, len(bases))]
    read.reference_id, read.reference_start, read.mapping_quality = 0, 0, 60
    read.set_tag("ip", array.array("B", [at * 7 % 40 for at in range(len(bases))]))
    bam, reference = (
        pacbio.write_bam(tmp_path / "a.bam", header, [read]),
        pacbio.write_fasta(tmp_path / "a.fa", {"a/b:c|d": bases}),
    )
    options = {
        "scan": ["-r", reference, "--motif", "GATC:2"],
        "scan alone": [],
        "scan control": ["-r", reference, "--control", bam],
        "scan two-phase": ["-r", reference, "--control", bam, "--method", "two-phase"],
        "bin": ["-r", reference],
        "bin two-phase": ["-r", reference, "--control", bam, "--method", "two-phase", "--clusters", 2],
    }[command]
    if command == "bin two-phase":
        assert "fewer --clusters" in refuse("bin", bam, *options, "-o", tmp_path / "out")
    else:
        succeed(command.split()[0], bam, *options, "-o", tmp_path / "out")
        assert len(open_result(tmp_path / "out").table("motifs")) == 0
