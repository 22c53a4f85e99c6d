"""Steps 5 to 7 of Beckmann et al. 2014: which k-mers pass, and which of those are motifs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from fastmotif.engine.errors import UsageError
from fastmotif.engine.motifs.kmers import KmerTable
from fastmotif.engine.motifs.pattern import Motif
from fastmotif.kernels.compile import F64

DIGITS = str.maketrans("ACGT", "0123")
NULL_PERCENTILE = 99
LEAST_FITTED = 10  # LLRs that a gamma fit needs


@dataclass(frozen=True)
class Thresholds:
    gamma: float = 1e-6
    neighbour: float = 7.62e-24  # the normal tail beyond 10 standard deviations

    def __post_init__(self) -> None:
        if not (0 < self.gamma <= 1 and 0 < self.neighbour <= 1):
            raise UsageError("--gamma-p and --neighbour-p are probabilities; give each above 0, and up to 1")


class Call(NamedTuple):
    motif: Motif
    llr: float
    p_adjusted: float
    phase: int


def fit_gamma(values: F64) -> tuple[float, float]:
    """Shape and scale by maximum likelihood, with the location at 0."""
    from scipy.special import digamma, polygamma

    gap = max(math.log(values.mean()) - np.log(values).mean(), 1e-9)
    shape = 0.5 / gap  # below the root, from where Newton's steps rise steadily
    for _ in range(30):
        shape -= (math.log(shape) - digamma(shape) - gap) / (1 / shape - polygamma(1, shape))
    return float(shape), float(values.mean() / shape)


def _passing(table: KmerTable, llrs: F64, threshold: float) -> Iterator[Call]:
    from scipy.special import gammaincc  # slow to load, and only this method needs it

    for k in table.lengths:
        own = table.part(llrs, k)
        positive = own[own > 0]
        if len(positive) <= LEAST_FITTED:
            continue
        bound = max(-np.nanmin(own), np.percentile(positive, NULL_PERCENTILE))
        if len(null := positive[positive < bound]) < LEAST_FITTED:
            continue
        shape, scale = fit_gamma(null)
        adjusted = gammaincc(shape, positive / scale) * own.size
        passes = adjusted < threshold
        for (code, place), p in zip(np.argwhere(own > 0)[passes].tolist(), adjusted[passes], strict=True):
            kmer = "".join("ACGT"[code >> 2 * shift & 3] for shift in reversed(range(k)))
            yield Call(Motif(kmer, place + 1), float(own[code, place]), float(p), 1)


def parents(motif: Motif, k: int) -> set[Motif]:
    """The shorter k-mers within a motif that hold its modified base."""
    firsts = range(max(motif.position - k, 0), min(motif.position - 1, len(motif.pattern) - k) + 1)
    return {Motif(motif.pattern[first : first + k], motif.position - first) for first in firsts}


def neighbours(motif: Motif, k: int) -> set[Motif]:
    """Parents, shifts or children, as k is below, at or above the motif's length."""
    extra = k - len(motif.pattern)
    if extra < 0:
        return parents(motif, k)
    if extra == 0:
        return {shift for child in neighbours(motif, k + 1) for shift in parents(child, k)} - {motif}
    return {
        Motif("".join((*added[:before], motif.pattern, *added[before:])), motif.position + before)
        for added in product("ACGT", repeat=extra)
        for before in range(extra + 1)
    }


def _stands_out(llr: float, group: F64, threshold: float) -> bool:
    mean = group.mean()
    trimmed = group[group - mean <= mean - group.min()]  # or an outlier would hide itself
    if len(trimmed) < 2 or trimmed.std() == 0:
        return False
    return len(group) * math.erfc((llr - trimmed.mean()) / trimmed.std() / math.sqrt(2)) / 2 < threshold


def select_motifs(table: KmerTable, llrs: F64, thresholds: Thresholds) -> list[Call]:
    def llr_of(motif: Motif) -> float:
        code = int(motif.pattern.translate(DIGITS), 4)
        return float(table.part(llrs, len(motif.pattern))[code, motif.position - 1])

    def higher_parents(call: Call) -> set[Motif]:
        shorter = range(table.shortest, len(call.motif.pattern))
        return {parent for k in shorter for parent in parents(call.motif, k) if llr_of(parent) > call.llr}

    passing = sorted(_passing(table, llrs, thresholds.gamma), key=lambda call: (-call.llr, call.motif))
    taken: dict[Motif, Call] = {}
    set_aside: dict[Motif, F64] = {}  # with the LLRs of the first group that it fell in
    for call in passing:
        if call.motif not in set_aside and not higher_parents(call):
            taken[call.motif] = call
            for k in table.lengths:
                group = sorted(neighbours(call.motif, k))
                values = np.array([llr for llr in map(llr_of, group) if not math.isnan(llr)])
                set_aside.update({neighbour: values for neighbour in group if neighbour not in set_aside})
    for call in passing:
        if (
            call.motif in set_aside
            and call.motif not in taken
            and _stands_out(call.llr, set_aside[call.motif], thresholds.neighbour)
            and higher_parents(call) <= taken.keys()
        ):
            taken[call.motif] = call._replace(phase=2)
    return sorted(taken.values(), key=lambda call: -call.llr)
