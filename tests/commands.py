"""Run the real command line, and read what it wrote."""

import contextlib
import csv
import io
import re
import shlex
import sys
from dataclasses import dataclass

import typer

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


def check_usage(line):
    """Fail unless a `fastmotif ...` line names a real command, with options that it takes. Nothing is run."""
    words = shlex.split(re.split(r"\s[|<>&#;]", line)[0])[1:]
    command = typer.main.get_command(main.app)
    while words and words[0] in getattr(command, "commands", {}):
        command = command.commands[words.pop(0)]
    known = {"--help", "-h"} | {
        name for option in command.params for name in option.opts + option.secondary_opts
    }
    options = {word.partition("=")[0] for word in words if re.match(r"--?[a-z]", word)}
    assert options <= known, line
    assert not hasattr(command, "commands") or set(words) <= known, line
