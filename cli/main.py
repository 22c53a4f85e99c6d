"""The app, and the only place where an error becomes a line and an exit code."""

import os
import signal
import sys
from typing import Annotated

import typer

from fastmotif import __version__
from fastmotif.cli import bin, cohort, demo, plot, power, scan, score, simulate_cohort, simulate_reads
from fastmotif.cli.terminal import printable
from fastmotif.engine.errors import FastmotifError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(scan.scan)
app.command("bin")(bin.bin_contigs)
app.command()(cohort.cohort)
app.command()(score.score)
app.command()(plot.plot)
app.command()(power.power)
app.command()(demo.demo)
simulate = typer.Typer(no_args_is_help=True, help="Write data with known truth.")
simulate.command()(simulate_reads.reads)
simulate.command()(simulate_cohort.cohort)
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


def main() -> None:
    # Our own threads fill the cores, and idle BLAS threads would spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a cancelled job tidies up, as after Ctrl-C
    try:
        app(prog_name="fastmotif")
    except FastmotifError as error:
        _fail(str(error), error.exit_code)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        _fail(f"{error.filename}: {cause}" if error.filename else cause, 1)
    except MemoryError:
        _fail("out of memory; use fewer --threads, or a larger machine", 1)


def _fail(message: str, exit_code: int) -> None:
    print(f"fastmotif: {printable(message)}", file=sys.stderr)
    sys.exit(exit_code)


if __name__ == "__main__":
    main()
