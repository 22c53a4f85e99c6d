import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def public_data():
    """The folder of public files with known answers. They are not part of the project."""
    if not os.environ.get("FASTMOTIF_DATA"):
        pytest.skip("FASTMOTIF_DATA is not set")
    return Path(os.environ["FASTMOTIF_DATA"]).resolve()


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail the run if any test is skipped")


def pytest_sessionfinish(session):
    terminal = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and (skipped := terminal.stats.get("skipped")):
        for report in skipped:
            terminal.write_line(f"\n{report.nodeid} must not skip: {report.longrepr[-1]}", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
