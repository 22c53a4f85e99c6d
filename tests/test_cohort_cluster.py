"""A real Dask scheduler and two worker processes, on this machine's loopback."""

import os
import signal
import socket
import sys

import pytest

from cohorts import analyse, contents
from commands import refuse
from fastmotif.engine.cohort import find_outliers
from fastmotif.engine.progress import Progress
from fastmotif.engine.simulate.cohort import simulate_cohort

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    options["local_directory"] = tmp_path_factory.mktemp("dask")
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    simulate_cohort(out=folder / "in", samples=8, sites=20_000, events=10, males=4)
    return folder / "in" / "samples", analyse(folder, folder / "in" / "samples")


def test_cohort_and_score_give_the_local_result(client, local, tmp_path, monkeypatch):
    samples, expected = local
    monkeypatch.chdir(samples)  # the workers are elsewhere
    on_cluster = ("--scheduler", client.scheduler.address)
    assert contents(analyse(tmp_path, ".", *on_cluster)) == contents(expected)
    scoring = os.path.relpath(expected), "s01.cov.gz"
    here = analyse(tmp_path, *scoring, command="score", name="here")
    assert contents(analyse(tmp_path, *scoring, *on_cluster, command="score", name="there")) == contents(here)
    assert all(client.run(lambda: "fastmotif.engine.cohort.scoring" in sys.modules).values())


def test_a_worker_killed_midway_changes_nothing(client, local, tmp_path):
    victim = min(client.run(os.getpid).values())

    class Killer(Progress):
        scoring = False

        def stage(self, description, total=None):
            self.scoring = description == "Scoring sites"

        def advance(self, amount=1):
            if self.scoring:  # the first of many windows is in, and the rest are under way
                self.scoring = False
                os.kill(victim, signal.SIGKILL)

    samples, expected = local
    options = {"scheduler": client.scheduler.address, "window_bytes": 1, "progress": Killer()}
    assert contents(find_outliers(samples, out=tmp_path / "out", **options).folder) == contents(expected)
    assert victim not in client.run(os.getpid).values()


def test_a_workers_bad_input_is_one_line(client, local, tmp_path):
    (bad := tmp_path / "bad.cov").write_text("chr1\t5\t6\t50\t1\t1\n" * 2)
    line = refuse("cohort", local[0], bad, "--scheduler", client.scheduler.address, "--out", tmp_path / "no")
    assert "bad.cov: has repeated rows" in line


def test_no_scheduler_at_the_address(local, tmp_path):
    import dask

    with socket.socket() as unused, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        assert "no Dask scheduler answers" in refuse(
            "cohort", local[0], "--scheduler", address, "-o", tmp_path / "no"
        )
