"""Whole runs of scan and bin, from the command line and from Python."""

import gzip
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import fastmotif as api
from measure import IMPORTS, THREADS, Call, Command, fastmotif, gunzip, program, samtools_count
from motif_inputs import SITE_CALLS, converted, reads, site_calls, true_motifs
from scaling import scaling


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def aligned(name):
    return reads(name) / "reads.bam", "--reference", reads(name) / "reference.fa"


def assert_found(out, name, share=0.8):
    """A fast wrong answer is no result."""
    found = {(row["motif"], row["position"]) for row in api.open_result(out).table("motifs").to_pylist()}
    true = true_motifs(reads(name))
    assert len(found & true) >= share * len(true), (found, true)


@pytest.mark.parametrize(("command", "name"), [("scan", "tiny"), ("scan", "1x"), ("bin", "tiny mixture")])
def test_small(command, name, race, out):
    race(fastmotif(command, *aligned(name), out=out), IMPORTS)
    assert_found(out, name, share=0.5)


@pytest.mark.parametrize(
    "name",
    [
        "10x",
        "100x",
        "HiFi 60x",
        "crowded AT-rich",
        "large GC-rich",
        "short reads",
        "very long reads",
        "deep plasmid",
    ],
)
def test_scan(name, race, out):
    race(fastmotif("scan", *aligned(name), out=out), samtools_count(reads(name) / "reads.bam"))
    assert_found(out, name, share=0.5 if name == "deep plasmid" else 0.8)  # it has few sites of a long motif


@pytest.mark.parametrize("method", ["pooled", "two-phase"])
def test_scan_with_control(method, race, out):
    name = "50x and control"
    control = reads(name) / "control.bam"
    ours = fastmotif("scan", *aligned(name), "--control", control, "--method", method, out=out)
    race(ours, samtools_count(reads(name) / "reads.bam", control))
    assert_found(out, name, share=0.8 if method == "pooled" else 0.1)  # k-mers cannot spell most motifs


@pytest.mark.parametrize("suffix", ["unsorted.bam", "cram", "sam"])
def test_scan_of(suffix, race, out):
    file, reference = converted(suffix), reads("50x") / "reference.fa"
    floor = samtools_count(file, reference=file.with_name("reference.fa") if suffix == "cram" else None)
    race(fastmotif("scan", file, "--reference", reference, out=out), floor)
    assert_found(out, "50x")


@pytest.mark.parametrize("name", ["unaligned", "unaligned HiFi"])
def test_scan_without_reference(name, race, out):
    race(fastmotif("scan", reads(name) / "reads.bam", out=out), IMPORTS)
    assert_found(out, name, share=0.5)


@pytest.mark.parametrize(("name", "preset"), [("unaligned", "map-pb"), ("unaligned HiFi", "map-hifi")])
def test_scan_aligning(name, preset, race, out):
    pytest.importorskip("mappy")
    bam, _, reference = map(str, aligned(name))
    align = [program("minimap2"), "-ax", preset, f"-t{THREADS}", reference, "-"]
    script = f"{shlex.join([program('samtools'), 'fasta', bam])} | {shlex.join(align)}"
    race(fastmotif("scan", *aligned(name), out=out), Command("minimap2", ("sh", "-c", script)))
    assert_found(out, name)


@pytest.mark.parametrize("kind", SITE_CALLS)
def test_scan_of_calls(kind, race, out):
    calls = site_calls(kind)
    race(fastmotif("scan", calls, "--reference", reads("50x") / "reference.fa", out=out), gunzip(calls))
    assert_found(out, "50x")


@pytest.mark.parametrize("name", ["7 organisms", "30 shallow organisms"])
def test_bin(name, race, out):
    race(fastmotif("bin", *aligned(name), out=out), samtools_count(reads(name) / "reads.bam"))
    assert_found(out, name, share=0.5)


@pytest.mark.parametrize(
    ("function", "name"), [("scan", "tiny"), ("scan", "100x"), ("bin_contigs", "tiny mixture")]
)
def test_python(function, name, race, out):
    bam, _, reference = aligned(name)
    ours = Call(
        function, lambda: getattr(api, function)([bam], reference=reference, out=out, threads=THREADS)
    )
    race(ours, IMPORTS if name.startswith("tiny") else samtools_count(bam))
    assert_found(out, name, share=0.5)


def test_simulate_reads(race, out):
    ours = fastmotif("simulate", "reads", "--length", 2_000_000, "--coverage", 10, out=out)
    recompress = (program("samtools"), "view", "-1", f"-@{THREADS}", out / "reads.bam")
    race(ours, Command("samtools view -1", recompress))


@pytest.mark.parametrize(("command", "name"), [("scan", "100x"), ("bin", "7 organisms")])
def test_scaling(command, name, record, tmp_path):
    record("Towards 64 threads", **scaling(command, *aligned(name), folder=tmp_path))


def test_nanomotif(race, out, tmp_path):
    peer, calls, reference = program("nanomotif"), site_calls("bedMethyl"), reads("50x") / "reference.fa"
    with gzip.open(calls) as packed, (plain := tmp_path / "pileup.bed").open("wb") as file:
        shutil.copyfileobj(packed, file)
    options = "-f", reference, "--out", tmp_path / "peer", "-t", THREADS
    theirs = Command("nanomotif", (peer, "motif_discovery", reference, plain, *options))
    race(fastmotif("scan", plain, "--reference", reference, out=out), theirs, once=True)


def test_ipdsummary(race, out, tmp_path):
    """On the public soil reads, as it needs a chemistry that it knows. It calls sites, not motifs."""
    peer, soil = program("ipdSummary"), Path(os.environ.get("FASTMOTIF_DATA", "")) / "pacbio/soil"
    if not soil.exists():
        pytest.skip("FASTMOTIF_DATA is not set")
    bam, reference = (shutil.copyfile(soil / name, tmp_path / name) for name in ("aligned.bam", "ref.fa"))
    subprocess.run([program("pbindex"), bam], check=True)
    subprocess.run([program("samtools"), "faidx", reference], check=True)
    options = (
        "--gff",
        tmp_path / "calls.gff",
        "--identify",
        "m6A,m4C",
        "--useChemistry",
        "SP3-C3",
        "-j",
        THREADS,
    )
    theirs = Command("ipdSummary", (peer, bam, "--reference", reference, *options))
    race(fastmotif("scan", bam, "--reference", reference, out=out), theirs, once=True)
