"""How the bases around an unmodified site set its level, learnt from the user's own data."""

from dataclasses import dataclass
from functools import reduce
from itertools import combinations

import numpy as np

from fastmotif.kernels.compile import F32, F64, I64
from fastmotif.kernels.contexts import BEFORE, add_by_blocks, sum_by_blocks

Shape = tuple[int, int, int, int]  # two runs of slots: first, size, first, size

# The polymerase feels the template from about 4 bases before a site to 8 after it.
TRIPLETS = range(BEFORE - 4, BEFORE + 8, 3)
TRIPLET_PAIRS: list[Shape] = [(left, 3, right, 3) for left, right in combinations(TRIPLETS, 2)]
TERM_SPREADS = (10.0, 0.08, 0.02)  # prior, for the mean, for one base and for a pair of bases
PAIR_SITES = 4000  # with fewer sites than this, 600 pair terms would learn the sites by heart, motifs too
SOLVER_STEPS = 6
# A control has no motif to protect, so it can teach whole words of six bases too.
WORDS: list[Shape] = [(BEFORE + first, 6, 0, 0) for first in (-3, -1, 1, -2, 0, -5, 3)]
WORD_SPREAD = 0.04


@dataclass(frozen=True)
class Background:
    """A sum of tables, each indexed by some of the bases around a site."""

    tables: tuple[tuple[Shape, F32], ...] = ()

    def __add__(self, other: "Background") -> "Background":
        return Background(self.tables + other.tables)

    def predict(self, contexts: I64) -> F32:
        levels = np.zeros(len(contexts), np.float32)
        for shape, table in self.tables:
            add_by_blocks(contexts, table, shape, levels)
        return levels


def weighted_pairs(precisions: F32, values: F32) -> F32:
    """Rows of (precision, precision * value), whose sums give a weighted mean."""
    pairs = np.empty((len(values), 2), np.float32)
    pairs[:, 0] = precisions
    np.multiply(precisions, values, out=pairs[:, 1])
    return pairs


def block_sums(contexts: I64, pairs: F32, shape: Shape) -> F32:
    sums = np.zeros((4 ** (shape[1] + shape[3]), 2), np.float32)
    sum_by_blocks(contexts, pairs, shape, sums)
    return sums


def fit_pairs(contexts: I64, levels: F32, precisions: F32, most_bases: int = 2) -> Background:
    """Ridge regression on single bases and pairs of bases. A motif has more letters, and escapes it.

    The terms are contrasts that are orthonormal under the base composition, so that conjugate gradients
    need only a few steps.
    """
    basis, orders = _triplet_terms(contexts)
    order = orders[:, None] + orders[None, :]
    # A term within one triplet shows in each table of that triplet, and the mean in all of them.
    copies = np.where(
        order == 0, len(TRIPLET_PAIRS), np.where(np.outer(orders, orders), 1, len(TRIPLETS) - 1)
    )
    wanted, ridge = order <= most_bases, np.take(TERM_SPREADS, order, mode="clip") ** -2.0
    ridge[order == 2] += PAIR_SITES * precisions.sum() / max(len(precisions), 1)

    def model(terms: F64) -> Background:
        tables = (basis @ (terms / copies) @ basis.T).astype(np.float32).reshape(len(terms), -1)
        return Background(tuple(zip(TRIPLET_PAIRS, tables, strict=True)))

    def project(values: F32) -> F64:
        pairs = weighted_pairs(precisions, values)
        sums = np.stack([block_sums(contexts, pairs, shape)[:, 1].reshape(64, 64) for shape in TRIPLET_PAIRS])
        return np.asarray(basis.T @ sums @ basis * wanted)

    gradient = project(levels)
    terms, direction, progress = np.zeros_like(gradient), np.zeros_like(gradient), 1.0
    for _ in range(SOLVER_STEPS):
        scaled = gradient / (precisions.sum() + ridge)
        earlier, progress = progress, (gradient * scaled / copies).sum()
        if progress < 1:  # under one unit of chi-square is left to explain
            break
        direction = scaled + direction * (progress / earlier)
        curvature = project(model(direction).predict(contexts)) + ridge * direction
        step = progress / (direction * curvature / copies).sum()
        terms += step * direction
        gradient -= step * curvature
    return model(terms)


def _triplet_terms(contexts: I64) -> tuple[F64, I64]:
    """A column per term of three bases, and how many of the bases each term depends on."""
    shares = np.bincount(contexts[:: len(contexts) // 20_000 + 1] & 3, minlength=4) + 5.0
    roots = np.sqrt(shares / shares.sum())[:, None]
    contrasts = np.linalg.qr(np.hstack([roots, np.eye(4)[:, :3]]))[0] / roots
    depends = np.array([0, 1, 1, 1])
    return reduce(np.kron, [contrasts * contrasts[0, 0]] * 3), reduce(np.add.outer, [depends] * 3).ravel()


def fit_words(contexts: I64, residuals: F32, precisions: F32) -> Background:
    """Shrunken means of what is left, one window after the other."""
    background = Background()
    for shape in WORDS:
        sums = block_sums(contexts, weighted_pairs(precisions, residuals), shape)
        step = Background(((shape, sums[:, 1] / (sums[:, 0] + np.float32(WORD_SPREAD**-2))),))
        background, residuals = background + step, residuals - step.predict(contexts)
    return background
