"""`scan`: from reads or site calls to a folder of motifs."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from fastmotif.engine.errors import UsageError
from fastmotif.engine.formats.fasta import read_genome
from fastmotif.engine.formats.reads import ReadChoice, Reader
from fastmotif.engine.formats.results import Draft, PathLike, Result, new_result, open_result
from fastmotif.engine.motifs import summary
from fastmotif.engine.motifs.control import controls_of
from fastmotif.engine.motifs.evidence import evidence_tables
from fastmotif.engine.motifs.findings import Finding, measure_call, measure_known, measure_pooled, scores_of
from fastmotif.engine.motifs.inputs import MAX_BASES, Inputs, checked_paths, store_pileup
from fastmotif.engine.motifs.kmers import KmerTable, log_likelihood_ratios
from fastmotif.engine.motifs.pattern import Motif
from fastmotif.engine.motifs.pileup import Pileup
from fastmotif.engine.motifs.readings import Gauge, MedianGauge, Places, PooledGauge
from fastmotif.engine.motifs.residuals import Residuals
from fastmotif.engine.motifs.sample import sample_sites, strand_values
from fastmotif.engine.motifs.search import Search
from fastmotif.engine.motifs.tables import (
    KNOWN_COLUMNS,
    motif_columns,
    table_of,
    write_motif_summary,
    write_sites,
)
from fastmotif.engine.motifs.two_phase import Thresholds, select_motifs
from fastmotif.engine.progress import SILENT, Progress
from fastmotif.engine.report import write_report
from fastmotif.engine.workers import Workers, thread_workers
from fastmotif.kernels.compile import F32, F64, I64


def scan(
    inputs: PathLike | Iterable[PathLike],
    *,
    out: PathLike,
    reference: PathLike | None = None,
    control: PathLike | None = None,
    method: str = "pooled",
    motifs: Sequence[str] = (),
    max_bases: int = MAX_BASES,
    min_mapq: int = 1,
    sample: str | None = None,
    control_sample: str | None = None,
    all_samples: bool = False,
    min_k: int = 4,
    max_k: int = 7,
    gamma_p: float = Thresholds.gamma,
    neighbour_p: float = Thresholds.neighbour,
    threads: int | None = None,
    progress: Progress = SILENT,
) -> Result:
    """Find the motifs that a bacterium methylates.

    `inputs` are PacBio reads with kinetics (BAM, CRAM or SAM; "-" is standard input), or site calls.
    Without a `reference`, reads are their own contigs, and `max_bases` of them are read. `control` is
    reads of amplified DNA or of a knockout strain, or an earlier result. `motifs`, such as "GATC:2", are
    measured whether or not they are found. A file of several samples needs `sample` (for the control,
    `control_sample`) or `all_samples`. `min_k` and `max_k` bound the k-mer table. `method="two-phase"` is
    that of Beckmann et al. 2014, whose thresholds are `gamma_p` and `neighbour_p`.

    The result has the tables "motifs", "sites" and "kmers", and "known_motifs" if any were named.
    """
    settings = {name: value for name, value in locals().items() if name not in ("inputs", "out", "progress")}
    paths = checked_paths(inputs, method)
    known = list(dict.fromkeys(map(Motif.parse, [motifs] if isinstance(motifs, str) else motifs)))
    table, thresholds = KmerTable(min_k, max_k), Thresholds(gamma_p, neighbour_p)
    if known and method != "pooled":
        raise UsageError("--motif needs the default method; leave out --method")
    if max_bases < 1 or min_mapq < 0:
        raise UsageError("give --max-bases of 1 or more, and --min-mapq of 0 or more")
    with new_result(out, "scan", settings) as draft, thread_workers(threads) as workers:
        draft.run["inputs"] = [str(path) for path in (*paths, reference, control) if path]
        genome = read_genome(Path(reference)) if reference else None
        reader = Reader(genome, ReadChoice(min_mapq, sample, all_samples), workers, progress)
        sources = Inputs(paths, Path(control) if control else None, reader, control_sample, max_bases)
        if method == "pooled":
            _scan_pooled(draft, sources, table, known)
        else:
            _scan_two_phase(draft, sources, table, thresholds)
        sources.record(draft)
        draft.run["summary"] += summary.mixture_advice(genome)
        draft.run["summary"] += summary.what_was_read(
            sources.counts, int(genome.lengths.sum()) if genome else None
        )
        write_report(draft)
    return open_result(out)


def _scan_pooled(draft: Draft, sources: Inputs, table: KmerTable, known: list[Motif]) -> None:
    workers, pileup = sources.reader.workers, sources.pileup(footprints=True)
    control = sources.control_pileup(pileup)
    sources.reader.progress.stage("Searching for motifs")
    controls, samples = controls_of(control, pileup, workers), sample_sites(pileup, workers)
    residuals = {base: Residuals(sample, controls.get(base)) for base, sample in samples.items()}
    stored = workers.executor.submit(store_pileup, draft, pileup)  # the search leaves a core idle
    search = Search(pileup, residuals, workers)
    scores = scores_of(search.run())
    if spared := [motif for motif in known if motif.fits_window and motif not in scores]:
        search.refit([*scores, *spared])
    gauge = PooledGauge(pileup, residuals)

    def measure(motif: Motif) -> Finding:
        return measure_pooled(motif, scores[motif], gauge, Places.of(motif, pileup.genome), scores)

    sources.reader.progress.stage("Writing the result")
    found = list(workers.map(measure, scores))
    named = list(workers.map(partial(measure_known, gauge=gauge, found=found), known))
    listed = [*found, *(finding for finding in named if finding.motif not in scores)]
    found += [
        finding
        for finding in listed[len(found) :]
        if finding.columns["verdict"] == "methylated" and not finding.columns["sites_in_found_motifs"]
    ]
    signal = pileup.shown_signal
    _write_findings(draft, found, listed, gauge, signal, pileup.offsets, workers)
    write_motif_summary(draft.folder / "motif_summary.csv", found)
    if named:
        columns = motif_columns("pooled", signal) | KNOWN_COLUMNS
        draft.write_table("known_motifs.tsv", table_of([finding.columns for finding in named], columns))
        draft.run["summary"] += [f"{finding.motif}: {finding.columns['verdict']}." for finding in named]
    draft.run["summary"] += summary.what_could_show(residuals, kinetics=signal == "ipd_ratio")
    _write_kmers(draft, table, *_pooled_moments(table, pileup, control, residuals, workers))
    stored.result()


def _pooled_moments(
    table: KmerTable,
    pileup: Pileup,
    control: Pileup | None,
    residuals: dict[str, Residuals],
    workers: Workers,
) -> tuple[F64, F64 | None]:
    """Of the levels of sample and control; or, without a control, of the sample's residuals."""

    def moments(source: Pileup, values: list[tuple[I64, F32]]) -> F64:
        return table.moments(
            source.genome, partial(strand_values, source.genome, values), source.genome.ranges(), workers
        )

    own = [
        (part.sample.positions, part.sample.levels if control else part.values) for part in residuals.values()
    ]
    others = [
        (part.control.sample.positions, part.control.sample.levels)
        for part in residuals.values()
        if part.control
    ]
    return moments(pileup, own), moments(control, others) if control else None


