"""Step 8 of Beckmann et al. 2014: K-means on each contig's IPD ratios, then motifs in each cluster."""

import numpy as np

from fastmotif.engine.bins.kmeans import k_means
from fastmotif.engine.bins.model import NOWHERE
from fastmotif.engine.bins.outcome import Outcome
from fastmotif.engine.bins.profiles import Profile, sum_by_contig
from fastmotif.engine.errors import DataError
from fastmotif.engine.motifs.findings import measure_call
from fastmotif.engine.motifs.kmers import KmerTable, log_likelihood_ratios
from fastmotif.engine.motifs.pattern import Motif
from fastmotif.engine.motifs.readings import MedianGauge, Places
from fastmotif.engine.motifs.two_phase import Call, Thresholds, select_motifs
from fastmotif.engine.workers import Workers
from fastmotif.kernels.compile import F64, I64

SHORTEST_CONTIG = 10_000
LEAST_SITES = 4  # a ratio from fewer wrecks K-means, and is taken as 1
K_MEANS_STARTS = 20


def cluster_contigs(
    gauge: MedianGauge, clusters: int, table: KmerTable, thresholds: Thresholds, workers: Workers
) -> Outcome:
    genome = gauge.genome

    def calls_in(ranges: I64) -> list[Call]:
        native, control = (
            table.moments(genome, part.values, ranges, workers) for part in (gauge.native, gauge.control)
        )
        return select_motifs(table, log_likelihood_ratios(native, control), thresholds)

    motifs = [call.motif for call in calls_in(genome.ranges())]
    ratios = np.array([_ratios(motif, gauge) for motif in motifs]).reshape(len(motifs), len(genome.names)).T
    coverage = sum(np.add.reduceat(reads, genome.starts, dtype=float) for reads in gauge.native.reads)
    coverage = np.asarray(coverage / (2 * np.maximum(genome.lengths, 1)))
    described = np.flatnonzero((genome.lengths > SHORTEST_CONTIG) & (coverage > 0))
    if len(described) < clusters:
        problem = f"only {len(described)} contigs over {SHORTEST_CONTIG:,} bases have reads"
        raise DataError(genome.source, f"{problem}; give fewer --clusters, or use the default method")
    bins, findings = np.full(len(genome.names), NOWHERE), []
    if motifs:
        groups = k_means(ratios[described], np.ones(len(described)), clusters, K_MEANS_STARTS)
        sizes = np.bincount(groups, genome.lengths[described])
        bins[described] = np.argsort(np.argsort(-sizes, kind="stable"))[groups]
    for number in range(bins.max() + 1):
        calls = calls_in(ranges := genome.ranges(np.flatnonzero(bins == number)))
        findings.append(
            [
                measure_call(call, gauge, Places.of(call.motif, genome, ranges), calls).columns
                for call in calls
            ]
        )
        motifs += [call.motif for call in calls if call.motif not in motifs]
    ratios[bins == NOWHERE] = np.nan
    names, unknown = [f"bin_{number + 1}" for number in range(len(findings))], np.full(len(bins), np.nan)
    profiles = {motif: _profile(motif, gauge) for motif in motifs}
    return Outcome(
        gauge,
        names,
        findings,
        profiles,
        coverage,
        bins,
        unknown,
        np.full(len(bins), NOWHERE),
        unknown,
        ratios,
    )


def _ratios(motif: Motif, gauge: MedianGauge) -> F64:
    """Native over control, of the mean IPD at a motif's sites in each contig."""
    places, size = Places.of(motif, gauge.genome), len(gauge.genome.names)
    contigs, readings = gauge.genome.contig_of(places.positions), gauge.read(places)
    means, enough = [], np.ones(size, bool)
    for logs in (readings.levels, readings.expected):
        seen = np.isfinite(logs)
        sites = np.bincount(contigs[seen], minlength=size)
        means.append(np.bincount(contigs[seen], np.exp(logs[seen]), size) / np.maximum(sites, 1))
        enough &= sites >= LEAST_SITES
    return np.asarray(np.divide(means[0], means[1], out=np.ones(size), where=enough))


def _profile(motif: Motif, gauge: MedianGauge) -> Profile:
    places = Places.of(motif, gauge.genome)
    places = places.only(gauge.read(places).weights > 0)
    readings = gauge.read(places)
    precisions = np.full(
        len(readings.levels), 1 / (readings.residuals.var() + 1e-3 if len(readings.levels) else 1), np.float32
    )
    return sum_by_contig(gauge.genome, places, precisions, readings.residuals, readings.expected)
