"""The app, and the only place where an error becomes a line and an exit code."""

import errno
import gc
import inspect
import os
import sys
from collections.abc import Callable, Sequence
from typing import Annotated

import typer

from fastmotif import __version__
from fastmotif.cli import bin, cohort, demo, plot, power, report, scan, score, simulate_cohort, simulate_reads
from fastmotif.cli.interrupts import handle_interrupts
from fastmotif.cli.startup import tune_process
from fastmotif.cli.terminal import printable
from fastmotif.engine.errors import FastmotifError

INTERRUPTED = 130
CURES = {
    errno.ENOENT: "check the path",
    errno.EISDIR: "give a file",
    errno.ENOSPC: "free some space, or write elsewhere",
    errno.EDQUOT: "free some space, or write elsewhere",
    errno.EFBIG: "raise the limit on file size, or write elsewhere",
    errno.EACCES: "change its permissions, or give another path",
    errno.EROFS: "write elsewhere",
}


def _add(group: typer.Typer, name: str, command: Callable[..., None]) -> None:
    """Register a command. Its example goes below the options, on one line, so that it can be copied."""
    description, _, example = (inspect.getdoc(command) or "").partition("\n\nExample:")
    group.command(
        name,
        help=description,
        short_help=description.partition("\n")[0],
        epilog=f"\b\nExample:\n  {' '.join(example.split())}",
    )(command)


app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="To try it: fastmotif demo --out demo",
)
_add(app, "scan", scan.scan)
_add(app, "bin", bin.bin_contigs)
_add(app, "cohort", cohort.cohort)
_add(app, "score", score.score)
_add(app, "plot", plot.plot)
_add(app, "report", report.report)
_add(app, "power", power.power)
_add(app, "demo", demo.demo)
simulate = typer.Typer(help="Write reads or a cohort with known truth.")
_add(simulate, "reads", simulate_reads.reads)
_add(simulate, "cohort", simulate_cohort.cohort)
app.add_typer(simulate, name="simulate")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"fastmotif {__version__}")
        raise typer.Exit


@app.callback()
def fastmotif(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Find DNA methylation by pooling weak evidence."""


def run(arguments: Sequence[str]) -> int:
    """Run a command, and return its exit code."""
    if list(arguments) in ([], ["simulate"]):
        arguments = [*arguments, "--help"]
    try:
        exit_code = app(arguments, prog_name="fastmotif", standalone_mode=False) or 0
    except KeyboardInterrupt:
        exit_code = INTERRUPTED
    except typer.TyperException as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "fastmotif")
        return _fail(f"{' '.join(error.format_message().split())} See {command} --help.", error.exit_code)
    except FastmotifError as error:
        return _fail(str(error), error.exit_code)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        cure = f"; {CURES[error.errno]}" if error.errno in CURES else ""
        return _fail(f"{error.filename}: {cause}{cure}" if error.filename else cause + cure, 1)
    except MemoryError:
        return _fail("out of memory; use fewer --threads, or a larger machine", 1)
    return _fail("interrupted", INTERRUPTED) if exit_code == INTERRUPTED else exit_code


def _fail(message: str, exit_code: int) -> int:
    print(f"fastmotif: {printable(message)}", file=sys.stderr)
    return exit_code


def main() -> None:
    tune_process()
    handle_interrupts()
    exit_code = run(sys.argv[1:])
    gc.freeze()  # spares the last collection, which takes 0.15 s over Numba's objects
    sys.exit(exit_code)


if __name__ == "__main__":
    main()
