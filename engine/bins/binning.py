"""`bin`: from reads and an assembly to a folder of bins, their motifs, and hosts."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from fastmotif.engine.bins.model import NOWHERE, Bin, find_hosts, methylation_fit
from fastmotif.engine.bins.outcome import Outcome, shrunken_levels, write_outcome
from fastmotif.engine.bins.published import cluster_contigs
from fastmotif.engine.bins.sorting import Sorter
from fastmotif.engine.bins.traits import measure_traits
from fastmotif.engine.errors import UsageError
from fastmotif.engine.formats.fasta import Genome, read_genome
from fastmotif.engine.formats.reads import ReadChoice, Reader
from fastmotif.engine.formats.results import Draft, PathLike, Result, new_result, open_result
from fastmotif.engine.formats.sheets import read_bin_table
from fastmotif.engine.motifs.control import controls_of
from fastmotif.engine.motifs.inputs import Inputs, checked_paths
from fastmotif.engine.motifs.kmers import KmerTable
from fastmotif.engine.motifs.readings import MedianGauge
from fastmotif.engine.motifs.summary import what_was_read
from fastmotif.engine.motifs.two_phase import Thresholds
from fastmotif.engine.progress import SILENT, Progress
from fastmotif.engine.report import write_report
from fastmotif.engine.workers import thread_workers
from fastmotif.kernels.compile import I64

USUAL_READ_LENGTH = 10_000  # site calls do not tell


def bin_contigs(
    inputs: PathLike | Iterable[PathLike],
    *,
    reference: PathLike,
    out: PathLike,
    control: PathLike | None = None,
    method: str = "pooled",
    clusters: int | None = None,
    bins: PathLike | None = None,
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
    """Sort the contigs of a metagenome by their methylation, and give plasmids their hosts.

    `reference` is the assembly. `bins` gives bins made elsewhere, as a table of contig and bin or a folder
    of FASTA files, to be checked instead. `method="two-phase"` is the pipeline of Beckmann et al. 2014, and
    needs `control` and `clusters`. The other arguments are those of `scan`.

    The result has the tables "bins", "bin_summary", "motifs", "profiles" and "bin_profiles".
    """
    settings = {name: value for name, value in locals().items() if name not in ("inputs", "out", "progress")}
    paths, table, thresholds = (
        checked_paths(inputs, method),
        KmerTable(min_k, max_k),
        Thresholds(gamma_p, neighbour_p),
    )
    if method == "pooled" and clusters is not None:
        raise UsageError("the default method finds the number of bins itself; leave out --clusters")
    if method == "two-phase" and (bins or not clusters or clusters < 1):
        raise UsageError("--method two-phase needs --clusters, and takes no --bins; or use the default")
    with new_result(out, "bin", settings) as draft, thread_workers(threads) as workers:
        draft.run["inputs"] = [str(path) for path in (*paths, reference, control, bins) if path]
        genome = read_genome(Path(reference))
        reader = Reader(genome, ReadChoice(min_mapq, sample, all_samples), workers, progress)
        sources = Inputs(paths, Path(control) if control else None, reader, control_sample)
        draft.run["signal"] = "ipd_ratio"
        if clusters:
            outcome = cluster_contigs(MedianGauge(*sources.medians()), clusters, table, thresholds, workers)
        else:
            outcome = _bin_pooled(draft, sources, _given_bins(Path(bins), genome) if bins else None)
        progress.stage("Writing the result")
        write_outcome(draft, outcome)
        sources.record(draft)
        draft.run["summary"] += what_was_read(sources.counts, int(genome.lengths.sum()))
        write_report(draft)
    return open_result(out)


def _given_bins(path: Path, genome: Genome) -> tuple[list[str], I64]:
    given = read_bin_table(path, genome.index)
    numbers = {name: number for number, name in enumerate(sorted(set(given.values())))}
    return list(numbers), np.array(
        [numbers[given[name]] if name in given else NOWHERE for name in genome.names]
    )


def _bin_pooled(draft: Draft, sources: Inputs, given: tuple[list[str], I64] | None) -> Outcome:
    pileup, workers, counts = sources.pileup(footprints=False), sources.reader.workers, sources.counts
    draft.run["signal"], size = pileup.shown_signal, len(pileup.genome.names)
    controls = controls_of(sources.control_pileup(pileup), pileup, workers)
    sources.reader.progress.stage("Describing the contigs")
    traits = measure_traits(
        pileup, counts.bases / counts.reads if counts.reads else USUAL_READ_LENGTH, workers
    )
    sorter = Sorter(pileup, controls, traits, workers, sources.reader.progress)
    if given:
        names, numbers = given
        bins = [Bin(np.flatnonzero(numbers == number)) for number in range(len(names))]
        sorter.check(bins)
        odds = np.exp((fit := methylation_fit(bins, sorter.profiles, size)) - fit.max(axis=1, keepdims=True))
        confidence = np.where(
            (numbers != NOWHERE) & (traits.covered > 0),
            odds[np.arange(size), numbers] / odds.sum(axis=1),
            np.nan,
        )
    else:
        bins, numbers, confidence = sorter.sort()
        names = [f"bin_{number + 1}" for number in range(len(bins))]
    profiles = {motif: sorter.profiles[motif] for bin_ in bins for motif in bin_.motifs}
    return Outcome(
        sorter.profiles.gauge,
        names,
        [bin_.findings or [] for bin_ in bins],
        profiles,
        traits.coverage,
        numbers,
        confidence,
        *find_hosts(bins, sorter.profiles, size),
        shrunken_levels(profiles, size),
        given=bool(given),
    )
