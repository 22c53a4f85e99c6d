"""A bin as a set of motifs with their levels, and how well each contig fits each bin."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fastmotif.engine.bins.kmeans import squared_distances
from fastmotif.engine.bins.profiles import Profiles
from fastmotif.engine.bins.traits import DIMENSIONS, Traits
from fastmotif.engine.motifs.pattern import Motif
from fastmotif.kernels.compile import F64, I64

NOWHERE = -1
TYPICAL_EFFECT = 0.9
LEVEL_DOUBT = 0.01  # levels differ a little between contigs, so this share of the evidence is no evidence
TAILS = 4.0  # degrees of freedom: islands, plasmids and repeats lie far from their genome's centre
COMPOSITION_TRUST = 0.6  # its dimensions are not quite independent
STRANGER_DISTANCE = 4.0  # in squared scatters: beyond this, an unknown genome fits as well
STRANGER_MISFIT = 6.0  # likewise for the coverage, and for being in no bin at all
STRANGER_SHARE = 0.7  # of the evidence for its best motif, which an unknown genome may have too
SURE_HOST, SURE_BIN = 0.95, 0.8
FOREIGN_EVIDENCE, FOREIGN_LEVEL = 12.0, 0.2  # a contig that clearly has a motif that the bin lacks


@dataclass(eq=False)
class Bin:
    contigs: I64
    motifs: list[Motif] = field(default_factory=list)
    leads: list[Motif] = field(default_factory=list)  # too weak to call, but perhaps a minority's
    findings: list[dict[str, object]] | None = None  # a row per motif, after a search of all its sites
    searched: I64 | None = None  # the contigs that the motifs were found in


@dataclass(frozen=True)
class Centre:
    composition: F64
    log_coverage: float

    @classmethod
    def of(cls, contigs: I64, traits: Traits) -> "Centre":
        weights, lengths = 1 / traits.scatter[contigs], traits.lengths[contigs]
        coverage = lengths @ traits.coverage[contigs] / lengths.sum()
        return cls(weights @ traits.composition[contigs] / weights.sum(), float(np.log(coverage + 1e-3)))


def methylation_fit(bins: Sequence[Bin], profiles: Profiles, contigs: int) -> F64:
    """Log likelihood ratios against no methylation: a row per contig, and a column per bin.

    A last column is for a stranger: a genome that has no bin.
    """
    fit = np.zeros((len(bins) + 1, contigs), np.float32)
    for row, bin_ in zip(fit, bins, strict=False):
        for motif in bin_.motifs:
            row += profiles[motif].evidence(max(profiles[motif].mean(bin_.contigs).value, 0))
    for motif in {motif for bin_ in bins for motif in bin_.motifs}:
        fit[-1] = np.maximum(fit[-1], STRANGER_SHARE * profiles[motif].evidence(TYPICAL_EFFECT))
    return np.asarray((fit / (1 + LEVEL_DOUBT * fit.max(axis=0))).T)


def trait_fit(bins: Sequence[Bin], traits: Traits) -> F64:
    """Log likelihoods from composition and coverage, in the same layout."""
    centres = [Centre.of(bin_.contigs, traits) for bin_ in bins]
    points = np.array([centre.composition for centre in centres]).reshape(-1, DIMENSIONS)
    distances = np.pad(
        squared_distances(traits.composition, points) / traits.scatter[:, None], ((0, 0), (0, 1))
    )
    distances[:, -1] = STRANGER_DISTANCE * DIMENSIONS
    fit = -COMPOSITION_TRUST * (TAILS + DIMENSIONS) / 2 * np.log1p(distances / TAILS)
    log_coverage, scatter = traits.log_coverage, traits.coverage_scatter
    for column, centre in enumerate(centres):
        fit[:, column] -= (
            (TAILS + 1) / 2 * np.log1p((log_coverage - centre.log_coverage) ** 2 / scatter / TAILS)
        )
    fit[:, -1] -= STRANGER_MISFIT
    return np.asarray(fit)


def best_bins(fit: F64) -> tuple[I64, F64]:
    """Each contig's likeliest bin, or NOWHERE for the stranger, and the probability of that bin."""
    best = fit.argmax(axis=1)
    probability = 1 / np.exp(fit - fit.max(axis=1, keepdims=True)).sum(axis=1)
    stranger = best == fit.shape[1] - 1
    return np.where(stranger, NOWHERE, best), np.where(stranger, np.nan, probability)


def find_hosts(bins: Sequence[Bin], profiles: Profiles, contigs: int) -> tuple[I64, F64]:
    """The bin that methylation alone points to. Its absence points nowhere: the stranger fits that too."""
    hosts, probability = best_bins(methylation_fit(bins, profiles, contigs))
    for motif in {motif for bin_ in bins for motif in bin_.motifs}:
        lacks = np.array([profiles[motif].mean(bin_.contigs).value < FOREIGN_LEVEL for bin_ in bins])
        probability[lacks[hosts] & (profiles[motif].evidence(TYPICAL_EFFECT) > FOREIGN_EVIDENCE)] = np.nan
    return np.where(probability >= SURE_HOST, hosts, NOWHERE), probability
