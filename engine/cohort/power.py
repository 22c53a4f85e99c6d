"""The power of a planned cohort at one CpG, by simulation, as in the BOREALIS paper."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa

from fastmotif.engine.cohort.distribution import as_sites
from fastmotif.engine.cohort.grid import BASE_PRIOR, log_weights
from fastmotif.engine.cohort.scoring import Job, borealis, predict
from fastmotif.engine.cohort.settings import CohortSettings
from fastmotif.engine.cohort.store import Store
from fastmotif.engine.cohort.strata import Stratum
from fastmotif.engine.errors import UsageError
from fastmotif.engine.formats.results import PathLike, Result, new_result, open_result
from fastmotif.engine.progress import SILENT, Progress
from fastmotif.engine.report import write_report
from fastmotif.engine.workers import thread_workers

CELLS_AT_ONCE = 250_000
MOST_SAMPLES, MOST_DEPTH, MOST_RUNS = 100_000, 1_000_000, 10_000_000
ENOUGH_POWER = 0.8
Z_95 = 1.96


@dataclass(frozen=True)
class Study:
    method: str
    outliers: Sequence[int]
    mu: float
    sigma: float
    level: float
    alpha: float
    seed: int

    def designs(self, size: int) -> list[tuple[int, str]]:
        """How many outliers there are, and whether they are in the fit; one sample at least is normal."""
        return [(1, "outside"), *((count, "inside") for count in self.outliers if count < size)]


def estimate_power(
    *,
    out: PathLike,
    method: str = "predictive",
    sizes: Sequence[int] = (3, 5, 10, 20, 50, 100),
    depths: Sequence[int] = (10, 20, 30, 50),
    outliers: Sequence[int] = (1, 2, 3),
    mu: float = 0.8,
    sigma: float = 0.1,
    level: float = 0.3,
    alpha: float = 0.05,
    runs: int = 10_000,
    seed: int = 1,
    threads: int | None = None,
    progress: Progress = SILENT,
) -> Result:
    """How often an outlier at one CpG gets p <= `alpha`, by cohort size, depth and number of outliers.

    The cohort is beta-binomial with `mu` and `sigma`, outliers are binomial at `level`, and depths are
    Poisson. An outlier is either outside the fit, as with `score_samples`, or among the cohort's samples
    with others like it. The result has the table power.
    """
    CohortSettings(method=method)
    limits = {
        "sizes": (sizes, 2, MOST_SAMPLES),
        "depths": (depths, 1, MOST_DEPTH),
        "runs": ([runs], 1, MOST_RUNS),
    }
    for name, (values, least, most) in (limits | {"outliers": (outliers, 1, MOST_SAMPLES)}).items():
        if not values or not all(least <= value <= most for value in values):
            raise UsageError(f"--{name} must be from {least} to {most:,}")
    if not (0 < mu < 1 and 0 <= level <= 1 and 0 < alpha < 1 and 0 <= sigma < np.inf):
        raise UsageError(
            "--mu, --level and --alpha must lie between 0 and 1, and --sigma must not be negative"
        )
    study = Study(method, sorted(set(outliers)), mu, sigma, level, alpha, seed)
    grid = list(product(sorted(set(sizes)), sorted(set(depths))))
    tasks = [
        (size, depth, first, min(runs - first, CELLS_AT_ONCE // size))
        for size, depth in grid
        for first in range(0, runs, CELLS_AT_ONCE // size)
    ]
    hits = {(size, depth): np.zeros(len(study.designs(size))) for size, depth in grid}
    with new_result(out, "power", asdict(study) | {"sizes": sizes, "depths": depths, "runs": runs}) as draft:
        progress.stage("Simulating", len(tasks))
        with thread_workers(threads) as workers:
            for task, found in zip(
                tasks, workers.map(partial(_simulate, study, max(depths)), tasks), strict=True
            ):
                hits[task[:2]] += found
                progress.advance()
        rows = [
            {
                "method": method,
                "samples": size,
                "depth": depth,
                "outliers": count,
                "fit": fit,
                **_share(found, runs),
            }
            for size, depth in grid
            for (count, fit), found in zip(study.designs(size), hits[size, depth].tolist(), strict=True)
        ]
        draft.write_table("power.tsv", pa.Table.from_pylist(rows))
        draft.run["summary"] = _sentences(study, draft.table("power"))
        write_report(draft)
    return open_result(out)


def _simulate(study: Study, deepest: int, task: tuple[int, int, int, int]) -> list[int]:
    """How many runs find the first outlier, in each design. Column 0 is that outlier."""
    size, mean_depth, first, runs = task
    random = np.random.default_rng([study.seed, size, mean_depth, first])
    depth = random.poisson(mean_depth, (runs, size + 1))
    sigma = max(study.sigma, 1e-12)
    normal = random.binomial(depth, random.beta(study.mu / sigma, (1 - study.mu) / sigma, depth.shape))
    settings = CohortSettings(method=study.method, min_depth=1)
    job = Job(Store(Path()), settings, [], 2 * deepest + 30)
    hits = []
    for count, fit in study.designs(size):
        columns = size + (fit == "outside")
        methylated = normal[:, :columns].copy()
        methylated[:, :count] = random.binomial(depth[:, :count], study.level)
        sites = as_sites(methylated, depth[:, :columns])
        reference = np.arange(columns) >= (fit == "outside")
        # One site cannot teach a prior, so the predictive method has only the vague one that it starts from.
        stratum = Stratum(0, None, None, np.ones(columns, bool), reference, 1, log_weights(BASE_PRIOR))
        p = predict(job, stratum, sites)[1].p if settings.predictive else borealis(job, stratum, sites)[1]
        hits.append(int(np.count_nonzero(p[sites.sample == 0] <= study.alpha)))
    return hits


def _share(hits: float, runs: int) -> dict[str, object]:
    """The share, with Wilson's 95% interval."""
    centre = (hits + Z_95**2 / 2) / (runs + Z_95**2)
    half = Z_95 * (hits * (runs - hits) / runs + Z_95**2 / 4) ** 0.5 / (runs + Z_95**2)
    return {
        "power": hits / runs,
        "power_low": max(centre - half, 0.0),
        "power_high": min(centre + half, 1.0),
        "runs": runs,
    }


def _sentences(study: Study, table: pa.Table) -> list[str]:
    rows = [
        row for row in table.to_pylist() if row["fit"] == "inside" and row["outliers"] == study.outliers[0]
    ]
    sentences = [
        f"Power at p <= {study.alpha:g} for a CpG at {study.level:.0%} in a cohort at {study.mu:.0%}."
    ]
    for depth in sorted({row["depth"] for row in rows}):
        enough = [row["samples"] for row in rows if row["depth"] == depth and row["power"] >= ENOUGH_POWER]
        who = f"a cohort of {min(enough):,} reaches" if enough else "none of these cohorts reaches"
        sentences.append(f"At depth {depth:,}, {who} {ENOUGH_POWER:.0%}.")
    return sentences
