"""The default method: find each bin's motifs and reassign the contigs, in turn, until nothing changes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fastmotif.engine.bins import regroup
from fastmotif.engine.bins.model import (
    NOWHERE,
    SURE_BIN,
    Bin,
    best_bins,
    find_hosts,
    methylation_fit,
    trait_fit,
)
from fastmotif.engine.bins.profiles import Profiles
from fastmotif.engine.bins.traits import Traits
from fastmotif.engine.motifs.control import Control
from fastmotif.engine.motifs.findings import measure_pooled, scores_of
from fastmotif.engine.motifs.pattern import Motif
from fastmotif.engine.motifs.pileup import Pileup
from fastmotif.engine.motifs.readings import Places, PooledGauge
from fastmotif.engine.motifs.residuals import Residuals
from fastmotif.engine.motifs.sample import sample_sites
from fastmotif.engine.motifs.search import Search
from fastmotif.engine.progress import Progress
from fastmotif.engine.workers import INLINE, Workers
from fastmotif.kernels.compile import F64, I64

MOST_ROUNDS, STRANGER_ROUNDS, REASSIGNMENTS = 8, 3, 3
BACKGROUND_SITES = 600_000
ROUGH_SITES = 1_500_000  # enough to tell bins apart; the last search takes all
ROUGH_CHANGE, FINAL_CHANGE = 0.1, 0.02  # of a bin's sites, before its motifs are sought again
MOST_SEARCHES_AT_ONCE = 8  # each holds a genome's sites
THINNEST_COVER = 0.1  # a contig with less of it covered counts for less than its length
MOST_LEADS = 4


class Sorter:
    def __init__(
        self,
        pileup: Pileup,
        controls: Mapping[str, Control],
        traits: Traits,
        workers: Workers,
        progress: Progress,
    ) -> None:
        self.pileup, self.controls, self.traits = pileup, controls, traits
        self.workers, self.progress = workers, progress
        covered = pileup.genome.ranges(np.flatnonzero(traits.covered))
        self.shared = self._search_of(covered, BACKGROUND_SITES, workers)  # for the assembly's background
        self.shared.refit([])
        self.profiles = Profiles(PooledGauge(pileup, self.shared.residuals), covered, workers)

    def sort(self) -> tuple[list[Bin], I64, F64]:
        """The bins, and each contig's bin and its probability."""
        bins = regroup.merge(
            regroup.cluster(np.flatnonzero(self.traits.covered), self.traits), self.profiles, self.traits
        )
        bins = self._reassigned(bins)
        seen = set()
        for round_ in range(MOST_ROUNDS):
            if not self._find_motifs(bins, final=False, refit=round_ == 0):
                break
            bins = self._reassigned(regroup.merge(bins, self.profiles, self.traits))
            if (partition := frozenset(bin_.contigs.tobytes() for bin_ in bins)) in seen:
                break  # whatever was split off has come back
            seen.add(partition)
            if round_ < STRANGER_ROUNDS:
                bins += self._bins_of_strangers(bins)
            library = sorted({motif for bin_ in bins for motif in bin_.motifs})
            bins = [
                part for bin_ in bins for part in regroup.split(bin_, library, self.profiles, self.traits)
            ]
        bins = self._reassigned(regroup.merge(bins, self.profiles, self.traits))
        for _ in range(2):
            self._find_motifs(bins, final=True)
            bins = self._reassigned(bins)
        bins.sort(key=lambda bin_: -self.traits.lengths[bin_.contigs].sum())
        best, probability = self._best(bins)
        return bins, np.where(probability >= SURE_BIN, best, NOWHERE), probability

    def check(self, bins: Sequence[Bin]) -> None:
        """Find the motifs of given bins, and again without the contigs that belong elsewhere."""
        self._find_motifs(bins, final=False, refit=True)
        hosts, _ = find_hosts(bins, self.profiles, len(self.traits.lengths))
        for number, bin_ in enumerate(bins):
            if len(kept := bin_.contigs[np.isin(hosts[bin_.contigs], (number, NOWHERE))]):
                bin_.contigs = kept
        self._find_motifs(bins, final=True)

    def _best(self, bins: Sequence[Bin]) -> tuple[I64, F64]:
        fit = trait_fit(bins, self.traits) + methylation_fit(bins, self.profiles, len(self.traits.lengths))
        best, probability = best_bins(fit)
        return np.where(self.traits.covered > 0, best, NOWHERE), np.where(
            self.traits.covered > 0, probability, np.nan
        )

    def _reassigned(self, bins: list[Bin]) -> list[Bin]:
        smallest = min(regroup.SMALLEST_BIN, self.traits.lengths.sum() / 10)
        sizes = np.minimum(self.traits.lengths, self.traits.covered / THINNEST_COVER)
        for _ in range(REASSIGNMENTS):
            best, _ = self._best(bins)
            bins = [replace(bin_, contigs=np.flatnonzero(best == number)) for number, bin_ in enumerate(bins)]
            bins = [bin_ for bin_ in bins if sizes[bin_.contigs].sum() >= smallest]
        return bins

    def _bins_of_strangers(self, bins: list[Bin]) -> list[Bin]:
        """New bins among the contigs that fit none."""
        unplaced = self.traits.covered > 0
        for bin_ in bins:
            unplaced[bin_.contigs] = False
        groups = regroup.merge(
            regroup.cluster(np.flatnonzero(unplaced), self.traits), self.profiles, self.traits
        )
        return [
            bin_ for bin_ in groups if self.traits.lengths[bin_.contigs].sum() >= 2 * regroup.SMALLEST_BIN
        ]

    def _changed(self, bin_: Bin) -> float:
        if bin_.searched is None:
            return np.inf
        moved = np.setxor1d(bin_.contigs, bin_.searched, assume_unique=True)
        return float(self.traits.covered[moved].sum() / max(self.traits.covered[bin_.contigs].sum(), 1))

    def _find_motifs(self, bins: Sequence[Bin], final: bool, refit: bool = False) -> bool:
        """Search the bins that have changed. False if none has."""
        limit = FINAL_CHANGE if final else ROUGH_CHANGE
        stale = [bin_ for bin_ in bins if self._changed(bin_) > limit or (final and bin_.findings is None)]
        stale.sort(key=lambda bin_: -self.traits.covered[bin_.contigs].sum())
        self.progress.stage("Searching the bins for motifs", len(stale))
        few = replace(self.workers, count=min(self.workers.count, MOST_SEARCHES_AT_ONCE // 2))
        for _ in few.map(lambda bin_: self._search(bin_, final), stale):
            self.progress.advance()
        if refit:
            self.shared.refit({motif for bin_ in bins for motif in bin_.motifs})
        self.profiles.keep({motif for bin_ in bins for motif in (*bin_.motifs, *bin_.leads)})
        return bool(stale)

    def _search_of(self, ranges: I64, most: int | None, workers: Workers) -> Search:
        samples = sample_sites(self.pileup, workers, ranges, most)
        residuals = {base: Residuals(sample, self.controls.get(base)) for base, sample in samples.items()}
        return Search(self.pileup, residuals, workers)

    def _search(self, bin_: Bin, final: bool) -> None:
        genome = self.pileup.genome
        final |= self.traits.covered[bin_.contigs].sum() <= ROUGH_SITES
        ranges = genome.ranges(bin_.contigs)
        search = self._search_of(ranges, None if final else ROUGH_SITES, INLINE)
        scores: dict[Motif, float] = scores_of(search.run(bin_.motifs))
        leads = sorted(search.leads, key=lambda motif: motif.cost)[:MOST_LEADS]
        leads = [
            lead for lead in leads if regroup.is_divided(self.profiles.measure(lead, ranges), bin_.contigs)
        ]
        bin_.motifs, bin_.leads, bin_.searched = list(scores), leads, bin_.contigs
        bin_.findings = None
        if final:
            gauge = PooledGauge(self.pileup, search.residuals)
            bin_.findings = [
                measure_pooled(motif, score, gauge, Places.of(motif, genome, ranges), scores).columns
                for motif, score in scores.items()
            ]
