"""Runs of CpGs at which one sample's level has shifted, and the weight of evidence for each.

A chain is a sample's cells from one with positive evidence up to a break: a gap, or a stretch of cells
that speak against a shift. No run crosses a break, and a break can be seen without knowing what came
before. So a window can drop every whole chain that is too weak, and leave no trace of its own bounds.
"""

import math
from typing import NamedTuple

import numpy as np

from fastmotif.kernels.compile import F32, F64, I32, I64, U8, inner, kernel, leaf
from fastmotif.kernels.counts import Sites
from fastmotif.kernels.predictive import STRAY

MOST_FOR, MOST_AGAINST = 4.0, 2.5  # one CpG can be a SNP, or can escape a shift that its neighbours share
BREAK = 8.0  # four ordinary CpGs in a row
LEAST_RUN = 6.0  # weaker runs are found in their thousands in any genome
INSIDE, AT_AN_END = 1, 2  # marks for the chains of a window

STEPS = 40  # of the true level
STEP_LEVEL = (np.arange(STEPS) + 0.5) / STEPS
LOG_LEVEL, LOG_REST = np.log(STEP_LEVEL), np.log1p(-STEP_LEVEL)
MOST_READS = 200.0  # more would pin a level down more finely than a step
SHIFT_HOLDS = 0.98  # the chance that the size of a shift carries over to the next CpG
ESCAPES = 0.02  # the chance that a CpG takes no part in its region's shift
# Most epimutations change one allele, in most cells, so shifts of about 0.4 are the likeliest.
SHIFT_WEIGHT = np.exp(-0.5 * ((np.arange(STEPS + 1) / STEPS - 0.4) / 0.13) ** 2) + 0.04
SHIFT_WEIGHT_BELOW = np.append(0, np.cumsum(SHIFT_WEIGHT))
# They also span an island or a good part of one, while chance favours the shortest runs.
USUAL_CPGS, SHORTNESS_COST = 8, 3.0


class Cells(NamedTuple):
    """Chains, by sample and direction, and then in order."""

    key: I64
    sample: I32
    direction: I32  # 0 down, 1 up
    methylated: I32
    depth: I32
    expected: F32
    spread: F32
    log_density: F32
    evidence: F32
    carry_over: F64  # the chance that a chance deviation at the CpG before is repeated here
    shared_reads: F64  # the correlation of the two CpGs' sampling errors


class Rules(NamedTuple):
    max_gap: int
    min_cpgs: int
    min_shift: float
    follows: float  # the chance that a CpG shows its neighbourhood's deviation


@inner
def _bounded(evidence: float) -> float:
    return min(max(float(evidence), -MOST_AGAINST), MOST_FOR)


@leaf
def _mark(cell: int, direction: int, earlier: I32, marks: U8, mark: int) -> None:
    while cell >= 0:
        marks[cell, direction] = mark
        cell = earlier[cell, direction]


@kernel
def mark_chains(sites: Sites, evidence: F32, max_gap: int, marks: U8, seen: I64) -> None:
    """Mark, in each direction, the cells of the chains that could hold a run or that touch the window's ends.

    `seen` counts each sample's cells.
    """
    samples = len(seen)
    earlier = np.empty(marks.shape, np.int32)  # the cell before, in the same chain
    last_cell = np.full((samples, 2), -1, np.int64)
    last_key = np.full(samples, -1, np.int64)
    # Evidence for the open chain, or -1 if there is none. The first may have begun before the window.
    support, against = np.full((samples, 2), LEAST_RUN), np.zeros((samples, 2))
    mark = np.full((samples, 2), AT_AN_END)  # for the open chain
    for site in range(len(sites.key)):
        key = sites.key[site]
        for cell in range(sites.start[site], sites.start[site + 1]):
            if math.isnan(evidence[cell, 0]):
                continue
            sample = np.uint64(sites.sample[cell])
            apart = last_key[sample] >= 0 and key - last_key[sample] > max_gap
            last_key[sample] = key
            seen[sample] += 1
            if max(support[sample, 0], support[sample, 1], evidence[cell, 0], evidence[cell, 1]) < 0:
                continue
            for direction in range(2):
                if support[sample, direction] >= 0 and (apart or against[sample, direction] >= BREAK):
                    if support[sample, direction] >= LEAST_RUN:
                        last = last_cell[sample, direction]
                        _mark(last, direction, earlier, marks, mark[sample, direction])
                    support[sample, direction], last_cell[sample, direction] = -1, -1
                    mark[sample, direction] = INSIDE
                gain = _bounded(evidence[cell, direction])
                if gain > 0:
                    support[sample, direction] = max(support[sample, direction], 0.0) + gain
                    against[sample, direction] = 0
                elif support[sample, direction] >= 0:
                    against[sample, direction] -= gain
                else:
                    continue
                earlier[cell, direction], last_cell[sample, direction] = last_cell[sample, direction], cell
    for index in range(samples):
        for direction in range(2):
            _mark(last_cell[index, direction], direction, earlier, marks, AT_AN_END)