def _scan_two_phase(draft: Draft, sources: Inputs, table: KmerTable, thresholds: Thresholds) -> None:
    workers, gauge = sources.reader.workers, MedianGauge(*sources.medians())
    sources.reader.progress.stage("Testing k-mers")
    genome = gauge.genome
    native, control = (
        table.moments(genome, part.values, genome.ranges(), workers) for part in (gauge.native, gauge.control)
    )
    calls = select_motifs(table, _write_kmers(draft, table, native, control), thresholds)
    found = list(
        workers.map(lambda call: measure_call(call, gauge, Places.of(call.motif, genome), calls), calls)
    )
    _write_findings(draft, found, found, gauge, "ipd_ratio", None, workers)
    draft.run["summary"].append(
        f"The two-phase method sees only plain motifs of {table.shortest} to {table.longest} bases."
    )


def _write_kmers(draft: Draft, table: KmerTable, native: F64, control: F64 | None) -> F64:
    llrs = log_likelihood_ratios(native, control)
    table.write(draft.folder / "kmers.parquet", llrs, native, control)
    return llrs


def _write_findings(
    draft: Draft,
    found: list[Finding],
    listed: list[Finding],
    gauge: Gauge,
    signal: str,
    offsets: I64 | None,
    workers: Workers,
) -> None:
    draft.run["signal"] = signal
    draft.run["summary"].append(summary.what_was_found(found))
    sites = workers.executor.submit(
        write_sites, draft.folder / "sites.parquet", listed, gauge, signal, offsets
    )
    columns = motif_columns(draft.run["settings"]["method"], signal)
    draft.write_table("motifs.tsv", table_of([finding.columns for finding in found], columns))
    for name, table in evidence_tables(found, gauge, signal, workers).items():
        draft.write_table(f"{name}.parquet", table)
    sites.result()
