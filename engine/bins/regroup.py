"""Make, split and merge bins."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from fastmotif.engine.bins.kmeans import k_means, squared_distances
from fastmotif.engine.bins.model import Bin, Centre
from fastmotif.engine.bins.profiles import Profile, Profiles
from fastmotif.engine.bins.traits import COVERAGE_SCATTER, Traits
from fastmotif.engine.motifs.pattern import Motif
from fastmotif.kernels.compile import F64, I64, Bools

SITES_PER_CLUSTER, FEWEST_CLUSTERS, MOST_CLUSTERS = 500_000, 8, 400  # several clusters to a genome
COVERAGE_WEIGHT = 3.0  # a doubling of the coverage counts as much as a near relative's composition
SMALLEST_BIN = 50_000
SMALLEST_GENOME = 400_000  # a smaller group with another bin's motifs is its plasmid or its island

# Cutting one cloud of points in two leaves halves about 3 of their own spreads apart.
SEPARATION, SEPARATION_PER_MOTIF = 5.0, 1.5
LEAST_SCATTER = 0.4
SHARED_PER_CHANCE = 5  # shared motifs that excuse one difference, in a group too small for a genome
NEAREST = 6  # bins that are tried as partners for a merge

CONTIG_SPREAD = 0.1  # of one motif's level, between the contigs of a genome
LEAST_CONTRAST, LOW_SHARE = 0.3, 0.45  # a motif that is absent is this far, and this many times, lower
SPLIT_EVIDENCE = 15.0
EFFECTS, SHARES = np.array([0.45, 0.65, 0.9, 1.2, 1.6]), np.array([0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97])


def cluster(contigs: I64, traits: Traits) -> list[Bin]:
    """More clusters than genomes, by composition and coverage."""
    if not len(contigs):
        return []
    count = int(np.clip(traits.covered[contigs].sum() / SITES_PER_CLUSTER, FEWEST_CLUSTERS, MOST_CLUSTERS))
    coverage = COVERAGE_WEIGHT * np.log(traits.coverage[contigs] + 1)  # too noisy to matter, where it is low
    points = np.column_stack([traits.composition[contigs], coverage])
    groups = k_means(
        points, np.sqrt(traits.covered[contigs]) / traits.scatter[contigs], min(count, len(contigs))
    )
    return [Bin(contigs[groups == group]) for group in np.unique(groups)]


def _variances(profile: Profile, contigs: I64) -> F64:
    """Of each contig's level. Where only some sites are marked, it also matters which ones a contig has."""
    return np.asarray(
        1.5 / (profile.precision[contigs] + 1e-6) + 0.1 / (profile.sites[contigs] + 1e-6) + CONTIG_SPREAD**2
    )


def _differs(profile: Profile, first: I64, second: I64) -> bool:
    """Whether one group of contigs has this motif and the other has not."""
    low, high = sorted((profile.mean(first), profile.mean(second)))
    margin = 3 * np.sqrt(1.5 * (low.variance + high.variance))
    return bool(high.value - low.value > max(LEAST_CONTRAST, margin) and low.value < LOW_SHARE * high.value)


def split(bin_: Bin, library: Sequence[Motif], profiles: Profiles, traits: Traits) -> Iterator[Bin]:
    """Part a bin wherever some of its contigs have a motif that the others lack."""
    motifs = [*bin_.motifs, *bin_.leads, *library]
    tried = sorted((_two_levels(profiles[motif], bin_.contigs) for motif in motifs), key=lambda fit: -fit[0])
    for evidence, profile, marked in tried[:3]:
        if evidence < SPLIT_EVIDENCE:
            break
        marked = _sharpen(
            marked, bin_.contigs, [profiles[motif] for motif in [*bin_.motifs, *bin_.leads]] + [profile]
        )
        parts = bin_.contigs[marked], bin_.contigs[~marked]
        if min(traits.lengths[part].sum() for part in parts) >= SMALLEST_BIN and _differs(profile, *parts):
            for part in parts:
                yield from split(replace(bin_, contigs=part), library, profiles, traits)
            return
    yield bin_


def is_divided(profile: Profile, contigs: I64) -> bool:
    return _two_levels(profile, contigs)[0] >= SPLIT_EVIDENCE


def _two_levels(profile: Profile, contigs: I64) -> tuple[float, Profile, Bools]:
    """The evidence for marked and unmarked contigs over one shared level, and which look marked."""
    trust = 1 / _variances(profile, contigs)
    levels = profile.residual[contigs] / (profile.precision[contigs] + 1e-6)
    if levels**2 @ trust - (shared := (levels @ trust) ** 2 / trust.sum()) < 2 * SPLIT_EVIDENCE:
        return 0.0, profile, np.zeros(0, bool)
    ratios = np.outer(EFFECTS, levels * trust) - np.outer(EFFECTS**2 / 2, trust)
    logs = np.logaddexp(np.log(SHARES)[:, None, None] + ratios, np.log(1 - SHARES)[:, None, None]).sum(axis=2)
    share, effect = np.unravel_index(logs.argmax(), logs.shape)
    return float(logs.max() - shared / 2), profile, ratios[effect] > np.log(1 / SHARES[share] - 1)


