"""Where a search starts: the slowest cells of k-mer tables, contiguous and gapped."""

from collections.abc import Iterator

import numpy as np

from fastmotif.engine.motifs.background import Shape, block_sums, weighted_pairs
from fastmotif.engine.motifs.pattern import Motif
from fastmotif.engine.motifs.residuals import PIECE, Residuals
from fastmotif.engine.workers import Workers
from fastmotif.kernels.compile import F32, I64, U64
from fastmotif.kernels.contexts import BEFORE, SLOTS

LONGEST_FLANKS, SHORTEST_FLANKS = 7, 3  # letters besides the modified base
HALF = 4  # letters in either half of a gapped seed, before any is dropped
GAPS_AFTER, GAPS_BEFORE = range(3, 11), range(4, 9)
LEAST_Z = 3.5
BEST_PER_TABLE = 3
ENOUGH_PRECISION = 3e6  # about 1x of a genome; with more, the sites that do not look slow are thinned
THINNEST = 8
SLOW_Z = 1.5


def _shapes() -> Iterator[Shape]:
    for before in range(LONGEST_FLANKS + 1):
        yield BEFORE - before, LONGEST_FLANKS, 0, 0
    for before in range(HALF):
        first = BEFORE - before
        yield from ((first, HALF - 1, first + HALF - 1 + gap, HALF) for gap in GAPS_AFTER)
        yield from ((first - gap - HALF, HALF, first, HALF - 1) for gap in GAPS_BEFORE if first >= gap + HALF)


SHAPES = list(_shapes())


def context_spread(residuals: Residuals) -> float:
    """How much unmodified k-mers differ, whatever the depth. The least effect lies far out among them."""
    return residuals.least_effect / 5


def _thinned(residuals: Residuals, among: U64, thinning: int) -> tuple[I64, F32]:
    """Contexts and weighted pairs of the sites that look slow, and of one in `thinning` of the others."""
    contexts, pairs = [np.empty(0, np.int64)], [np.empty((0, 2), np.float32)]
    for start in range(0, len(residuals.sample), PIECE):
        part = slice(start, start + PIECE)
        values, precisions = residuals.values[part], residuals.precisions(part)
        slow = values * np.sqrt(precisions) > SLOW_Z
        kept = slow.copy()
        kept[::thinning] = True
        free = np.unpackbits(among[start // 64 :].view(np.uint8), count=len(kept), bitorder="little")
        chosen = np.flatnonzero(kept & free.view(bool))
        contexts.append(residuals.sample.contexts[part][chosen])
        standing_for = np.float32(thinning) - np.float32(thinning - 1) * slow[chosen]
        pairs.append(weighted_pairs(precisions[chosen] * standing_for, values[chosen]))
    return np.concatenate(contexts), np.concatenate(pairs)


def find_seeds(base: str, residuals: Residuals, among: U64, workers: Workers) -> list[tuple[float, Motif]]:
    """Plain k-mers with their z-scores, which allow for the spread of unmodified contexts."""
    thinning = int(min(residuals.total_precision / ENOUGH_PRECISION + 1, THINNEST))
    (contexts, pairs), spread = _thinned(residuals, among, thinning), context_spread(residuals)
    inflation = 1 + (thinning - 1) / 2  # about half of the variance is in the sites that were thinned

    def best_cells(shape: Shape) -> list[tuple[float, Motif]]:
        seeds = []
        for slots, sums in _with_shorter(shape, block_sums(contexts, pairs, shape)):
            weight = sums[:, 0] + np.float32(1e-3)
            scores = sums[:, 1] / np.sqrt(weight * (inflation + spread**2 * weight))
            cells = np.flatnonzero(scores > LEAST_Z)
            for cell in cells[np.argsort(-scores[cells], kind="stable")[:BEST_PER_TABLE]]:
                seeds.append((float(scores[cell]), _motif_of(base, slots, int(cell))))
        return seeds

    return [seed for seeds in workers.map(best_cells, SHAPES) for seed in seeds]


def _with_shorter(shape: Shape, sums: F32) -> Iterator[tuple[list[int], F32]]:
    """A table, and those that follow by dropping the 5' letters of its runs."""
    left, left_size, right, right_size = shape
    slots = [*range(left, left + left_size), *range(right, right + right_size)]
    if not right_size:
        while len(slots) >= SHORTEST_FLANKS and slots[0] <= BEFORE:
            yield slots, sums
            yield from _with_short_gaps(slots, sums)
            slots, sums = _without(0, slots, sums)
        return
    tables = [(slots, sums)]
    for index in (left_size, 0):
        if slots[index] != BEFORE:  # or the run would come loose from the modified base
            tables += [_without(index, *table) for table in tables]
    yield from tables


def _with_short_gaps(slots: list[int], sums: F32) -> Iterator[tuple[list[int], F32]]:
    """Without one inner letter or two, as in GANTC and CCNNGG."""
    for index in range(len(slots) if len(slots) < LONGEST_FLANKS else 0):
        table = slots, sums
        for _ in range(2):
            rest = table[0]
            if (
                len(rest) > SHORTEST_FLANKS
                and index < len(rest)
                and min(rest[0], BEFORE - 1) < rest[index] < max(rest[-1], BEFORE)
            ):
                yield (table := _without(index, *table))


def _without(index: int, slots: list[int], sums: F32) -> tuple[list[int], F32]:
    a, c, g, t = sums.reshape(4**index, 4, -1).swapaxes(0, 1)
    return slots[:index] + slots[index + 1 :], (a + c + g + t).reshape(-1, 2)


def _motif_of(base: str, slots: list[int], cell: int) -> Motif:
    flanks = ["N"] * SLOTS
    for place, slot in enumerate(reversed(slots)):
        flanks[slot] = "ACGT"[cell >> 2 * place & 3]
    return Motif.trimmed("".join([*flanks[:BEFORE], base, *flanks[BEFORE:]]), BEFORE + 1)
