"""Everything that is reported about one motif."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from fastmotif.engine.formats.site_calls import GFF_CODES
from fastmotif.engine.motifs.climb import Enzyme
from fastmotif.engine.motifs.fractions import WEAKEST_FULL_EFFECT, Mixture, fit_mixture
from fastmotif.engine.motifs.judge import LEAST_SCORE
from fastmotif.engine.motifs.noise import grade, weighted_mean
from fastmotif.engine.motifs.pattern import Motif, reverse_complement
from fastmotif.engine.motifs.readings import Gauge, Places, PooledGauge, Readings, pooled_level
from fastmotif.engine.motifs.two_phase import Call
from fastmotif.kernels.compile import Bools

KINETIC_TYPES = {"A": "m6A", "C": "m4C"}
TYPE_NAMES = {code: name for name, code in GFF_CODES.items()}
SMALLEST_P = 1e-300


@dataclass
class Finding:
    motif: Motif
    places: Places
    readings: Readings
    columns: dict[str, object] = field(default_factory=dict)
    mixture: Mixture | None = None


def measure(motif: Motif, gauge: Gauge, places: Places, others: Collection[Motif]) -> Finding:
    readings = gauge.read(places)
    read = readings.reads > 0
    mirrored = reverse_complement(motif.pattern)
    columns = {
        "motif": motif.pattern,
        "position": motif.position,
        "type": KINETIC_TYPES.get(motif.base),
        "partner": mirrored if any(other.pattern == mirrored for other in (motif, *others)) else None,
        "ipd_ratio": pooled_level(gauge, readings.only(read))[0],
        "sites": len(read),
        "covered_sites": int(read.sum()),
        "coverage": float(readings.reads.mean()) if len(read) else math.nan,
    }
    return Finding(motif, places, readings, columns)


def measure_call(call: Call, gauge: Gauge, places: Places, calls: Sequence[Call]) -> Finding:
    finding = measure(call.motif, gauge, places, [other.motif for other in calls])
    finding.columns |= {"p_adjusted": call.p_adjusted, "llr": call.llr, "phase": call.phase}
    return finding


def measure_pooled(
    motif: Motif, score: float, gauge: PooledGauge, places: Places, others: Collection[Motif]
) -> Finding:
    """`score` is a log Bayes factor, so by Markov's inequality its inverse bounds the p-value."""
    finding, residuals = measure(motif, gauge, places, others), gauge.residuals[motif.base]
    least = residuals.least_effect if score >= LEAST_SCORE else WEAKEST_FULL_EFFECT
    finding.mixture = mixture = fit_mixture(finding.readings, residuals.noise, least)
    finding.columns |= {"p_adjusted": max(math.exp(-max(score, 0)), SMALLEST_P), "score": score}
    if mixture.told:
        finding.columns |= {
            "fraction": mixture.fraction,
            "fraction_low": mixture.low,
            "fraction_high": mixture.high,
        }
    if gauge.pileup.kinds is not None and motif.base == "C":
        kinds = gauge.pileup.kinds[places.positions[mixture.ratios > 1]]
        if kinds.any():
            finding.columns["type"] = TYPE_NAMES[int(np.bincount(kinds[kinds > 0]).argmax())]
    if gauge.pileup.signal == "modified_share":
        finding.columns["modified_share"] = finding.columns.pop("ipd_ratio")
    return finding


def measure_known(motif: Motif, gauge: PooledGauge, found: Sequence[Finding]) -> Finding:
    """Test a motif that the user named. Unless other motifs cover most of its sites, only the rest count."""
    places, residuals = Places.of(motif, gauge.genome), gauge.residuals[motif.base]
    readings, shared = gauge.read(places), explained(places, found)
    tested = readings.only((readings.weights > 0) & (~shared | (2 * shared.sum() > len(shared))))
    mean = weighted_mean(tested.residuals, residuals.noise.precisions(tested.weights))
    score = residuals.noise.fit(grade(tested.residuals, tested.weights)).evidence
    margin = math.sqrt(mean.variance)
    if score >= LEAST_SCORE and mean.value - margin > residuals.least_effect:
        verdict = "methylated"
    elif mean.value + 2.5 * margin < WEAKEST_FULL_EFFECT:
        blind = motif.base == "C" and gauge.pileup.signal != "modified_share"
        verdict, score = "no m4C" if blind else "unmethylated", 0.0
    else:
        verdict, score = "too little data", 0.0
    finding = measure_pooled(motif, score, gauge, places, [other.motif for other in found])
    finding.columns |= {"verdict": verdict, "sites_in_found_motifs": int(shared.sum())}
    return finding


def explained(places: Places, findings: Sequence[Finding]) -> Bools:
    """Which of these A and C sites belong to the findings."""
    found = np.zeros(len(places.positions), bool)
    for own in (finding.places.positions for finding in findings if len(finding.places.positions)):
        found |= own.take(np.searchsorted(own, places.positions), mode="clip") == places.positions
    return found


def scores_of(enzymes: Sequence[Enzyme]) -> dict[Motif, float]:
    return {motif: enzyme.score for enzyme in enzymes for motif in enzyme.motifs}
