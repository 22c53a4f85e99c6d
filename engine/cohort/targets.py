"""`targets.tsv`: a verdict on every sample at every target, so that silence cannot pass for normal."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmotif.engine.cohort.arrays import Records, map_numbers
from fastmotif.engine.cohort.distribution import p_value
from fastmotif.engine.cohort.intervals import FeatureFile, Ranges, overlaps
from fastmotif.engine.cohort.rates import discovery_rates
from fastmotif.engine.cohort.settings import SIGNIFICANT, CohortSettings
from fastmotif.kernels.compile import F64
from fastmotif.kernels.counts import Sites
from fastmotif.kernels.predictive import Scores

SUMS = CPGS, READS, METHYLATED, EXPECTED, DEVIATION = range(5)
UNIT = 4096  # levels are summed as whole numbers of this share, so that window bounds leave no trace
LEAST_COVERED = 0.5  # of the CpGs that the best-covered quarter of the samples has
STATUSES = ("outlying", "normal", "not tested")


class TargetSums(NamedTuple):
    target: int
    sums: F64  # [SUMS, sample]


def whole_features(file: FeatureFile) -> FeatureFile:
    """The targets in a file. A GTF's transcripts only repeat its genes."""
    return file._replace(table=file.table.filter(np.array(file.table["kind"].to_pylist()) != "transcript"))


def sum_targets(path: Path, sites: Sites, scores: Scores, samples: int) -> list[TargetSums]:
    start, end = map_numbers(path).reshape(2, -1)
    found = []
    for target in np.flatnonzero((end >= sites.key[0]) & (start <= sites.key[-1])) if len(sites.key) else ():
        cells = np.arange(*sites.start[np.searchsorted(sites.key, [start[target], end[target] + 1])])
        cells = cells[~np.isnan(scores.expected[cells])]
        mean, spread, depth = scores.expected[cells], scores.spread[cells], sites.depth[cells]
        deviation = np.sqrt(mean * (1 - mean) * spread / (1 + spread))
        terms = (
            None,
            depth,
            sites.methylated[cells],
            depth * np.rint(mean * UNIT),
            depth * np.rint(deviation * UNIT),
        )
        found.append(
            TargetSums(
                int(target), np.array([np.bincount(sites.sample[cells], term, samples) for term in terms])
            )
        )
    return found


def targets_table(
    file: FeatureFile,
    places: Ranges,
    sums: F64,
    regions: Records,
    names: Sequence[str],
    untested: NDArray[np.object_],
    settings: CohortSettings,
    shared_reads: float,
) -> pa.Table:
    """`sums` is [SUMS, sample, target]; `untested` says, likewise, why there could be no test."""
    cpgs, reads = sums[CPGS], sums[READS]
    with np.errstate(invalid="ignore"):
        level = sums[METHYLATED] / reads
        expected, deviation = sums[[EXPECTED, DEVIATION]] / (UNIT * reads)
    q = _own_rates(level, expected, deviation, reads / (1 + np.maximum(cpgs - 1, 0) * shared_reads))
    shifted = np.abs(level - expected) >= settings.min_shift
    in_region = np.full(q.shape, np.nan)
    region, target = overlaps(Ranges(regions["start"], regions["end"]), places)
    np.fmin.at(in_region, (regions["sample"][region], target), regions["q"][region])
    verdicts = [
        (cpgs == 0, "not tested", untested),
        (in_region <= SIGNIFICANT, "outlying", "a region touches it"),
        (shifted & (q <= SIGNIFICANT), "outlying", "its level as a whole departs"),
        (reads < settings.min_depth * np.minimum(cpgs, 3), "not tested", "too few reads"),
        (
            cpgs < LEAST_COVERED * np.quantile(cpgs, 0.75, axis=0),
            "not tested",
            "too few of its CpGs are covered",
        ),
        (
            shifted | (in_region > SIGNIFICANT),
            "not tested",
            "inconclusive: it differs, but chance could explain that",
        ),
    ]
    conditions, statuses, reasons = zip(*verdicts, strict=True)
    sample, target = np.divmod(np.arange(q.size), q.shape[1])
    table = file.table.take(target)
    labels = [
        name or f"{chrom}:{start}-{end}"
        for chrom, start, end, name in zip(
            *(file.table[column].to_pylist() for column in ("chrom", "start", "end", "name")), strict=True
        )
    ]
    columns = {
        "sample": pa.array(names).take(sample),
        "target": pa.array(labels).take(target),
        **{name: table[name] for name in ("chrom", "start", "end")},
        "status": np.select(conditions, statuses, "normal").ravel(),
        "reason": pa.array(
            np.select(conditions, [np.asarray(reason, object) for reason in reasons], np.array(None)).ravel(),
            pa.string(),
        ),
        "cpgs": cpgs.ravel().astype(np.int64),
        "reads": reads.ravel().astype(np.int64),
        "level": level.ravel(),
        "cohort_level": expected.ravel(),
        "q": np.fmin(np.where(shifted, q, np.maximum(q, 1.0)), in_region).ravel(),
    }
    return pa.table(columns)


def _own_rates(level: F64, expected: F64, deviation: F64, reads: F64) -> F64:
    """The q of each target's pooled reads, over the sample's targets. To be safe, the CpGs of a target are
    taken to deviate as one."""
    q = np.full(level.shape, np.nan)
    for sample, known in enumerate(~np.isnan(level)):
        mean, depth = (
            expected[sample, known].clip(1e-4, 1 - 1e-4),
            np.ceil(np.minimum(reads[sample, known], 1e4)),
        )
        share = np.minimum(deviation[sample, known] ** 2 / (mean * (1 - mean)), 0.9)
        p = p_value(np.rint(level[sample, known] * depth), depth, mean, share / (1 - share))
        q[sample, known] = discovery_rates(p * len(p))
    return q
