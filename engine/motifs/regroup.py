"""Splits and merges: the steps that change the number of motifs."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from fastmotif.engine.motifs.climb import Enzyme, Terrain
from fastmotif.engine.motifs.noise import SHARES
from fastmotif.engine.motifs.pattern import MEMBERSHIP, Motif
from fastmotif.kernels.shapes import CENTRE
from fastmotif.kernels.site_sets import size_of

UNLIKE = 0.65  # flanking bases change one enzyme's effect by less than this ratio
UNLIKE_A_PALINDROME = 0.8  # a part that is a palindrome, where the whole is none, needs less
LEAST_Z = 3.0
ODD_COST = 24.0  # a patchy pattern of so odd a shape is a context, and not worth splitting
MOSTLY = 0.9


def stronger_part(terrain: Terrain, motif: Motif) -> Motif | None:
    """The motif with one letter narrowed, if that parts its sites into clearly strong and weak ones."""
    residuals, sites = terrain.residuals[motif.base], terrain.sites(motif)
    sums = residuals.by_letter(motif, sites, residuals.values[sites])
    inside, outside = MEMBERSHIP @ sums, (1 - MEMBERSHIP) @ sums
    weight_in, weight_out = inside[..., 0] + 1e-6, outside[..., 0] + 1e-6
    strong, weak = inside[..., 1] / weight_in, outside[..., 1] / weight_out
    scores = (strong - weak) / np.sqrt(1 / weight_in + 1 / weight_out)
    clear = np.argwhere((scores > LEAST_Z) & (weak < UNLIKE_A_PALINDROME * strong)).tolist()
    for slot, letter in sorted(clear, key=lambda change: -scores[*change]):
        window = motif.window.copy()
        window[slot + (slot >= CENTRE)] &= letter
        part = Motif.from_window(window)
        if weak[slot, letter] < UNLIKE * strong[slot, letter] or part.is_palindrome > motif.is_palindrome:
            return part
    return None


def _parts(terrain: Terrain, enzyme: Enzyme) -> Iterator[tuple[Motif, Motif]]:
    """Two letters may have to narrow at once, as in SATS, which is CATG and GATC and no other."""
    for motif, fit in zip(enzyme.motifs, enzyme.fits, strict=True):
        wide = [at for at, letter in enumerate(motif.window.tolist()) if 1 < letter.bit_count() < 4]
        if fit.share < SHARES[0] and motif.cost > ODD_COST and len(enzyme.motifs) == 1:
            continue
        narrowed = [motif]
        for at in wide[:2] if fit.share < SHARES[0] else ():
            window = motif.window.copy()
            window[at] &= window[at] - 1
            narrowed.append(Motif.from_window(window))
        yield from ((motif, part) for own in narrowed if (part := stronger_part(terrain, own)))


def split(terrain: Terrain, enzyme: Enzyme) -> list[Enzyme] | None:
    """Two motifs in place of one, such as GGATC and GATCC for GATC, if they do better."""
    if len(enzyme.motifs) == 2:  # partners that differ by a letter are two enzymes
        first, second = (
            own.climb(own.rate(motif), regroup=False) for motif, own in terrain.in_turn(enzyme.motifs)
        )
        if first.score + second.score > enzyme.score:
            return [first, second]
    for motif, part in _parts(terrain, enzyme):
        remainder = terrain.without([part])
        weaker = remainder.climb(remainder.rate(motif))
        remainder = terrain.without(weaker.motifs)
        stronger = remainder.climb(remainder.rate(part))
        together = terrain.rate(*weaker.motifs).score + stronger.score
        if min(weaker.score, stronger.score) > 0 and together > enzyme.score:
            return [stronger, weaker]
    return None


def fold(terrain: Terrain, enzyme: Enzyme) -> Enzyme:
    """With few sites, a degenerate palindrome can pass for a pair of its spellings. Start again from both."""
    if len(enzyme.motifs) == 1 or enzyme.motifs[0].base != enzyme.motifs[1].base:
        return enzyme
    union = Motif.from_window(enzyme.motifs[0].window | enzyme.motifs[1].window)
    if not union.is_palindrome or len(union.pattern) < len(enzyme.motifs[0].pattern) - 2:
        return enzyme
    folded = terrain.climb(terrain.rate(union))
    as_strong = folded.strength > UNLIKE * enzyme.strength  # or it has spread into a context
    return folded if as_strong and folded.score > enzyme.score else enzyme


def merge(terrain: Terrain, first: Enzyme, second: Enzyme) -> Enzyme | None:
    """One enzyme in place of two: as partners, or as one motif with wider letters."""
    apart = terrain.rate(*first.motifs).score + terrain.without(first.motifs).rate(*second.motifs).score
    for one, other in product(first.motifs, second.motifs):
        for mate in (mate for mate in one.mates() if _alike(mate, other) and not one.is_palindrome):
            if (paired := terrain.climb(terrain.rate(one, mate))).score > apart:
                return paired
        if not _alike(one, other):
            continue
        union = Motif.from_window(one.window | other.window)
        merged = terrain.climb(terrain.rate(union))
        inside = size_of(terrain.match(union)[0])
        adds_nothing = size_of(terrain.without([one, other]).match(union)[0]) <= (1 - MOSTLY) * inside
        alike = union.cost <= min(one.cost, other.cost) or not stronger_part(terrain, union)
        if alike and (merged.score > apart or (adds_nothing and union in merged.motifs)):
            return merged
    return None


def _alike(one: Motif, other: Motif) -> bool:
    return one.base == other.base and one.fits_window and bool((one.window != other.window).sum() <= 2)


def may_merge(one: Motif, other: Motif) -> bool:
    return any(_alike(own, other) for own in (one, *one.mates()))
