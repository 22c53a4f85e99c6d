"""Whatever goes wrong, an earlier result and the user's own files stay as they were."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastmotif
from commands import COMMAND, read_rows, refuse, succeed
from fastmotif.engine.errors import DataError, UsageError
from fastmotif.engine.formats.results import new_result, open_result

SMALL = ("simulate", "reads", "--length", "5000", "--coverage", "1")
LONG = ("simulate", "reads", "--coverage", "2000", "--threads", "1")  # half a minute, unless it is stopped


def contents(folder):
    return {path: path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


@pytest.fixture
def out(tmp_path):
    """An earlier result, to which the user has added a file."""
    succeed(*SMALL, "--out", tmp_path / "out")
    (tmp_path / "out" / "notes.txt").write_text("mine")
    return tmp_path / "out"


@contextmanager
def under_way(out):
    """A process that is in the middle of writing to `out`."""
    with subprocess.Popen(
        [*COMMAND, *LONG, "-q", "--out", out],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            while not any(path.stat().st_size for path in out.parent.glob(".*/new/reads.bam")):
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.01)
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_no_trace(out, sent):
    before = contents(out.parent)
    with under_way(out) as process:
        process.send_signal(sent)
        assert process.communicate(timeout=20)[1] == "fastmotif: interrupted\n"
    assert process.returncode == 130
    assert contents(out.parent) == before


INTERRUPT_INSIDE_LLVM = """
import signal
from llvmlite.binding import ExecutionEngine
from fastmotif.cli.main import main

def once(*arguments, usual=ExecutionEngine._find_module_ptr):
    ExecutionEngine._find_module_ptr = usual
    signal.raise_signal(signal.SIGTERM)
    return usual(*arguments)

ExecutionEngine._find_module_ptr = once
main()
"""


def test_an_interrupt_is_not_lost_while_a_kernel_loads(tmp_path):
    command = [sys.executable, "-c", INTERRUPT_INSIDE_LLVM, *LONG, "-q", "--out", tmp_path / "out"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (130, "fastmotif: interrupted\n")
    assert not list(tmp_path.iterdir())


def test_a_second_run_is_refused_until_the_first_is_killed(out):
    before = contents(out)
    with under_way(out) as process:
        assert "another run is writing here" in refuse(*SMALL, "--out", out, code=2)
        assert process.poll() is None
    assert contents(out) == before
    succeed(*SMALL, "--seed", 1, "--out", out)
    assert list(out.parent.iterdir()) == [out]
    assert (out / "reads.bam").read_bytes() != before[out / "reads.bam"]


def test_a_run_killed_between_its_two_renames_loses_nothing(out):
    before = contents(out.parent)
    staging = out.parent / ".out.fastmotif-partial"
    (staging / "new").mkdir(parents=True)
    out.rename(staging / "old")
    refuse(*SMALL, "--genome", out.parent / "absent.fa", "--out", out)
    assert contents(out.parent) == before


@pytest.mark.parametrize("command", ["scan", "cohort"])
def test_a_full_disk_names_the_folder_and_keeps_the_earlier_result(demo, tmp_path, command):
    inputs = {
        "scan": [demo / "reads" / "reads.bam", "--reference", demo / "reads" / "reference.fa"],
        "cohort": [demo / "counts" / "samples"],
    }
    out = shutil.copytree(demo / command, tmp_path / "out")
    before = contents(out.parent)
    process = subprocess.run(
        [*COMMAND, command, *inputs[command], "-q", "--out", out],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
        capture_output=True,
        text=True,
    )
    assert process.returncode == 1
    (line,) = process.stderr.splitlines()
    assert line.startswith(f"fastmotif: {out}: File too large; ")
    assert contents(out.parent) == before


def test_it_runs_with_no_writable_home_and_writes_nothing_into_its_install(tmp_path):
    (tmp_path / "a file").touch()
    environment = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    environment |= {"HOME": str(tmp_path / "a file" / "home"), "PYTHONDONTWRITEBYTECODE": "1"}
    kernels = Path(fastmotif.__file__).parent / "kernels"
    before = contents(kernels)
    subprocess.run([*COMMAND, *SMALL, "-q", "--out", tmp_path / "out"], env=environment, check=True)
    assert len(open_result(tmp_path / "out").table("true_motifs")) == 4
    assert contents(kernels) == before


def test_a_folder_or_a_file_of_the_users_is_refused(tmp_path):
    (tmp_path / "run.json").write_text('{"program": "another"}')
    before = contents(tmp_path)
    assert "files of your own" in refuse(*SMALL, "--out", tmp_path, code=2)
    assert "this is a file" in refuse(*SMALL, "--out", tmp_path / "run.json", code=2)
    assert "no folder can be made" in refuse(*SMALL, "--out", tmp_path / "run.json" / "out", code=2)
    assert contents(tmp_path) == before


def test_what_the_user_added_or_edited_survives_the_next_runs(out):
    (out / "figures" / "empty").mkdir(parents=True)
    (out / "link").symlink_to("nowhere")
    edited = (out / "true_motifs.tsv").read_text() + "a note\n"
    (out / "true_motifs.tsv").write_text(edited)
    out.chmod(0o700)
    with (out / "log.txt").open("w") as log:
        for seed in (1, 2):
            succeed(*SMALL, "--seed", seed, "--out", out)
        log.write("written afterwards")
    assert (out / "log.txt").read_text() == "written afterwards"
    assert (out / "notes.txt").read_text() == "mine"
    assert (out / "figures" / "empty").is_dir() and (out / "link").is_symlink()
    assert [path.read_text() for path in out.glob("true_motifs.edited-*.tsv")] == [edited]
    assert len(read_rows(out / "true_motifs.tsv")) == 4
    assert out.stat().st_mode & 0o777 == 0o700


def test_a_file_of_the_users_is_not_overwritten_by_a_new_output(out):
    (out / "control.bam").write_text("mine")
    before = contents(out.parent)
    assert "control.bam: the new result would replace" in refuse(*SMALL, "--control", 1, "--out", out, code=2)
    assert contents(out.parent) == before


def test_neither_an_input_nor_another_commands_result_is_replaced(out):
    before = contents(out.parent)
    line = refuse(*SMALL, "--genome", out / "reference.fa", "--out", out, code=2)
    assert "this input would be replaced" in line
    with pytest.raises(UsageError, match="result of fastmotif simulate reads"), new_result(out, "scan", {}):
        pass
    assert contents(out.parent) == before


def test_a_newer_format_is_neither_read_nor_replaced(out):
    run = json.loads((out / "run.json").read_text())
    (out / "run.json").write_text(json.dumps(run | {"format_version": run["format_version"] + 1}))
    before = contents(out.parent)
    with pytest.raises(DataError, match="upgrade fastmotif"):
        open_result(out)
    assert "upgrade fastmotif" in refuse(*SMALL, "--out", out)
    assert contents(out.parent) == before


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.text("=+-@'\"\t\n\r aé07", min_size=1, max_size=5), min_size=1, max_size=5))
def test_names_are_no_formulas_in_a_table_and_read_back_as_they_were(tmp_path_factory, names):
    out = tmp_path_factory.getbasetemp() / "names"
    with new_result(out, "scan", {}) as draft:
        draft.write_table("names.tsv", pa.table({"name": names, "number": range(len(names))}))
    assert open_result(out).table("names")["name"].to_pylist() == names
    for row in read_rows(out / "names.tsv"):
        assert row["name"] in ("+", "-") or row["name"][0] not in "=+-@\t\r"