def _sharpen(marked: Bools, contigs: I64, profiles: list[Profile]) -> Bools:
    """Let the other motifs that go with this split place the contigs that one motif could not."""
    for _ in range(4):
        odds = np.zeros(len(contigs))
        for profile in profiles:
            if _differs(profile, contigs[marked], contigs[~marked]):
                first, second = (profile.mean(contigs[side]).value for side in (marked, ~marked))
                odds += (first - second) * (
                    profile.residual[contigs] - (first + second) / 2 * profile.precision[contigs]
                )
        marked = np.where(odds == 0, marked, odds > 0)
    return marked


def merge(bins: Sequence[Bin], profiles: Profiles, traits: Traits) -> list[Bin]:
    """Join the bins that neither methylation, composition nor coverage tells apart, nearest first."""
    bins = list(bins)
    centre = cache(lambda bin_: Centre.of(bin_.contigs, traits))
    apartness_of = cache(lambda first, second: _apartness(first, second, centres, profiles, traits))
    while len(bins) > 1:
        centres: dict[Bin, Centre] = {bin_: centre(bin_) for bin_ in bins}
        pairs = [(apartness_of(first, second), first, second) for first, second in _candidates(bins, centres)]
        used: set[Bin] = set()
        for apartness, first, second in sorted(pairs, key=lambda pair: pair[0]):
            if apartness < 1 and not used & {first, second}:
                used |= {first, second}
                larger = max(first, second, key=lambda bin_: traits.covered[bin_.contigs].sum())
                bins.append(replace(larger, contigs=np.union1d(first.contigs, second.contigs)))
        if not used:
            break
        bins = [bin_ for bin_ in bins if bin_ not in used]
    return bins


def _candidates(bins: list[Bin], centres: dict[Bin, Centre]) -> Iterator[tuple[Bin, Bin]]:
    points = np.array([centres[bin_].composition for bin_ in bins])
    nearest = np.argsort(squared_distances(points, points), axis=1, kind="stable")[:, : NEAREST + 1]
    pairs = {(min(a, b), max(a, b)) for a, row in enumerate(nearest.tolist()) for b in row if a != b}
    for a, bin_ in enumerate(bins):
        pairs |= {(a, b) for b in range(a + 1, len(bins)) if set(bin_.motifs) & set(bins[b].motifs)}
    return ((bins[a], bins[b]) for a, b in sorted(pairs))


def _apartness(
    first: Bin, second: Bin, centres: dict[Bin, Centre], profiles: Profiles, traits: Traits
) -> float:
    """Under 1 for two parts of one genome."""
    motifs = {*first.motifs, *second.motifs}
    differing = sum(_differs(profiles[motif], first.contigs, second.contigs) for motif in motifs)
    small = min(traits.lengths[bin_.contigs].sum() for bin_ in (first, second)) < SMALLEST_GENOME
    # Among many motifs, a few contigs can be picked to differ in one by chance.
    if differing > small * (len(set(first.motifs) & set(second.motifs)) // SHARED_PER_CHANCE):
        return np.inf
    axis = centres[first].composition - centres[second].composition
    distance = float(np.linalg.norm(axis)) + 1e-9
    along, of_coverage, chance = LEAST_SCATTER, COVERAGE_SCATTER, 0.0
    for bin_ in (first, second):
        contigs, centre = bin_.contigs, centres[bin_]
        weights = traits.lengths[contigs] / traits.lengths[contigs].sum()
        along += weights @ ((traits.composition[contigs] - centre.composition) @ axis / distance) ** 2 / 2
        spread = (traits.log_coverage[contigs] - centre.log_coverage) ** 2 + traits.coverage_scatter[
            contigs
        ] * weights
        of_coverage += weights @ spread / 2
        chance += len(axis) / (1 / traits.scatter[contigs]).sum()
    coverage_gap = centres[first].log_coverage - centres[second].log_coverage
    separation = np.sqrt(max(distance**2 - chance, 0) / along + coverage_gap**2 / of_coverage)
    shared = sum(
        all(
            (mean := profiles[motif].mean(bin_.contigs)).value - 2 * mean.variance**0.5 > LEAST_CONTRAST
            for bin_ in (first, second)
        )
        for motif in motifs
    )
    apartness = float(separation / (SEPARATION + SEPARATION_PER_MOTIF * shared))
    if shared and small:
        return min(apartness, 0.999) if shared > 1 else apartness / 2
    return apartness
