"""A pileup from the site calls that another tool made."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fastmotif.engine.errors import DataError
from fastmotif.engine.formats.fasta import ENCODE, Genome
from fastmotif.engine.formats.reads import ReadCounts
from fastmotif.engine.formats.site_calls import SiteCalls, read_site_calls
from fastmotif.engine.motifs.pileup import FOOTPRINT_POSITIONS, TASK_POSITIONS, Pileup, Signal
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
    _read(paths[0], pileup, pileup.sites, counts)
    for path in paths[1:]:
        _read(path, pileup, added := np.zeros(size, SITE), counts)
        for start in range(0, size, TASK_POSITIONS):
            _pool(pileup.sites[start : start + TASK_POSITIONS], added[start : start + TASK_POSITIONS])
    if format_name == "ipdsummary-gff":
        _fill_uncalled(pileup)
    return pileup


def _read(path: Path, pileup: Pileup, own_sites: Sites, counts: ReadCounts) -> None:
    """Of a site's rows, such as a C's for m5C and for m4C, the most modified stands."""
    assert pileup.kinds is not None
    misplaced = total = 0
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
        other = ~wrong & (bases >> 1 == 1) & (positions < len(pileup.opposite))
        pileup.opposite[positions[other]] = sites[other]
        for code in np.flatnonzero(np.bincount(calls.code)):
            rows = np.flatnonzero(~wrong & (bases < 2) & (calls.code == code))
            earlier = own_sites[positions[rows]]
            rows = rows[(earlier["weight"] == 0) | (sites["level"][rows] > earlier["level"])]
            own_sites[positions[rows]], pileup.kinds[positions[rows]] = sites[rows], code
    if misplaced > MOST_MISPLACED * total:
        problem = f"{misplaced / total:.0%} of its calls lie on another base than {pileup.genome.source} has"
        raise DataError(path, f"{problem}; {WRONG_REFERENCE}")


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
