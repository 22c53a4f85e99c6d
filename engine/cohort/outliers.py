"""`outliers.parquet`: the sites with small p-values, and their false discovery rates."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fastmotif.engine.cohort import borealis_tables
from fastmotif.engine.cohort.annotation import Annotation
from fastmotif.engine.cohort.arrays import Records, joined, map_bytes
from fastmotif.engine.cohort.borealis_tables import Name, with_stems
from fastmotif.engine.cohort.chromosomes import POSITION
from fastmotif.engine.cohort.intervals import Ranges
from fastmotif.engine.cohort.loading import Cohort, Run
from fastmotif.engine.cohort.rates import discovery_rates
from fastmotif.engine.cohort.settings import SIGNIFICANT
from fastmotif.engine.cohort.shelf import Shelf, whole_chromosomes
from fastmotif.kernels.betabinomial import P_EDGES
from fastmotif.kernels.compile import F64, I64, Bools

ROWS_AT_ONCE = 1 << 19
TOP_SITES = 100
THRESHOLDS = np.concatenate([10.0 ** (np.arange(-80, -12) / 4), P_EDGES[::8]])  # of the calibration table


def write_outliers(
    cohort: Cohort,
    run: Run,
    tests: Shelf,
    histogram: I64,
    kept_p: float,
    flagged: Bools,
    annotation: Annotation,
) -> tuple[I64, dict[str, pa.Table]]:
    """Returns each sample's number of significant sites, and the small tables that go with the large one."""
    names = with_stems(cohort.chromosomes.names if run.settings.borealis_tables else [])
    rate = partial(_rate_sample, tests, kept_p, run.folder / borealis_tables.FOLDER, names)
    outcomes = list(
        run.workers.map(rate, zip(range(len(histogram)), with_stems(cohort.names), histogram, strict=True))
    )
    significant, below = (np.array(column) for column in zip(*outcomes, strict=True))
    table = partial(_table, cohort, annotation)
    top = table(np.empty(0, tests.dtype), np.empty(0))
    with pq.ParquetWriter(run.folder / "outliers.parquet", top.schema, compression="zstd") as writer:
        for rows, q in _batches(tests, len(histogram), run.settings.max_p):
            batch = table(rows, q)
            writer.write_table(batch)
            top = pa.concat_tables([top, batch.take(_best(rows["p"], flagged[rows["sample"]]))])
            top = top.take(
                _best(
                    top["p"].to_numpy(), np.isin(top["sample"].to_pylist(), np.array(cohort.names)[flagged])
                )
            )
    calibration = pa.table({"p": THRESHOLDS, "tests": below[~flagged].sum(axis=0)})
    return significant, {"top_sites.tsv": top, "calibration.parquet": calibration}


def _best(p: F64, flagged: Bools) -> I64:
    return np.argsort(np.log(np.maximum(p, 1e-320)) + 1e3 * flagged, kind="stable")[:TOP_SITES]


def _rate_sample(
    tests: Shelf, kept_p: float, folder: Path, chromosomes: list[Name], task: tuple[int, Name, I64]
) -> tuple[int, I64]:
    """Store the q of a sample's kept tests. Returns the number significant, and under each threshold."""
    sample, name, histogram = task
    up_to_edge = np.cumsum(histogram)
    p = np.concatenate([np.empty(0), *(part["p"].copy() for part in tests.parts(sample))])
    # A rate is the least at any higher threshold, and those above the kept ones are known by their bins.
    counted = (kept_p < P_EDGES) & (up_to_edge > 0)
    at_edges = P_EDGES[counted] * up_to_edge[-1] / up_to_edge[counted]
    q = np.minimum(discovery_rates(p * up_to_edge[-1]), at_edges.min(initial=1.0))
    (tests.folder / f"{sample}.q").write_bytes(q.data)
    for rows in whole_chromosomes(tests.parts(sample)) if chromosomes else ():
        borealis_tables.write_sample_tables(folder, name, rows, chromosomes)
    significant = max(
        np.count_nonzero(q <= SIGNIFICANT), up_to_edge[counted][at_edges <= SIGNIFICANT].max(initial=0)
    )
    smallest = np.searchsorted(np.sort(p[p < P_EDGES[0]]), THRESHOLDS[P_EDGES[0] > THRESHOLDS], side="right")
    return int(significant), np.concatenate([smallest, up_to_edge[::8]])


def _batches(tests: Shelf, samples: int, max_p: float) -> Iterator[tuple[Records, F64]]:
    rows: list[Records] = []
    rates: list[F64] = []
    held = 0
    for sample in range(samples):
        q = map_bytes(tests.folder / f"{sample}.q").view(np.float64)
        for part in tests.parts(sample):
            kept = np.flatnonzero(part["p"] <= max_p)
            rows.append(part.take(kept))
            rates.append(q[kept])
            q = q[len(part) :]
            held += len(kept)
            if held >= ROWS_AT_ONCE:
                yield joined(rows), np.concatenate(rates)
                rows, rates, held = [], [], 0
    if held:
        yield joined(rows), np.concatenate(rates)


def _table(cohort: Cohort, annotation: Annotation, rows: Records, q: F64) -> pa.Table:
    key = np.ascontiguousarray(rows["key"])
    columns = {
        "sample": pa.array(cohort.names).take(rows["sample"]),
        "chrom": cohort.chromosomes.name_each(key),
        "pos": key & POSITION,
        **{name: rows[name] for name in ("methylated", "depth", "p")},
        "q": q,
        "cohort_level": rows["mu"],
        "effect": rows["methylated"] / rows["depth"] - rows["mu"],
    }
    return pa.table(columns | annotation.columns(Ranges(key, key)))
