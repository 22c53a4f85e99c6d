"""`regions.tsv`: each sample's runs of shifted CpGs, ranked."""

from pathlib import Path
from urllib.parse import quote

import numpy as np
import pyarrow as pa

from fastmotif.engine.cohort.annotation import Annotation
from fastmotif.engine.cohort.arrays import Records
from fastmotif.engine.cohort.chromosomes import POSITION
from fastmotif.engine.cohort.intervals import Ranges, listed, overlaps
from fastmotif.engine.cohort.loading import Cohort
from fastmotif.engine.cohort.rates import Chance, region_rates
from fastmotif.engine.formats.tsv import write_rows
from fastmotif.kernels.compile import I64, Bools

LISTED = 0.25  # the q up to which regions are listed
SHARED_SCORE = 4.0  # once a place is singled out, this shows that another sample departs there too
EVENT_ODDS = 5e-5  # that an event starts at a given CpG of a sample
BOUNDS_POWER = 4  # two runs that overlap by five sixths are half alike
LEAST_LIKENESS = 0.5**BOUNDS_POWER
# A run is common if more than this share, and this number, of samples have it.
COMMON, LARGEST_FAMILY = 1 / 3, 3
UNLIKE_SAMPLES = 20  # an unlike run costs a unit of score; less in larger cohorts, where chance gives more
COLOURS = "0,114,178", "213,94,0"  # blue for hypo and orange for hyper, which colour-blind readers tell apart


def _pairs(some: Records, others: Records) -> tuple[I64, I64, Bools]:
    """The overlapping runs of different samples, and whether each pair goes the same way."""
    one, other = overlaps(Ranges(some["start"], some["end"]), Ranges(others["start"], others["end"]))
    apart = some["sample"][one] != others["sample"][other]
    one, other = one[apart], other[apart]
    return one, other, some["direction"][one] == others["direction"][other]


def weigh_sharing(runs: Records, members: Bools) -> int:
    """Adjust each run's score for what the other `members` do at the same place.

    Relatives share epimutations, bounds and all, and each makes the other's look less unusual. So a like
    run in another sample raises the prior odds, up to where that one is certain. Runs with other bounds,
    or the other way, show instead a place that varies more than its single CpGs let on.
    What is common is no outlier at all: such runs lose their score, and their number is returned.
    """
    which, samples = np.flatnonzero(members[runs["sample"]]), int(members.sum())
    own = runs.take(which)
    one, other, same_way = _pairs(own, own)
    starts, ends = (np.sort([own[name][one], own[name][other]], axis=0) for name in ("start", "end"))
    likeness = same_way * ((ends[0] - starts[1] + 1) / (ends[1] - starts[0] + 1)) ** BOUNDS_POWER
    support = np.bincount(one, likeness**2 * np.exp(np.minimum(own["score"][other], 100)), len(own))
    gain = np.log1p(max(1 / max(samples - 1, 1), EVENT_ODDS) * support) - np.log1p(EVENT_ODDS * support)
    # In a small cohort, a stronger shift the other way pulls the reference, and all the rest seem to share.
    gain[one[~same_way & (own["score"][other] > own["score"][one])]] = 0
    unlike = np.bincount(one, 1 - likeness, len(own)) * min(1, UNLIKE_SAMPLES / max(samples, 1))
    carriers = 1 + np.bincount(one, likeness > LEAST_LIKENESS, len(own))
    common = carriers > max(LARGEST_FAMILY, COMMON * samples)
    runs["score"][which] = np.where(common, -np.inf, own["score"] + gain - unlike)
    return int(common.sum())


def rate_runs(runs: Records, scored: I64, chance: Chance) -> None:
    """Fill in q. The runs are in the order of their samples."""
    bounds = np.searchsorted(runs["sample"], np.arange(len(scored) + 1))
    for first, end, cells in zip(bounds, bounds[1:], scored, strict=False):
        runs["q"][first:end] = region_rates(runs["score"][first:end], cells, chance)


def ranked(runs: Records, flagged: Bools) -> Records:
    """The runs that are listed, best first; those of flagged samples last."""
    runs = runs.compress(runs["q"] <= LISTED)
    return runs.take(
        np.lexsort([runs["start"], runs["sample"], -runs["score"], runs["q"], flagged[runs["sample"]]])
    )


def regions_table(
    regions: Records, runs: Records, cohort: Cohort, flagged: Bools, annotation: Annotation
) -> pa.Table:
    names, places = pa.array(cohort.names), Ranges(regions["start"].copy(), regions["end"].copy())
    others = runs.compress((runs["score"] >= SHARED_SCORE) & ~flagged[runs["sample"]])
    other, region, alike = _pairs(others, regions)
    sharer = others["sample"][other]
    columns = {
        "sample": names.take(regions["sample"]),
        "chrom": cohort.chromosomes.name_each(places.start),
        "start": places.start & POSITION,
        "end": places.end & POSITION,
        **{name: regions[name] for name in ("cpgs", "q")},
        "direction": pa.array(["hypo", "hyper"]).take(regions["direction"]),
        **{name: regions[name] for name in ("level", "cohort_level", "score")},
        "shared_with": listed(len(regions), region[alike], names.take(sharer[alike])),
        "flagged": flagged[regions["sample"]],
    }
    return pa.table(columns | annotation.columns(places))


def write_bed(path: Path, regions: Records, cohort: Cohort) -> None:
    """BED9, by position. The score is -10 log10 q, and a name holds no space, as some readers split there."""
    regions = regions.take(np.lexsort([regions["sample"], regions["end"], regions["start"]]))
    scores = np.minimum(np.rint(-10 * np.log10(np.maximum(regions["q"], 1e-100))), 1000).astype(int)
    names, rows = [quote(name, safe="") for name in cohort.names], []
    for (sample, direction, first, last, *_), score in zip(regions.tolist(), scores.tolist(), strict=True):
        span = (first & POSITION) - 1, last & POSITION
        rows.append(
            (
                cohort.chromosomes.names[first >> 32],
                *span,
                names[sample],
                score,
                ".",
                *span,
                COLOURS[direction],
            )
        )
    write_rows(path, rows)
