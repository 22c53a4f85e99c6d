"""`regions.tsv`: each sample's runs of shifted CpGs, ranked."""

from functools import partial
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pyarrow as pa

from fastmotif.engine.cohort.chromosomes import POSITION
from fastmotif.engine.cohort.intervals import Annotation, Ranges, listed, overlaps
from fastmotif.engine.cohort.loading import Cohort
from fastmotif.engine.cohort.model import Records
from fastmotif.engine.cohort.rates import LOW_SCORE, Chance, region_rates
from fastmotif.engine.cohort.shelf import Shelf
from fastmotif.engine.formats.tsv import write_rows
from fastmotif.engine.workers import Workers
from fastmotif.kernels.compile import I64, Bools
from fastmotif.kernels.regions import Cells, Rules, find_runs

LISTED = 0.25  # the q up to which regions are listed
SHARED_SCORE = (
    4.0  # once a place is singled out, this is ample evidence that another sample departs there too
)
CELLS_AT_ONCE = 1 << 20
COLOURS = (
    "0,114,178",
    "213,94,0",
)  # blue for hypo and orange for hyper, which colour-blind readers tell apart
RUN = np.dtype(
    [
        *((name, "i8") for name in ("sample", "direction", "start", "end", "cpgs")),
        *((name, "f8") for name in ("score", "q", "level", "cohort_level")),
    ]
)


def find_all_runs(chains: Shelf, samples: int, rules: Rules, workers: Workers) -> list[Records]:
    return list(workers.map(partial(_sample_runs, chains, rules), range(samples)))


def _sample_runs(chains: Shelf, rules: Rules, sample: int) -> Records:
    cells, found = chains[sample], [np.empty(0, RUN)]
    # A sample that is off everywhere has millions of cells, so they are cut between chromosomes.
    starts = np.flatnonzero(np.diff(cells["key"] >> 32)) + 1
    for part in np.split(cells, starts[np.diff(starts // CELLS_AT_ONCE, prepend=0) > 0]):
        found += [
            _runs(part.compress(part["direction"] == direction), direction, rules) for direction in (0, 1)
        ]
    runs = np.concatenate(found)
    runs["sample"] = sample
    return runs


def _runs(records: Records, direction: int, rules: Rules) -> Records:
    cells = Cells(*(records[name].copy() for name in Cells._fields))
    bounds, scores = np.empty((len(records) // 2 + 1, 2), np.int64), np.empty(len(records) // 2 + 1)
    runs = np.zeros(find_runs(cells, 2 * direction - 1, rules, bounds, scores), RUN)
    if not len(runs):
        return runs
    first, end = bounds[: len(runs)].T
    reads, methylated, expected = (
        np.add.reduceat(np.append(values, 0.0), bounds[: len(runs)].ravel())[::2]
        for values in (cells.depth, cells.methylated, cells.depth * cells.expected)
    )
    runs["direction"], runs["cpgs"], runs["score"] = direction, end - first, scores[: len(runs)]
    runs["start"], runs["end"] = cells.key[first], cells.key[end - 1]
    runs["level"], runs["cohort_level"] = methylated / reads, expected / reads
    large = np.abs(runs["level"] - runs["cohort_level"]) >= rules.min_shift
    return runs.compress(large & (runs["score"] >= LOW_SCORE))


def rated(runs: list[Records], scored: I64, chance: Chance) -> Records:
    for own, cells in zip(runs, scored, strict=True):
        own["q"] = region_rates(own["score"], cells, chance)
    return np.concatenate(runs)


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
    other, region = overlaps(Ranges(others["start"], others["end"]), places)
    sharer = others["sample"][other]
    alike = (others["direction"][other] == regions["direction"][region]) & (
        sharer != regions["sample"][region]
    )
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