@inner
def _bell(first: float, second: float, out: F64, total: float) -> None:
    """level^first (1 - level)^second at each step, scaled to add up to `total`."""
    peak, added = -math.inf, 0.0
    for step in range(STEPS):
        out[step] = first * LOG_LEVEL[step] + second * LOG_REST[step]
        peak = max(peak, out[step])
    for step in range(STEPS):
        out[step] = math.exp(out[step] - peak)
        added += out[step]
    for step in range(STEPS):
        out[step] *= total / added


@inner
def _log_bayes_factor(cells: Cells, start: int, end: int, rules: Rules, scratch: F64) -> float:
    """A shift of the whole run against chance. Both are Markov chains over the deviation from the cohort.

    By chance, the neighbourhood's deviation carries over or is drawn afresh from the predictive, and a CpG
    follows it or not. In a shift, the last shift holds or another is drawn, of at least `min_shift`.
    """
    chance, shift, usual, seen = scratch[0], scratch[1], scratch[2], scratch[3]
    least, sign = max(round(rules.min_shift * STEPS), 1), 2 * cells.direction[start] - 1
    factor = -SHORTNESS_COST * max(math.log(USUAL_CPGS / (end - start)), 0.0) ** 2
    for cell in range(start, end):
        carried = held = 0.0
        news = 1.0  # the share of this cell's reads that its neighbour has not shown already
        if cell > start:
            carried, held, news = cells.carry_over[cell], SHIFT_HOLDS, 1 - cells.shared_reads[cell]
        mean, spread = float(cells.expected[cell]), float(cells.spread[cell])
        reads = min(float(cells.depth[cell]), MOST_READS)
        methylated = reads * cells.methylated[cell] / cells.depth[cell]
        _bell(mean / spread - 1, (1 - mean) / spread - 1, usual, 1.0)
        # One beta distribution has lighter tails than the predictive, so scale it to the exact density.
        _bell(methylated, reads - methylated, seen, float(STEPS))
        rough = 1e-300
        for step in range(STEPS):
            rough += usual[step] * seen[step]
        scale = (math.exp(cells.log_density[cell]) / rough) ** news
        if news < 1:
            _bell(news * methylated, news * (reads - methylated), seen, float(STEPS))
        density = 0.0
        for step in range(STEPS):
            density += scale * usual[step] * seen[step]
        centre = min(int(mean * STEPS), STEPS - 1)
        most = max(least, STEPS - 1 - centre if sign > 0 else centre)
        per_weight = 1 / (SHIFT_WEIGHT_BELOW[most + 1] - SHIFT_WEIGHT_BELOW[least])
        follows, aside = rules.follows, (1 - rules.follows) * density
        by_chance = by_shift = 0.0
        for state in range(2 * STEPS + 1):
            deviation = state - STEPS
            step = min(max(centre + deviation, 0), STEPS - 1)
            fresh = (
                usual[step] * (follows * scale * seen[step] + aside) if step == centre + deviation else 0.0
            )
            repeated = chance[state] * (follows * seen[step] + aside + STRAY)
            chance[state] = (1 - carried) * fresh + carried * repeated
            drawn = SHIFT_WEIGHT[abs(deviation)] * per_weight if least <= sign * deviation <= most else 0.0
            shift[state] = (held * shift[state] + (1 - held) * drawn) * (
                (1 - ESCAPES) * seen[step] + ESCAPES * density
            )
            by_chance, by_shift = by_chance + chance[state], by_shift + shift[state]
        for state in range(2 * STEPS + 1):
            chance[state] /= by_chance
            shift[state] /= by_shift
        factor += math.log(by_shift / by_chance)
    return factor


@kernel
def find_runs(cells: Cells, rules: Rules, bounds: I64, scores: F64) -> int:
    """Write each run's first cell and end into `bounds`, and its log Bayes factor. Returns their number."""
    scratch = np.zeros((4, 2 * STEPS + 1))
    runs = start = 0
    while start < len(cells.key):
        total = best = against = 0.0
        end, supporting, cpgs = start + 1, 0, 0
        for cell in range(start, len(cells.key)):
            if cells.sample[cell] != cells.sample[start] or cells.direction[cell] != cells.direction[start]:
                break
            if cell > start and cells.key[cell] - cells.key[cell - 1] > rules.max_gap:
                break
            gain = _bounded(cells.evidence[cell])
            total, against, supporting = (
                total + gain,
                0.0 if gain > 0 else against - gain,
                supporting + (gain > 0),
            )
            if total > best:
                best, end, cpgs = total, cell + 1, supporting
            if total <= 0 or against >= BREAK:
                break
        if best >= LEAST_RUN and cpgs >= rules.min_cpgs:
            bounds[runs, 0], bounds[runs, 1] = start, end
            scores[runs] = _log_bayes_factor(cells, start, end, rules, scratch)
            runs += 1
        start = end
    return runs
