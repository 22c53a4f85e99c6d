"""Improve a motif one letter at a time, alone or together with its partner on the other strand."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fastmotif.engine.motifs.noise import SHARES, TYPICAL, Fit
from fastmotif.engine.motifs.pattern import MEMBERSHIP, Motif
from fastmotif.engine.motifs.residuals import Residuals
from fastmotif.engine.motifs.sample import members, some_members
from fastmotif.kernels.compile import F64, I64, U8, U64
from fastmotif.kernels.contexts import SLOTS, sum_by_letter
from fastmotif.kernels.matching import ANY
from fastmotif.kernels.shapes import CENTRE, COMPLEMENTS, LETTER_COSTS, WINDOW, score_changes

MOST_STEPS = 24
CHANGES_TRIED = 3  # per step, since the quick score of a change assumes the present effect
SURVEYED_SITES = 40_000  # to propose changes, which are then rated on all
REMEMBERED_MATCHES = 6
UNTYING_COST = 10.0  # a motif that loses more than this for its partner's sake is better off alone
WEAKEST_MATE, WEAKEST_WIDENING = 0.35, 0.7  # as shares of the partner's effect, and of the earlier one
MATE_COST = 1.0  # for the choice of the modified base; the letters are paid for


class Enzyme(NamedTuple):
    """One motif, or a motif and its reverse complement, with their evidence less their cost."""

    motifs: tuple[Motif, ...]
    fits: tuple[Fit, ...]
    score: float

    @property
    def strength(self) -> float:
        return self.fits[0].strength


@dataclass
class Terrain:
    """The sites that other motifs leave, and how well a motif explains them."""

    residuals: Mapping[str, Residuals]
    free: Mapping[str, U64]
    _matches: dict[Motif, tuple[U64, U64]] = field(default_factory=dict)
    _rated: dict[tuple[Motif, ...], Enzyme] = field(default_factory=dict)

    def match(self, motif: Motif) -> tuple[U64, U64]:
        if motif not in self._matches:
            if len(self._matches) == REMEMBERED_MATCHES:
                del self._matches[next(iter(self._matches))]
            self._matches[motif] = self.residuals[motif.base].sample.match(
                motif.flanks, self.free[motif.base]
            )
        return self._matches[motif]

    def sites(self, motif: Motif) -> I64:
        return members(self.match(motif)[0])

    def without(self, motifs: Collection[Motif]) -> "Terrain":
        if not motifs:
            return self
        free = dict(self.free)
        for motif in motifs:
            free[motif.base] = free[motif.base] & ~self.match(motif)[0]
        return Terrain(self.residuals, free)

    def in_turn(self, motifs: tuple[Motif, ...]) -> Iterator[tuple[Motif, "Terrain"]]:
        """Each motif with what the earlier ones leave, so that no site counts twice."""
        return ((motif, self.without(motifs[:index])) for index, motif in enumerate(motifs))

    def rate(self, *motifs: Motif) -> Enzyme:
        if motifs not in self._rated:
            *earlier, last = motifs
            residuals = self.residuals[last.base]
            fit = residuals.noise.fit(residuals.grades.take(self.without(earlier).sites(last)))
            if earlier:
                first = self.rate(*earlier)
                enzyme = Enzyme(motifs, (*first.fits, fit), first.score + fit.evidence - MATE_COST)
            else:
                enzyme = Enzyme(motifs, (fit,), fit.evidence - last.cost)
            self._rated[motifs] = enzyme
        return self._rated[motifs]

    def best(self, options: Iterable[tuple[Motif, ...]], current: Enzyme) -> Enzyme:
        rated = (self.rate(*motifs) for motifs in options if all(motif.fits_window for motif in motifs))
        return max(
            [current, *(option for option in rated if _is_sound(option, current))],
            key=lambda enzyme: enzyme.score,
        )

    def climb(self, enzyme: Enzyme, regroup: bool = True) -> Enzyme:
        return self.path(enzyme, regroup)[-1]

    def path(self, start: Enzyme, regroup: bool = True) -> list[Enzyme]:
        """Every step of a climb."""
        steps = [start]
        for _ in range(MOST_STEPS):
            enzyme = steps[-1]
            better = self.best(self._changes(enzyme), enzyme)
            if better is enzyme and regroup:
                better = self.best(_regroupings(enzyme), enzyme)
            if better is enzyme:
                break
            steps.append(better)
            if self.has_faded(better) and better.strength < enzyme.strength:
                break
        return steps

    def has_faded(self, enzyme: Enzyme) -> bool:
        """A slow context spreads out, ever weaker, and there is no need to follow it to the end."""
        return enzyme.strength < self.residuals[enzyme.motifs[0].base].faded_effect

    def letter_evidence(self, enzyme: Enzyme) -> F64:
        """Evidence by place and base, shape (2, WINDOW, 4): at the present effect, and for a purer motif."""
        evidence = np.zeros((2, WINDOW, 4))
        for (motif, terrain), fit in zip(self.in_turn(enzyme.motifs), enzyme.fits, strict=True):
            residuals, sums = self.residuals[motif.base], np.zeros((SLOTS, 4, 2))
            sites, step = some_members(np.bitwise_or(*terrain.match(motif)), SURVEYED_SITES)
            purer = max(fit.best - fit.best % len(SHARES), TYPICAL)
            values = residuals.noise.evidence[[fit.best, purer]].T.take(residuals.grades.take(sites), axis=0)
            sum_by_letter(residuals.sample.contexts, sites, values, motif.flanks, sums)
            own = np.insert(step * sums, CENTRE, 0, axis=0).transpose(2, 0, 1)
            if motif is enzyme.motifs[0]:
                evidence += own
            else:
                mirrored = _axis(*enzyme.motifs) - np.arange(WINDOW)
                shared = (mirrored >= 0) & (mirrored < WINDOW) & (mirrored != CENTRE)
                evidence[:, shared] += own[:, mirrored[shared], ::-1]
                evidence[:, ~shared] = -np.inf
        return evidence

    def _changes(self, enzyme: Enzyme) -> Iterator[tuple[Motif, ...]]:
        window, scores = enzyme.motifs[0].window, np.empty((WINDOW, ANY + 1))
        for evidence in self.letter_evidence(enzyme):
            score_changes(window, evidence, scores)
            present = scores[np.arange(WINDOW), window].max()
            for change in np.argsort(-scores, axis=None, kind="stable")[:CHANGES_TRIED]:
                if scores.flat[change] > present + 1e-3:
                    changed = window.copy()
                    changed[change // (ANY + 1)] = change % (ANY + 1)
                    yield _respelt(enzyme.motifs, changed)
            if enzyme.motifs[0].is_palindrome:
                yield from _mirrored_changes(enzyme.motifs[0], evidence)


def _mirrored_changes(motif: Motif, evidence: F64) -> Iterator[tuple[Motif, ...]]:
    """The best change to both halves of a palindrome at once, if it promises a gain."""
    axis, window = _axis(motif, motif), motif.window
    places = np.array(
        [at for at in range(CENTRE - motif.position, (axis + 1) // 2) if at >= 0 and axis - at < WINDOW]
    )
    if len(places := places[(places != CENTRE) & (places != axis - CENTRE)]):
        scores = (evidence[places] + evidence[axis - places, ::-1]) @ MEMBERSHIP.T - LETTER_COSTS
        gains = scores - scores[np.arange(len(places)), window[places]][:, None]
        row, letter = np.unravel_index(gains.argmax(), gains.shape)
        if gains[row, letter] > 0:
            changed = window.copy()
            changed[places[row]], changed[axis - places[row]] = letter, COMPLEMENTS[letter]
            yield (Motif.from_window(changed),)


def _is_sound(option: Enzyme, current: Enzyme) -> bool:
    """More evidence in all is not enough: it must not come from the sites of another enzyme."""
    strengths = [fit.strength for fit in option.fits]
    if len(option.motifs) == 2:
        lost = [old.evidence - new.evidence for old, new in zip(current.fits, option.fits, strict=False)]
        return max(lost) < UNTYING_COST and min(strengths) > WEAKEST_MATE * max(strengths)
    became_palindrome = option.motifs[0].is_palindrome and not current.motifs[0].is_palindrome
    return not became_palindrome or strengths[0] > WEAKEST_WIDENING * current.strength


def _axis(motif: Motif, mate: Motif) -> int:
    """Place p of one motif's window faces place `axis - p` of the other's."""
    return 2 * CENTRE + len(motif.pattern) + 1 - motif.position - mate.position


def _respelt(motifs: tuple[Motif, ...], window: U8) -> tuple[Motif, ...]:
    motif = Motif.from_window(window)
    if len(motifs) == 1:
        return (motif,)
    place = 2 * CENTRE + len(motif.pattern) + 1 - motif.position - _axis(*motifs)
    return motif, *(mate for mate in motif.mates() if mate.position == place and not motif.is_palindrome)


def _regroupings(enzyme: Enzyme) -> Iterator[tuple[Motif, ...]]:
    """Steps that one letter cannot make: to gain or lose a partner, or to become a palindrome."""
    motif = enzyme.motifs[0]
    yield from ((alone,) for alone in enzyme.motifs)
    if not motif.is_palindrome:
        yield from ((motif, mate) for mate in motif.mates())
    window, first = motif.window, CENTRE + 1 - motif.position
    middle = 2 * first + len(motif.pattern) - 1
    for axis in range(middle - 2, middle + 3):
        facing = axis - np.arange(WINDOW)
        mirror = np.where((facing >= 0) & (facing < WINDOW), COMPLEMENTS[window[facing % WINDOW]], ANY)
        for symmetric in (window & mirror, window | mirror):
            if symmetric.all() and symmetric[CENTRE] == window[CENTRE] and (symmetric != window).sum() <= 2:
                yield (Motif.from_window(symmetric),)
