"""CRAM, SAM, standard input and unaligned reads give what the aligned BAM gives."""

import gzip
import random
import select
import shutil
import socket
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pysam
import pytest

from commands import COMMAND, read_rows, refuse, succeed
from fastmotif.engine.formats import alignment
from fastmotif.engine.formats.converted import as_bam
from fastmotif.engine.formats.fasta import read_genome
from fastmotif.engine.formats.results import open_result
from fastmotif.engine.simulate.reads import Organism, simulate_reads

MOTIFS = {("GATC", "2"), ("CAGAG", "4")}  # the second has no mirror image to hide a wrong strand


def view(*arguments):
    pysam.view(*map(str, arguments), catch_stdout=False)


def simulate(folder, **options):
    organism = Organism(["GATC:2", "CAGAG:4"], coverage=5, length=40_000)
    simulate_reads(organism, out=folder, read_length=1500, contig_length=10_000, **options)
    return folder / "reads.bam", folder / "reference.fa"


def scan(out, *arguments):
    succeed("scan", *arguments, "--out", out, "--quiet")
    return read_rows(out / "motifs.tsv"), open_result(out).table("sites")


def motifs(answer):
    return {(row["motif"], row["position"]) for row in answer[0]}


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    folder = tmp_path_factory.mktemp("converted")
    bam, reference = simulate(folder / "simulated")
    indexed = shutil.copy(reference, folder)
    view("-C", "-T", indexed, "--output-fmt-option", "multi_seq_per_slice=1", "-o", folder / "cram", bam)
    view("-h", "-o", folder / "sam", bam)
    answer = scan(folder / "out", bam, "--reference", reference)
    assert motifs(answer) == MOTIFS
    cram, sam = (folder / "cram").read_bytes(), (folder / "sam").read_bytes()
    return SimpleNamespace(bam=bam, reference=reference, answer=answer, cram=cram, sam=sam)


@pytest.mark.parametrize("kind", ["CRAM", "SAM", "gzipped SAM"])
def test_other_containers_give_the_same_result(kind, case, tmp_path):
    reads, reference = tmp_path / "-my ##idx## reads.bam", tmp_path / "reference.fa.gz"
    reads.write_bytes({"CRAM": case.cram, "SAM": case.sam}.get(kind) or gzip.compress(case.sam, 1))
    reference.write_bytes(gzip.compress(case.reference.read_bytes(), 1))
    assert scan(tmp_path / "out", reads, "--reference", reference) == case.answer
    assert set(tmp_path.iterdir()) == {reads, reference, tmp_path / "out"}  # no index is left behind


def test_standard_input_gives_the_same_result(case, tmp_path):
    command = [*COMMAND, "scan", "-", "--reference", case.reference, "--out", tmp_path / "out"]
    subprocess.run(command, input=case.bam.read_bytes(), capture_output=True, check=True)
    assert read_rows(tmp_path / "out/motifs.tsv") == case.answer[0]


def refusal(content, tmp_path, *options):
    (tmp_path / "reads").write_bytes(content)
    line = refuse("scan", tmp_path / "reads", *options, "--out", tmp_path / "out")
    assert str(tmp_path / "reads") in line and not (tmp_path / "out").exists()
    return line


def test_damaged_files_are_refused(case, tmp_path):
    middle, options = len(case.cram) // 2, ("--reference", case.reference)
    assert "cut short" in refusal(case.cram[:-38], tmp_path, *options)
    assert "cut short" in refusal(case.sam[:-50], tmp_path, *options)
    assert "damaged" in refusal(case.cram[:middle] + b"oops" + case.cram[middle + 4 :], tmp_path, *options)
    assert "damaged" in refusal(case.sam + b"r\t0\tc\t1\n", tmp_path, *options)


def test_cram_needs_its_own_reference(case, tmp_path):
    """One changed base is enough. htslib checks none where a slice holds several contigs, as here."""
    text = case.reference.read_text().rstrip()
    (tmp_path / "other.fa").write_text(text[:-1] + "AC"[text[-1] == "A"])
    assert "has another sequence" in refusal(case.cram, tmp_path, "--reference", tmp_path / "other.fa")
    assert "--reference" in refusal(case.cram, tmp_path)


def test_cram_never_asks_a_server_for_its_reference(case, tmp_path, monkeypatch):
    (tmp_path / "other.fa").write_text(">other\nACGT\n")
    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setenv("REF_PATH", f"http://127.0.0.1:{server.getsockname()[1]}/%s")
        assert "is not in" in refusal(case.cram, tmp_path, "--reference", tmp_path / "other.fa")
        assert select.select([server], [], [], 0)[0] == []


def test_the_converter_can_be_left_midway(case, tmp_path):
    (tmp_path / "reads").write_bytes(case.sam)
    with as_bam(tmp_path / "reads", read_genome(case.reference), threads=2) as stream:
        assert stream.read(2) == b"\x1f\x8b"


@pytest.mark.parametrize("hifi", [False, True])
def test_unaligned_reads_are_aligned_alike_on_any_threads(hifi, tmp_path, monkeypatch):
    pytest.importorskip("mappy")
    bam, reference = simulate(tmp_path / "simulated", aligned=False, hifi=hifi)
    answer = scan(tmp_path / "one", bam, "--reference", reference, "--threads", 1)
    assert motifs(answer) == MOTIFS
    assert np.mean(answer[1]["coverage"].to_numpy()) > (3.5 if hifi else 1.5)
    monkeypatch.setattr(alignment, "TASK_BYTES", 1)
    monkeypatch.setattr(alignment, "MOST_OPERATIONS", 2)  # so that CIGARs move to the CG tag
    view("-C", "-o", tmp_path / "unaligned.cram", bam)
    assert (
        scan(tmp_path / "many", tmp_path / "unaligned.cram", "--reference", reference, "--threads", 5)
        == answer
    )


def test_real_unaligned_reads_land_where_minimap2_put_them(public_data, tmp_path):
    pytest.importorskip("mappy")
    reads, reference = public_data / "pacbio/ecoli", public_data / "genomes/Escherichia_coli.fa.gz"
    ours, theirs = (
        scan(tmp_path / name, reads / name, "--reference", reference)
        for name in ("unaligned.bam", "aligned.bam")
    )
    assert motifs(ours) == {("GATC", "2"), ("AACNNNNNNGTGC", "2"), ("GCACNNNNNNGTT", "3")}
    assert np.mean(ours[1]["coverage"].to_numpy() == theirs[1]["coverage"].to_numpy()) > 0.999


def test_reads_of_another_genome_are_refused(tmp_path):
    pytest.importorskip("mappy")
    bam, _ = simulate(tmp_path / "simulated", aligned=False)
    (tmp_path / "other.fa").write_text(">other\n" + "".join(random.Random(1).choices("ACGT", k=9000)))
    assert "no read is aligned" in refusal(bam.read_bytes(), tmp_path, "--reference", tmp_path / "other.fa")


def test_without_mappy_the_message_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "mappy", None)
    bam, reference = simulate(tmp_path / "simulated", aligned=False)
    line = refuse("scan", bam, "--reference", reference, "--out", tmp_path / "out", code=2)
    assert "pip install mappy" in line
