"""Run the real command line, and read what it wrote."""

import contextlib
import csv
import io
import sys
from dataclasses import dataclass

from fastmotif.cli import main

COMMAND = (sys.executable, "-m", "fastmotif.cli.main")  # for tests that need a process of their own


@dataclass
class Outcome:
    code: int
    stdout: str
    stderr: str


def run(*arguments):
    """Run `fastmotif` in this process, which saves importing everything for each test."""
    stdout, stderr = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
        code = main.run([str(argument) for argument in arguments])
    return Outcome(code, stdout.getvalue(), stderr.getvalue())


def succeed(*arguments):
    outcome = run(*arguments)
    assert outcome.code == 0, outcome.stderr
    return outcome


def refuse(*arguments, code=1):
    """Run a command that must fail, and return its one line."""
    outcome = run(*arguments, "--quiet")
    assert outcome.code == code, outcome
    (line,) = outcome.stderr.splitlines()
    return line


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))
