"""What either method concludes, and the tables that say so."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fastmotif.engine.bins.model import NOWHERE
from fastmotif.engine.bins.profiles import Profile
from fastmotif.engine.formats.fasta import write_fasta
from fastmotif.engine.formats.file_names import file_stems
from fastmotif.engine.formats.results import Draft
from fastmotif.engine.formats.tsv import write_rows
from fastmotif.engine.motifs.pattern import Motif
from fastmotif.engine.motifs.readings import Gauge
from fastmotif.engine.motifs.tables import REAL, TEXT, WHOLE, motif_columns, table_of
from fastmotif.engine.wording import counted
from fastmotif.kernels.compile import F64, I64, Bools

SHRINKAGE = 4.0  # precision: a level that rests on a read or two is drawn towards 0 in the components
PROFILE_COLUMNS = {"motif": TEXT, "position": WHOLE, "sites": WHOLE, "level": REAL}
SUMMARY_COLUMNS = {
    "bin": TEXT,
    "contigs": WHOLE,
    "length": WHOLE,
    "coverage": REAL,
    "gc": REAL,
    "motifs": TEXT,
}


@dataclass(frozen=True)
class Outcome:
    """Arrays have a row per contig; `bins` and `hosts` index `names`, or are NOWHERE."""

    gauge: Gauge
    names: Sequence[str]
    findings: Sequence[Sequence[Mapping[str, object]]]  # the rows of each bin's motifs
    profiles: Mapping[Motif, Profile]
    coverage: F64
    bins: I64
    confidence: F64
    hosts: I64
    host_confidence: F64
    features: F64  # what the principal components are taken of
    given: bool = False


def shrunken_levels(profiles: Mapping[Motif, Profile], contigs: int) -> F64:
    levels = [profile.residual / (profile.precision + SHRINKAGE) for profile in profiles.values()]
    return np.array(levels).reshape(len(levels), contigs).T


def _principal_components(features: F64, fitted: Bools) -> F64:
    padded = np.pad(features, ((0, 0), (0, 2)))
    centred = padded - padded[fitted].sum(axis=0) / max(fitted.sum(), 1)
    axes = np.linalg.eigh(centred[fitted].T @ centred[fitted])[1][:, :-3:-1]
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), [0, 1]])
    return np.where(fitted[:, None], centred @ axes, np.nan)


def write_outcome(draft: Draft, outcome: Outcome) -> None:
    genome, names = outcome.gauge.genome, pa.array(outcome.names, TEXT)
    bins, hosts = (
        names.take(pa.array(numbers, mask=numbers == NOWHERE)) for numbers in (outcome.bins, outcome.hosts)
    )
    suspect = (outcome.bins != NOWHERE) & (outcome.hosts != NOWHERE) & (outcome.bins != outcome.hosts)
    shown = (outcome.coverage > 0) & np.isfinite(outcome.features).all(axis=1)
    first, second = _principal_components(np.nan_to_num(outcome.features), shown).T
    columns = {"contig": genome.names, "length": genome.lengths, "coverage": outcome.coverage, "bin": bins}
    columns |= {"confidence": outcome.confidence, "host": hosts, "host_confidence": outcome.host_confidence}
    columns |= {"given_bin": bins if outcome.given else pa.nulls(len(bins), TEXT), "suspect": suspect}
    draft.write_table("bins.tsv", pa.table(columns | {"pc1": first, "pc2": second}))
    rows = [
        {"bin": name, **row} for name, own in zip(outcome.names, outcome.findings, strict=True) for row in own
    ]
    draft.write_table(
        "motifs.tsv",
        table_of(rows, {"bin": TEXT} | motif_columns(draft.run["settings"]["method"], draft.run["signal"])),
    )
    _write_bins(draft, outcome)
    _write_profiles(draft, outcome)
    placed = outcome.bins != NOWHERE
    share = genome.lengths[placed].sum() / genome.lengths.sum()
    draft.run["summary"] += [
        f"{'Checked' if outcome.given else 'Found'} {counted(len(names), 'bin')}, with "
        f"{counted(len(rows), 'methylated motif')}.",
        f"The bins hold {placed.sum():,} of {counted(len(placed), 'contig')}, and {share:.1%} of the bases.",
    ]
    if draft.run["settings"]["method"] == "pooled":
        adopted = int((~placed & (outcome.hosts != NOWHERE)).sum())
        draft.run["summary"].append(
            f"Methylation gives a host to {counted(adopted, 'contig')} outside the bins, and points to "
            f"another bin for {counted(int(suspect.sum()), 'contig')} within them."
        )


def _write_bins(draft: Draft, outcome: Outcome) -> None:
    genome, summaries, levels = outcome.gauge.genome, [], []
    (draft.folder / "bins").mkdir()
    for number, (name, stem) in enumerate(zip(outcome.names, file_stems(outcome.names), strict=True)):
        contigs = np.flatnonzero(outcome.bins == number)
        write_fasta(draft.folder / "bins" / f"{stem}.fa", genome, contigs)
        length = max(int(genome.lengths[contigs].sum()), 1)
        gc = sum(int(np.count_nonzero(genome.bases(c) - np.uint8(1) < 2)) for c in contigs.tolist()) / length
        motifs = " ".join(f"{row['motif']}:{row['position']}" for row in outcome.findings[number])
        coverage = outcome.coverage[contigs] @ genome.lengths[contigs] / length
        summaries.append(
            dict(zip(SUMMARY_COLUMNS, (name, len(contigs), length, coverage, gc, motifs), strict=True))
        )
        for motif, profile in outcome.profiles.items():
            sites, precision, residual, expected = (float(sums[contigs].sum()) for sums in profile)
            level = (
                outcome.gauge.shown((residual + expected) / precision, expected / precision)
                if sites
                else np.nan
            )
            row = name, motif.pattern, motif.position, int(sites), float(level)
            levels.append(dict(zip(["bin", *PROFILE_COLUMNS], row, strict=True)))
    draft.write_table("bin_summary.tsv", table_of(summaries, SUMMARY_COLUMNS))
    draft.write_table("bin_profiles.parquet", table_of(levels, {"bin": TEXT} | PROFILE_COLUMNS))
    placed = np.flatnonzero(outcome.bins != NOWHERE).tolist()
    write_rows(
        draft.folder / "contig2bin.tsv", ((genome.names[c], outcome.names[outcome.bins[c]]) for c in placed)
    )


def _write_profiles(draft: Draft, outcome: Outcome) -> None:
    names, schema = (
        pa.array(outcome.gauge.genome.names, TEXT),
        pa.schema({"contig": TEXT} | PROFILE_COLUMNS | {"z": REAL}),
    )
    with pq.ParquetWriter(
        draft.folder / "profiles.parquet", schema, use_dictionary=["motif", "position"]
    ) as writer:
        for motif, profile in outcome.profiles.items():
            contigs = np.flatnonzero(profile.sites)
            sites, precision, residual, expected = (sums[contigs] for sums in profile)
            level = outcome.gauge.shown((residual + expected) / precision, expected / precision)
            constants = pa.repeat(motif.pattern, len(contigs)), pa.repeat(motif.position, len(contigs))
            columns = [
                names.take(contigs),
                *constants,
                sites.astype(int),
                level,
                residual / np.sqrt(precision),
            ]
            writer.write_table(pa.table(columns, names=schema.names).cast(schema))
