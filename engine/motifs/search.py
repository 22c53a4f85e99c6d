"""The pooled search: seed, climb, judge, set the explained sites aside, and go round again."""

import heapq
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import combinations, product

from fastmotif.engine.motifs.climb import Enzyme, Terrain
from fastmotif.engine.motifs.judge import CLEAN_SHARE, LEAST_SCORE, Judge
from fastmotif.engine.motifs.pattern import Motif
from fastmotif.engine.motifs.pileup import Pileup
from fastmotif.engine.motifs.regroup import fold, may_merge, merge, split
from fastmotif.engine.motifs.residuals import Residuals
from fastmotif.engine.motifs.seeds import context_spread, find_seeds
from fastmotif.engine.workers import Workers

MOST_ROUNDS, MOST_POLISHES, MOST_ENZYMES = 6, 3, 100
MOST_FAILURES = 16  # climbs in a row that end in no motif
ROUGH_FAILURES = 4  # the first round is only for the motifs that would bend the background
TELLING_SHARE = 1e-3  # new motifs with fewer of the sites change too little for another round
LEAST_PROMISE = -7.0  # a seed's score may be this far below zero, and a partner or a letter still save it


def motifs_of(enzymes: Iterable[Enzyme]) -> list[Motif]:
    return [motif for enzyme in enzymes for motif in enzyme.motifs]


def _outdoes(pair: Enzyme, single: Enzyme) -> bool:
    return len(pair.motifs) > len(single.motifs) and pair.score > single.score


