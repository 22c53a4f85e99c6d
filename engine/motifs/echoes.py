"""Slow sites that a stronger motif causes without being on them: its echoes, and its misreadings."""

from collections.abc import Iterator, Sequence

import numpy as np

from fastmotif.engine.motifs.climb import Enzyme
from fastmotif.engine.motifs.pattern import Motif
from fastmotif.engine.motifs.pileup import Pileup
from fastmotif.engine.motifs.sample import evenly
from fastmotif.kernels.compile import I64, Bools
from fastmotif.kernels.shapes import WINDOW

OFFSETS = np.arange(-10, 13)  # from a slow site to its cause
REACH = np.arange(-2 * WINDOW, 2 * WINDOW)
LOUDEST_OFFSET = 5  # m6A slows the polymerase again, five bases on
PORE = 5  # a nanopore reads this many bases at once, so a mark disturbs the calls around it
# Elsewhere, the most that an echo has of its source's effect. One that follows few of the source's sites
# is faint; a stronger signal there is another enzyme, as GGATCC's is beside GATC's.
LOUD, FAINT = 0.8, 0.35
MANY_SITES = 0.11
MISREAD = 0.6  # likewise for a misreading
TESTED_SITES = 300


def is_echo(pileup: Pileup, positions: I64, effect: float, others: Sequence[Enzyme]) -> bool:
    """Whether most of these sites lie at one distance from the sites of stronger motifs."""
    codes, tested = pileup.genome.codes, evenly(positions, TESTED_SITES)[:, None]
    minus = codes[tested] >= 2
    around = codes.take(tested + np.where(minus, -REACH, REACH), mode="clip")
    letters = np.where(around < 4, 1 << (around & 3 ^ 3 * minus), 0)
    caused = np.zeros((len(tested), len(OFFSETS)), bool)

    def near(source: Motif) -> Bools:
        places = np.add.outer(OFFSETS, np.arange(len(source.pattern))) - (source.position - 1) - REACH[0]
        return np.asarray((letters[:, places] & source.letters).all(axis=2))

    in_pore = (np.abs(OFFSETS) <= PORE) & (pileup.signal == "modified_share")
    for enzyme in others:
        for source, fit in zip(enzyme.motifs, enzyme.fits, strict=True):
            loudness = np.where(in_pore | (len(positions) > MANY_SITES * fit.sites), LOUD, FAINT)
            caused |= near(source) & ((effect < loudness * fit.effect) | (OFFSETS == LOUDEST_OFFSET))
            for misread in _misreadings(source) if pileup.noisy and effect < MISREAD * fit.effect else ():
                caused |= near(misread) & (OFFSETS == 0)
    return bool(caused.mean(axis=0).max() > 0.5)


def _misreadings(motif: Motif) -> Iterator[Motif]:
    """The motif after one sequencing error, which only reads that serve as contigs show."""
    pattern, position = motif.pattern, motif.position
    for at in range(len(pattern)):
        before, after = pattern[:at], pattern[at + 1 :]
        yield Motif(f"{before}N{pattern[at]}{after}", position + (at < position))
        yield Motif(f"{before}N{pattern[at]}{after}", position + (at < position - 1))
        yield Motif(f"{before}N{after}", position)
        if at != position - 1:
            yield Motif(before + after, position - (at < position))
