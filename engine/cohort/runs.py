"""From the scores of cells to runs of shifted CpGs.

A window finds the runs in the chains that lie inside it. The chains at its ends are kept, and joined later.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from fastmotif.engine.cohort.arrays import Records, joined
from fastmotif.engine.cohort.neighbours import Neighbours, pair_classes
from fastmotif.engine.cohort.settings import CohortSettings
from fastmotif.engine.cohort.shelf import Shelf, whole_chromosomes
from fastmotif.engine.cohort.store import CELL, cell_records, site_of
from fastmotif.engine.workers import Workers
from fastmotif.kernels.compile import I64
from fastmotif.kernels.counts import Sites
from fastmotif.kernels.predictive import Scores
from fastmotif.kernels.regions import AT_AN_END, Cells, Rules, find_runs, mark_chains

LEAST_SCORE = 3.0  # a weaker run would not be listed even from a small panel
SCORED = ("expected", "spread", "log_density")
CHAIN_CELL = np.dtype([*CELL, ("direction", "i4"), *((name, "f4") for name in (*SCORED, "evidence"))])
RUN = np.dtype(
    [
        *((name, "i8") for name in ("sample", "direction", "start", "end", "cpgs")),
        *((name, "f8") for name in ("score", "q", "level", "cohort_level")),
    ]
)


class RunFinder(NamedTuple):
    rules: Rules
    neighbours: Neighbours

    @classmethod
    def of(cls, settings: CohortSettings, neighbours: Neighbours) -> "RunFinder":
        shift, follows = float(settings.min_shift), float(neighbours.follows)
        return cls(Rules(settings.max_gap, settings.min_cpgs, shift, follows), neighbours)

    def in_window(self, sites: Sites, scores: Scores, scored: I64) -> tuple[Records, Records]:
        """The runs inside, and the cells of the chains at its ends. `scored` counts each sample's cells."""
        marks = np.zeros(scores.evidence.shape, np.uint8)
        mark_chains(sites, scores.evidence, self.rules.max_gap, marks, scored)
        cells, direction = np.divmod(np.flatnonzero(marks > 0), 2)
        chains = cell_records(CHAIN_CELL, sites, cells, site_of(sites, cells))
        chains["direction"], chains["evidence"] = direction, scores.evidence[cells, direction]
        for name in SCORED:
            chains[name] = getattr(scores, name)[cells]
        at_an_end = marks[cells, direction] == AT_AN_END
        return self._runs(chains.compress(~at_an_end)), chains.compress(at_an_end)

    def with_ends(self, inside: list[Records], ends: Shelf, samples: int, workers: Workers) -> Records:
        """All runs, by sample, in an order that shows nothing of the windows."""
        runs = joined([*inside, *workers.map(partial(self._across_ends, ends), range(samples))])
        return runs.take(np.lexsort([runs["start"], runs["direction"], runs["sample"]]))

    def _across_ends(self, ends: Shelf, sample: int) -> Records:
        return joined([np.empty(0, RUN), *map(self._runs, whole_chromosomes(ends.parts(sample)))])

    def _runs(self, chains: Records) -> Records:
        track = 2 * chains["sample"] + chains["direction"]
        order = np.argsort(track.astype(np.min_scalar_type(track.max(initial=0))), kind="stable")
        columns = {name: chains[name][order] for name in CHAIN_CELL.fields or ()}
        classes = pair_classes(columns["key"], columns["expected"])
        columns["carry_over"] = np.take(self.neighbours.carry_over, classes)
        columns["shared_reads"] = np.take(self.neighbours.shared_reads, classes)
        cells, most = Cells(**columns), len(chains) // 2 + 1
        bounds, scores = np.empty((most, 2), np.int64), np.empty(most)
        runs = np.zeros(find_runs(cells, self.rules, bounds, scores), RUN)
        if not len(runs):
            return runs
        first, end = bounds[: len(runs)].T
        reads, methylated, expected = (
            np.add.reduceat(np.append(values, 0.0), bounds[: len(runs)].ravel())[::2]
            for values in (cells.depth, cells.methylated, cells.depth * cells.expected)
        )
        runs["sample"], runs["direction"] = cells.sample[first], cells.direction[first]
        runs["start"], runs["end"], runs["cpgs"] = cells.key[first], cells.key[end - 1], end - first
        runs["score"], runs["level"] = scores[: len(runs)], methylated / reads
        runs["cohort_level"] = expected / reads
        large = np.abs(runs["level"] - runs["cohort_level"]) >= self.rules.min_shift
        return runs.compress(large & (runs["score"] >= LEAST_SCORE))
