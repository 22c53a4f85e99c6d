"""What a command shows while it runs, and when it ends."""

import itertools
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from fastmotif.cli.startup import load_libraries
from fastmotif.engine.progress import SILENT, Progress

if TYPE_CHECKING:
    import pyarrow as pa
    import rich.progress

    from fastmotif.engine.formats.results import Result

MOST_ROWS_SHOWN = 40
LONGEST_STEM = 60  # in letters of up to four bytes, where file systems allow 255


class Bar(Progress):
    def __init__(self, display: "rich.progress.Progress") -> None:
        self.display = display
        self.task = display.add_task("Starting", total=None)

    def stage(self, description: str, total: float | None = None) -> None:
        self.display.remove_task(self.task)
        self.task = self.display.add_task(description, total=total)

    def advance(self, amount: float = 1) -> None:
        self.display.advance(self.task, amount)


@contextmanager
def working(quiet: bool) -> Iterator[Progress]:
    """Show progress on a terminal, and explain the wait of a first run."""
    load_libraries()
    if quiet:
        yield SILENT
        return
    with _compile_notice():
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import Progress as Display

            with Display(console=Console(stderr=True), transient=True) as display:
                yield Bar(display)
        else:
            yield SILENT


@contextmanager
def _compile_notice() -> Iterator[None]:
    from numba.core import event

    class Notice(event.Listener):  # type: ignore[misc]
        given = False

        def on_start(self, _: object) -> None:
            if not self.given:
                self.given = True
                print("Compiling for this machine. Only a first run waits for this.", file=sys.stderr)

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Notice()):
        yield


def printable(text: str) -> str:
    """Names come from files, and must not steer the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def print_table(table: "pa.Table", columns: Sequence[str] = ()) -> None:
    from fastmotif.engine.formats.tsv import cell

    shown = table.select(columns or table.column_names).slice(0, MOST_ROWS_SHOWN)
    rows = [shown.column_names] + [
        [printable(f"{value:.3g}" if isinstance(value, float) else cell(value)) for value in row.values()]
        for row in shown.to_pylist()
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows if len(table) else []:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    if len(table) > len(shown):
        print(f"... and {len(table) - len(shown):,} more")


def show(result: "Result", table: str, columns: Sequence[str] = ()) -> None:
    """The closing summary: the head of the main table, what was found, and where it is."""
    print_table(result.table(table), columns)
    for sentence in result.summary:
        print(printable(sentence))
    report = result.folder / "report.html"
    print(
        printable(f"The result is in {result.folder}" + (f"; start with {report}" if report.exists() else ""))
    )


def file_name(*words: str | None, suffix: str) -> Path:
    """A name in the current folder that no file has yet. Whatever the words hold, they make no path."""
    stem = re.sub(r"[^\w-]+", "_", "_".join(filter(None, words)).replace(",", "")).lstrip("-")[:LONGEST_STEM]
    names = (Path(f"{stem}{f'_{number}' * (number > 1)}{suffix}") for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))
