"""A pileup from the site calls that another tool made."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fastmotif.engine.errors import DataError
from fastmotif.engine.formats.fasta import ENCODE, Genome
from fastmotif.engine.formats.reads import ReadCounts
from fastmotif.engine.formats.site_calls import M5C, SiteCalls, read_site_calls
from fastmotif.engine.motifs.pileup import FOOTPRINT_POSITIONS, Pileup, Signal
from fastmotif.engine.motifs.scale import level_of_calls
from fastmotif.kernels.compile import I64
from fastmotif.kernels.pileup import LEVEL_STEPS, SITE, Sites

SIGNALS: dict[str, Signal] = {
    "ipdsummary-csv": "ipd_ratio",
    "ipdsummary-gff": "ipd_ratio",
    "bedmethyl": "modified_share",
}
MOST_MISPLACED = 0.1  # of the reads; miscalled bases put a few of a bedMethyl's on another base
WRONG_REFERENCE = "give the reference that the calls were made on"


def pile_calls(paths: Sequence[Path], format_name: str, genome: Genome, counts: ReadCounts) -> Pileup:
    size, signal = len(genome.codes), SIGNALS[format_name]
    opposite = np.zeros(min(size, FOOTPRINT_POSITIONS), SITE)
    pileup = Pileup(genome, np.zeros(size, SITE), opposite, signal, np.zeros(size, np.uint8))
    methylcytosine = np.zeros(size, SITE)  # a C can have a row for m5C and one for m4C
    for path in paths:
        for total, own in zip((pileup.sites, methylcytosine), _read(path, pileup, counts), strict=True):
            _pool(total, own)
    assert pileup.kinds is not None
    louder = np.flatnonzero(methylcytosine["weight"])
    louder = louder[methylcytosine["level"][louder] >= pileup.sites["level"][louder]]
    pileup.sites[louder], pileup.kinds[louder] = methylcytosine[louder], M5C
    if format_name == "ipdsummary-gff":
        _fill_uncalled(pileup)
    return pileup


def _read(path: Path, pileup: Pileup, counts: ReadCounts) -> Sites:
    """A row of sites for m5C, after one for everything else. A repeated row counts once."""
    assert pileup.kinds is not None
    layers, misplaced, total = np.zeros((2, len(pileup.sites)), SITE), 0, 0
    for calls in read_site_calls(path):
        positions = _positions(path, calls, pileup.genome)
        bases = pileup.genome.codes[positions] ^ 3 * calls.minus
        wrong = (calls.base > 0) & (bases < 4) & (bases != np.frombuffer(ENCODE, np.uint8)[calls.base])
        misplaced, total = misplaced + calls.coverage[wrong].sum(), total + calls.coverage.sum()
        counts.skipped["calls on another base than the reference has"] += int(wrong.sum())
        counts.calls += int((~wrong).sum())
        sites = np.empty(len(positions), SITE)
        sites["level"] = np.rint(level_of_calls(calls.value, pileup.signal) * LEVEL_STEPS)
        sites["weight"], sites["reads"] = np.minimum(calls.coverage, 0xFFFF), calls.coverage
        own, other = ~wrong & (bases < 2), ~wrong & (bases >> 1 == 1) & (positions < len(pileup.opposite))
        layers[(calls.code[own] == M5C).astype(int), positions[own]] = sites[own]
        pileup.opposite[positions[other]] = sites[other]
        own &= calls.code != M5C
        pileup.kinds[positions[own]] = calls.code[own]
    if misplaced > MOST_MISPLACED * total:
        problem = f"{misplaced / total:.0%} of its calls lie on another base than {pileup.genome.source} has"
        raise DataError(path, f"{problem}; {WRONG_REFERENCE}")
    return layers


def _positions(path: Path, calls: SiteCalls, genome: Genome) -> I64:
    contigs = np.array([genome.number_of(name) for name in calls.contigs])[calls.contig]
    if len(outside := np.flatnonzero((contigs < 0) | (calls.pos > genome.lengths[contigs]))):
        place = f"{calls.contigs[calls.contig[outside[0]]]}:{calls.pos[outside[0]]}"
        raise DataError(path, f"it has a call at {place}, which {genome.source} lacks; {WRONG_REFERENCE}")
    return np.asarray(genome.starts[contigs] + calls.pos - 1)


def _pool(total: Sites, added: Sites) -> None:
    at = np.flatnonzero(added["weight"])
    old, new = total["reads"][at].astype(float), added["reads"][at].astype(float)
    total["level"][at] = np.rint((total["level"][at] * old + added["level"][at] * new) / (old + new))
    total["weight"][at], total["reads"][at] = np.minimum(old + new, 0xFFFF), np.minimum(old + new, 0xFFFFFFFF)


def _fill_uncalled(pileup: Pileup) -> None:
    """A GFF lists only slow sites. The rest of a contig count as plain, at its depth, with no reads."""
    genome = pileup.genome
    for start, length in zip(genome.starts.tolist(), genome.lengths.tolist(), strict=True):
        weights = pileup.sites["weight"][start : start + length]
        if weights.any():
            weights[(weights == 0) & (genome.codes[start : start + length] < 4)] = np.median(
                weights[weights > 0]
            )
