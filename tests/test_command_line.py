"""Help, errors, progress and the demo."""

import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

import fastmotif
from commands import COMMAND, check_usage, read_rows, run, succeed

COMMANDS = [
    "scan",
    "bin",
    "cohort",
    "score",
    "plot",
    "report",
    "power",
    "demo",
    "simulate reads",
    "simulate cohort",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_ends_with_an_example_that_fits_the_command(command):
    example = succeed(*command.split(), "--help").stdout.splitlines()[-1].strip()
    assert example.startswith(f"fastmotif {command} ")
    check_usage(example)


def test_version_and_a_bare_call():
    assert succeed("--version").stdout == f"fastmotif {fastmotif.__version__}\n"
    assert "fastmotif demo" in succeed().stdout


def test_help_loads_no_heavy_library():
    log = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "scan", "--help"],
        capture_output=True,
        text=True,
        check=True,
    ).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numba", "numpy", "pyarrow", "pysam", "scipy", "vl_convert"}


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["scna"], "scan"),
        (["scan", "reads.bam"], "--out"),
        (["demo", "--out", "unused", "--thread", "2"], "--threads"),
        (["demo", "--out", "unused", "--threads", "0"], "--threads"),
        (["scan", "reads.bam", "--out", "unused", "--method", "best"], "pooled"),
    ],
)
def test_a_usage_error_is_one_line(arguments, named):
    outcome = run(*arguments)
    (line,) = outcome.stderr.splitlines()
    assert (outcome.code, outcome.stdout) == (2, "")
    assert named in line


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [*COMMAND, *arguments], stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    )
    os.close(theirs)
    shown = b""
    with suppress(OSError):  # how Linux tells that the other end has closed
        while text := os.read(ours, 4096):
            shown += text
    os.close(ours)
    assert process.wait() == 0
    return shown.decode()


def test_progress_shows_only_on_a_terminal_and_quiet_shows_nothing(tmp_path):
    command = ("simulate", "reads", "--coverage", "1", "--out", tmp_path / "out")
    piped = succeed(*command)
    assert "Sequencing" not in piped.stdout + piped.stderr
    assert piped.stdout.splitlines()[-1] == f"The result is in {tmp_path / 'out'}"
    assert "Sequencing" in on_a_terminal(*command)
    assert on_a_terminal(*command, "--quiet") == ""


def test_the_demo_finds_what_it_planted(demo):
    def motifs(path):
        return {(row["motif"], row["position"], row["type"]) for row in read_rows(path)}

    assert motifs(demo / "scan" / "motifs.tsv") == motifs(demo / "reads" / "true_motifs.tsv")
    found = [row for row in read_rows(demo / "cohort" / "regions.tsv") if float(row["q"]) <= 0.05]
    planted = read_rows(demo / "counts" / "truth.tsv")
    hits = [
        event
        for event in planted
        for region in found
        if (event["sample"], event["chrom"]) == (region["sample"], region["chrom"])
        if int(region["start"]) <= int(event["end"]) and int(event["start"]) <= int(region["end"])
    ]
    assert len(hits) >= max(len(planted) - 1, len(found) - 2)
