"""Is a slow pattern an enzyme's motif? Or a slow context, an echo, or just as slow in the control?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fastmotif.engine.motifs.climb import SURVEYED_SITES, Enzyme, Terrain
from fastmotif.engine.motifs.echoes import is_echo
from fastmotif.engine.motifs.noise import Mean, grade, weighted_mean
from fastmotif.engine.motifs.pattern import Motif
from fastmotif.engine.motifs.pileup import Pileup
from fastmotif.engine.motifs.residuals import BACKGROUND_SPREADS, LEAST_CONTROLLED_EFFECT, Residuals
from fastmotif.engine.motifs.sample import evenly, some_members
from fastmotif.kernels.compile import I64
from fastmotif.kernels.contexts import BEFORE, SLOTS

LEAST_SCORE = math.log(50)  # noise alone reaches this in under one search in 50
EDGE_DOUBT = 0.2  # letters differ by this much, so each counts alike once it has some data
KEPT_OF_EDGE = 1.25  # a context's residual, as a multiple of its one-letter neighbours' slowing
BACKGROUND_OF_EDGE = 2.0  # and the most that an additive background can add, likewise
CHANCE_CONTEXT = 0.4  # of the floor: what any pattern within the polymerase's reach may have by luck
REACH = 10  # bases that the polymerase feels at once
FELT_SLOTS = slice(BEFORE - 4, BEFORE + 8)
FELT_BITS = sum(3 << 2 * (SLOTS - 1 - slot) for slot in range(SLOTS)[FELT_SLOTS])
COMPARED_SITES, MOSTLY_DISTINCT = 100, 0.9  # a few sites of any motif are alike by chance
RUN_DIFFERENCE = 0.25  # how much a slowing of 1 may differ between two runs; a slight one differs far less
OWN_GRADING = 0.1  # of its effect: how much an enzyme's varies with the letters around
# What may be left of a motif's slowing after any one letter is changed. Contexts are patchy, so a pattern
# that is slow at only some of its sites must be sharper, and an odd shape costs it double.
SOFTEST, SOFTEST_PATCHY = 0.55, 0.28
FAINT_M6A = 0.65  # m6A in every cell slows more than this, so a fainter A must be as sharp as a patchy one
CLEAN_SHARE, PLAIN_COST = 0.75, 13.0
SHARP = 3.0  # with a control, a weak motif must be this many times slower than its edges
RESOLVED_Z = 2.5  # marked and unmarked sites can be told apart


@dataclass(frozen=True)
class Judge:
    pileup: Pileup
    terrain: Terrain  # without the sites of `others`
    others: Sequence[Enzyme]

    def verdict(self, enzyme: Enzyme) -> Enzyme | None:
        """What of the enzyme stands, with a score that allows for context."""
        if enzyme.score < LEAST_SCORE:
            return None
        found = {motif: self.evidence(motif, enzyme) for motif in enzyme.motifs}
        standing = [motif for motif in found if found[motif] > 0]
        if len(standing) == len(found):
            return self._rescored(enzyme, found)
        if not standing or not (alone := self.verdict(self.terrain.rate(*standing))):
            return None
        # The other strand of a sure motif is one candidate, not the slowest of millions.
        (mate,) = found.keys() - standing
        found[mate] = self.evidence(mate, enzyme, vouched_for=True)
        paired = self._rescored(enzyme, found) if found[mate] > 0 else None
        return paired if paired and paired.score > alone.score else alone

    def _rescored(self, enzyme: Enzyme, found: dict[Motif, float]) -> Enzyme | None:
        lost = sum(
            fit.evidence * (1 - left / max(self.terrain.rate(motif).fits[0].evidence, left))
            for fit, (motif, left) in zip(enzyme.fits, found.items(), strict=True)
        )
        return enzyme._replace(score=enzyme.score - lost) if enzyme.score - lost >= LEAST_SCORE else None

    def evidence(self, motif: Motif, enzyme: Enzyme, vouched_for: bool = False) -> float:
        """The log Bayes factor beyond what a context could give; 0 if another cause explains the motif."""
        residuals = self.terrain.residuals[motif.base]
        if not len(sites := _unrepeated(residuals, self.terrain.sites(motif))):
            return 0.0
        residual, slowing = residuals.mean(sites), residuals.slowing(sites).value
        edge, softest = self._edges(motif, enzyme)
        fit = self.terrain.rate(motif).fits[0]
        patchy = fit.share < CLEAN_SHARE and not vouched_for
        # With a control, a partner or misread contigs, a faint signal is no sign of a context.
        excused = residuals.control or len(enzyme.motifs) > 1 or self.pileup.noisy
        faint = motif.base == "A" and fit.strength < FAINT_M6A and not excused
        # Until a motif is set aside the background takes up a part of it; and no motif is faster than usual.
        effect = min(
            max(residual.value, slowing - max(BACKGROUND_OF_EDGE * edge, softest)),
            slowing + residuals.floor / 2,
        )
        grading = max(_grading(residuals, motif, sites, residual) - OWN_GRADING * effect, 0)
        softest_allowed = SOFTEST_PATCHY if patchy or faint else SOFTEST
        if softest > softest_allowed * self._at_marked_sites(motif, sites, slowing, grading):
            return 0.0
        evidence = 0.0
        least = residuals.floor * (CHANCE_CONTEXT if vouched_for else 1) + KEPT_OF_EDGE * edge + grading
        if self._at_marked_sites(motif, sites, effect, grading) - math.sqrt(residual.variance) > least:
            context = KEPT_OF_EDGE * edge + CHANCE_CONTEXT * residuals.floor * (len(motif.pattern) <= REACH)
            beyond = residuals.values[sites] + np.float32(effect - residual.value - context)
            noise = residuals.noise.at_level(float(residuals.sample.levels[sites].mean()) - effect)
            evidence = noise.fit(grade(beyond, residuals.sample.weights[sites])).evidence
            evidence -= patchy * max(motif.cost - PLAIN_COST, 0)
        if residuals.control:
            evidence = _against_control(residuals, motif, sites, effect, SHARP * edge + grading, evidence)
        positions = residuals.sample.positions[sites]
        return 0.0 if evidence <= 0 or is_echo(self.pileup, positions, effect, self.others) else evidence

    def _edges(self, motif: Motif, enzyme: Enzyme) -> tuple[float, float]:
        """How slow the sites one letter off are: on average, and at the softest letter.

        An enzyme's motif is sharp at every letter; a context is graded.
        """
        residuals = self.terrain.residuals[motif.base]
        sites, _ = some_members(
            self.terrain.without(set(enzyme.motifs) - {motif}).match(motif)[1], SURVEYED_SITES
        )
        slowings = residuals.levels[sites] - np.float32(residuals.mean_level)
        weight, total = residuals.by_letter(motif, sites, slowings).sum(axis=1).T
        trust = 1 / (1 + weight * EDGE_DOUBT**2)
        surely = (total - 2 * np.sqrt(weight)) / (weight + 1e-9)
        return max(float(trust @ total / (trust @ weight + 1e-9)), 0.0), float(surely.max())

    def _at_marked_sites(self, motif: Motif, sites: I64, effect: float, grading: float) -> float:
        """A clear split into marked and unmarked sites, which no letter explains, makes up for a low mean."""
        fit, precision = (
            self.terrain.rate(motif).fits[0],
            self.terrain.residuals[motif.base].precisions(sites).mean(),
        )
        resolved = fit.effect * math.sqrt(precision) > RESOLVED_Z and grading < effect / 4
        return effect / math.sqrt(fit.share) if resolved else effect


def _unrepeated(residuals: Residuals, sites: I64) -> I64:
    """Sites that feel alike to the polymerase, as in a repeat, are slow or fast together, and count once."""
    some = residuals.sample.contexts[evenly(sites, COMPARED_SITES)] & FELT_BITS
    if len(set(some.tolist())) >= MOSTLY_DISTINCT * len(some):
        return sites
    return sites[np.sort(np.unique(residuals.sample.contexts[sites] & FELT_BITS, return_index=True)[1])]


def _against_control(
    residuals: Residuals, motif: Motif, sites: I64, effect: float, least: float, evidence: float
) -> float:
    """A control can veto the evidence, or supply it for a motif that is too weak without one."""
    assert residuals.control
    control = residuals.control.slowing(motif)
    own = weighted_mean(residuals.sample.levels[sites], residuals.precisions(sites))
    # The sample's own background is how the two runs differ around any site.
    between_runs = residuals.slowing(sites).value - effect
    difference = own.value - residuals.mean_raw_level - control.value - between_runs
    variance = own.variance + control.variance
    beyond_runs = difference - RUN_DIFFERENCE * max(control.value, 0) ** 2 - LEAST_CONTROLLED_EFFECT / 2
    doubt, intact = math.sqrt(control.variance), residuals.control.intact_share(motif)
    slow_there_too = control.value > 2 * doubt and beyond_runs < 3 * math.sqrt(variance)
    # A marked control shows the effect at those of its sites that were read without error.
    marked_there_too = doubt < effect and effect - difference > max(
        intact * effect / 2, 2 * doubt * (intact < 1)
    )
    if slow_there_too or marked_there_too:
        return 0.0
    if min(effect, difference) > max(least, LEAST_CONTROLLED_EFFECT, BACKGROUND_SPREADS * residuals.spread):
        return max(evidence, max(beyond_runs, 0) ** 2 / variance / 2)
    return evidence


def _grading(residuals: Residuals, motif: Motif, sites: I64, mean: Mean) -> float:
    """How much the effect varies with the letters around. A context's does; an enzyme's hardly."""
    weight, total = residuals.by_letter(motif, sites, residuals.values[sites])[FELT_SLOTS].transpose(2, 0, 1)
    chi_square = ((total - weight * mean.value) ** 2 / (weight + 1e-9)).sum()
    freedom = np.count_nonzero(weight) - len(weight)
    scatter = max((residuals.precisions(sites) * (residuals.values[sites] - mean.value) ** 2).mean(), 1)
    return math.sqrt(max(chi_square - scatter * (freedom + math.sqrt(freedom / 2)), 0) * mean.variance)
