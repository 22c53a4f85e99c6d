import os
from pathlib import Path

import pytest

from commands import succeed


@pytest.fixture(scope="session")
def public_data():
    """The folder of public files with known answers. They are not part of the project."""
    if not os.environ.get("FASTMOTIF_DATA"):
        pytest.skip("FASTMOTIF_DATA is not set")
    return Path(os.environ["FASTMOTIF_DATA"]).resolve()


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """What `fastmotif demo` writes: the folders reads, scan, counts and cohort. Tests must not change it."""
    folder = tmp_path_factory.mktemp("demo")
    succeed("demo", "--out", folder)
    return folder


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail the run if any test is skipped")


def pytest_sessionfinish(session):
    terminal = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and (skipped := terminal.stats.get("skipped")):
        for report in skipped:
            terminal.write_line(f"\n{report.nodeid} must not skip: {report.longrepr[-1]}", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