class Search:
    def __init__(self, pileup: Pileup, residuals: Mapping[str, Residuals], workers: Workers) -> None:
        self.pileup, self.residuals, self.workers = pileup, residuals, workers
        self.enzymes: list[Enzyme] = []
        self.leads: list[Motif] = []  # slow beyond chance, yet not called
        self._contexts: dict[Motif, Enzyme] = {}  # the seeds that faded, and into what

    def run(self, start: Sequence[Motif] = ()) -> list[Enzyme]:
        """Ends with the background fitted to the sites that the motifs leave."""
        self.refit(start, rough=not start)
        terrain = self.terrain([])
        self.enzymes = [terrain.rate(motif) for motif in start]
        if not start:
            self._explore(ROUGH_FAILURES)
            self._contexts.clear()
            self.refit(motifs_of(self.enzymes))
        self._settle()
        for _ in range(MOST_ROUNDS):
            known = set(motifs_of(self.enzymes))
            self._explore(MOST_FAILURES)
            if set(motifs_of(self.enzymes)) != known:
                self.refit(motifs_of(self.enzymes))
                self._settle()
            if self._share_of_sites(known ^ set(motifs_of(self.enzymes))) < TELLING_SHARE:
                break
        return sorted(self.enzymes, key=lambda enzyme: (-enzyme.score, enzyme.motifs))

    def _share_of_sites(self, motifs: Collection[Motif]) -> float:
        everything = self.terrain([])
        return sum(
            len(everything.sites(motif)) / max(len(self.residuals[motif.base].sample), 1) for motif in motifs
        )

    def terrain(self, without: Collection[Motif]) -> Terrain:
        free = {base: residuals.sample.everything for base, residuals in self.residuals.items()}
        return Terrain(self.residuals, free).without(without)

    def refit(self, explained: Collection[Motif], rough: bool = False) -> None:
        free = self.terrain(explained).free
        self.workers.run(lambda base: self.residuals[base].fit(free[base], rough), free)

    def judge(self, others: Sequence[Enzyme]) -> Judge:
        return Judge(self.pileup, self.terrain(motifs_of(others)), others)

    def _explore(self, most_failures: int) -> None:
        judge = self.judge(self.enzymes)
        untried, failures, self.leads = judge.terrain, 0, []
        queue = [
            (-promise, seed) for seed, promise in self._seeds(untried).items() if promise > LEAST_PROMISE
        ]
        heapq.heapify(queue)
        while queue and failures < most_failures and len(self.enzymes) < MOST_ENZYMES:
            promised, seed = heapq.heappop(queue)
            # Earlier climbs, good or bad, may have used up the sites that made this seed look slow.
            if (promise := self._promise(untried, seed)) < LEAST_PROMISE:
                continue
            if queue and promise < min(-queue[0][0], -promised) - 2:
                heapq.heappush(queue, (-promise, seed))
                continue
            known_context = self._contexts.get(seed)
            path = [known_context] if known_context else judge.terrain.path(judge.terrain.rate(seed))
            top = path[-1]
            untried = untried.without([seed, *top.motifs])
            if accepted := self._best_on(path, judge):
                self.enzymes += accepted
                untried = untried.without(motifs_of(accepted))
                judge, failures = self.judge(self.enzymes), 0
                continue
            failures += 1
            if judge.terrain.has_faded(top):
                self._contexts[seed] = top
            elif top.score > LEAST_SCORE:
                self.leads += top.motifs

    def _seeds(self, terrain: Terrain) -> dict[Motif, float]:
        seeds = {}
        for base, residuals in self.residuals.items():
            for z, seed in find_seeds(base, residuals, terrain.free[base], self.workers):
                seeds[seed] = z**2 / 2 - seed.cost
        return seeds

    def _promise(self, terrain: Terrain, seed: Motif) -> float:
        residuals = self.residuals[seed.base]
        mean = residuals.mean(terrain.sites(seed))
        return max(mean.value, 0) ** 2 / (mean.variance + context_spread(residuals) ** 2) / 2 - seed.cost

    def _settle(self) -> None:
        """Test each enzyme given all the others, weakest first, until none changes."""
        for _ in range(MOST_POLISHES):
            known = set(motifs_of(self.enzymes))
            self._merge()
            for enzyme in sorted(self.enzymes, key=lambda enzyme: enzyme.score):
                self.enzymes.remove(enzyme)
                self.enzymes += self._polish(enzyme)
            if set(motifs_of(self.enzymes)) == known:
                break
            self.refit(motifs_of(self.enzymes))

    def _polish(self, enzyme: Enzyme) -> list[Enzyme]:
        judge = self.judge(self.enzymes)
        return self._best_on(judge.terrain.path(judge.terrain.rate(*enzyme.motifs)), judge)

    def _best_on(self, path: list[Enzyme], judge: Judge) -> list[Enzyme]:
        """A motif beside a slow context may climb on into it, so the last step before that is judged too."""
        clean = [
            step
            for step in path[:-1]
            if step.fits[0].share >= CLEAN_SHARE and not judge.terrain.has_faded(step)
        ]
        return self._verdicts(judge, path[-1]) or [
            verdict for step in clean[-1:] if (verdict := judge.verdict(step))
        ]

    def _verdicts(self, judge: Judge, enzyme: Enzyme) -> list[Enzyme]:
        """What stands of an enzyme, or of the two that it is made of."""
        if enzyme.score < LEAST_SCORE or judge.terrain.has_faded(enzyme):
            return []
        enzyme = fold(judge.terrain, enzyme)
        whole = [verdict] if (verdict := judge.verdict(enzyme)) else []
        if not (parts := split(judge.terrain, enzyme)):
            return whole
        first, second = (
            self.judge([*self.enzymes, other]).verdict(part) for part, other in (parts, parts[::-1])
        )
        # A partner that is let go may climb into a context, which is no reason to part the two.
        if not first or (not second and any(_outdoes(pair, first) for pair in whole)):
            return whole
        return [first, second] if second else [first]

    def _merge(self) -> None:
        for first, second in combinations(list(self.enzymes), 2):
            alike = any(may_merge(*pair) for pair in product(first.motifs, second.motifs))
            if alike and first in self.enzymes and second in self.enzymes:
                others = [enzyme for enzyme in self.enzymes if enzyme not in (first, second)]
                if merged := merge(self.terrain(motifs_of(others)), first, second):
                    self.enzymes = [*others, merged]
