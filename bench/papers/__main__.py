"""Repeat the two papers' experiments on simulated data: `python bench/papers --out docs/papers`."""

import argparse
import tempfile
import time
from pathlib import Path

import motif_experiments
import paper_figures
import pyarrow as pa

import fastmotif
from fastmotif.engine.formats.tsv import write_tsv
from fastmotif.engine.report.figures.cohorts import power_figure
from fastmotif.engine.report.vega import save


def power(folder, seed):
    for method in ("borealis", "predictive"):
        yield from (
            fastmotif.estimate_power(out=folder / method, method=method, seed=seed).table("power").to_pylist()
        )


EXPERIMENTS = {
    "coverage": (motif_experiments.by_coverage, paper_figures.coverage),
    "dilution": (motif_experiments.by_dilution, paper_figures.dilution),
    "mixtures": (motif_experiments.mixtures, paper_figures.mixtures),
    "power": (power, power_figure),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--out", type=Path, required=True, help="folder for a table and a figure of each experiment"
    )
    parser.add_argument("--only", choices=EXPERIMENTS, action="append", help="run this experiment alone")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name in arguments.only or EXPERIMENTS:
        run, draw = EXPERIMENTS[name]
        started = time.process_time()
        with tempfile.TemporaryDirectory() as folder:
            rows = list(run(Path(folder), arguments.seed))
        write_tsv(arguments.out / f"{name}.tsv", pa.Table.from_pylist(rows))
        save(draw(rows), arguments.out / f"{name}.svg")
        print(f"{name}: {len(rows)} rows in {time.process_time() - started:.0f} CPU seconds")


if __name__ == "__main__":
    main()
