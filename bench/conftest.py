"""`pytest bench` sets each path beside its floor, and ends with a table of their ratios."""

import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # for its writers of each format

TABLES = pytest.StashKey[dict]()
ENOUGH_SECONDS = 5  # of rounds for one path


@pytest.fixture
def record(request):
    """`record(table, **figures)` adds a row for this benchmark to a table that is printed at the end."""

    def add(table, **figures):
        rows = request.config.stash.setdefault(TABLES, {}).setdefault(table, [])
        rows.append({"benchmark": request.node.name.removeprefix("test_"), **figures})

    return add


@pytest.fixture
def race(benchmark, record, request):
    """`race(ours, floor)` runs a Command or Call in turn with its floor, and compares their best times.

    Returns our best Timing. A slow peer is run only `once`.
    """

    def run(ours, floor, once=False):
        mine, theirs = [ours()], [floor()]  # these may fill caches, and so be the slowest
        rounds = int(min(5, max(2, ENOUGH_SECONDS / (mine[0].seconds + theirs[0].seconds))))

        def run_floor():
            if not once:
                theirs.append(floor())

        benchmark.pedantic(lambda: mine.append(ours()), setup=run_floor, rounds=rounds)
        best, floors_best = (min(timings, key=lambda timing: timing.seconds) for timings in (mine, theirs))
        ratio = best.seconds / floors_best.seconds
        benchmark.extra_info.update(floor=floor.name, ratio=ratio, peak_mb=best.peak_mb)
        figures = {
            "seconds": f"{best.seconds:.3g}",
            "beside": floor.name,
            "its seconds": f"{floors_best.seconds:.3g}",
            "ratio": f"{ratio:.2f}",
            "CPU ratio": f"{best.cpu_seconds / floors_best.cpu_seconds:.2f}",
        }
        figures |= {"peak MB": f"{best.peak_mb:.0f}"} if best.peak_mb else {}
        record("Beside a peer" if once else f"{request.path.name}, beside the floor", **figures)
        return best

    return run


def pytest_terminal_summary(terminalreporter, config):
    """Markdown, ready for docs/performance.md."""
    for title, rows in config.stash.get(TABLES, {}).items():
        names = list(dict.fromkeys(name for row in rows for name in row))
        lines = [names, ["---"] * len(names), *([str(row.get(name, "")) for name in names] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        terminalreporter.section(title)
        for line in lines:
            terminalreporter.line(f"| {' | '.join(map(str.ljust, line, widths))} |")
