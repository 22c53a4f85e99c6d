"""From the files that a user gives to pileups: reads, site calls, or an earlier result."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fastmotif.engine.errors import DataError, UsageError
from fastmotif.engine.formats.fasta import GAP, Genome
from fastmotif.engine.formats.reads import ReadCounts, Reader
from fastmotif.engine.formats.results import Draft, PathLike, as_paths, open_result
from fastmotif.engine.formats.site_calls import site_call_format
from fastmotif.engine.motifs.calls import pile_calls
from fastmotif.engine.motifs.medians import Medians, pile_medians
from fastmotif.engine.motifs.own_contigs import pile_own_contigs
from fastmotif.engine.motifs.pileup import Pileup, pile_aligned
from fastmotif.kernels.pileup import SITE

METHODS = ("pooled", "two-phase")
MAX_BASES = 50_000_000  # ten times a genome; 1x already shows nearly every motif
MOST_POSITIONS_STORED = 12_000_000  # any bacterial genome


@dataclass
class Inputs:
    """The sample's files and its control, and counts of what has been read."""

    paths: list[Path]
    control: Path | None
    reader: Reader
    control_sample: str | None = None
    max_bases: int = MAX_BASES
    counts: ReadCounts = field(default_factory=ReadCounts)
    control_counts: ReadCounts = field(default_factory=ReadCounts)

    @property
    def control_reader(self) -> Reader:
        return replace(self.reader, choice=replace(self.reader.choice, sample=self.control_sample))

    def pileup(self, footprints: bool) -> Pileup:
        formats = {site_call_format(path) for path in self.paths}
        if len(formats) > 1:
            raise UsageError(
                "the inputs are of different kinds; give only reads, or site calls of one format"
            )
        if format_name := formats.pop():
            return self._calls(self.paths, format_name, self.counts)
        streams = self.reader.each(self.paths)
        if self.reader.genome:
            return pile_aligned(streams, self.reader, self.counts, footprints)
        return pile_own_contigs(streams, self.reader, self.counts, self.max_bases)

    def control_pileup(self, sample: Pileup) -> Pileup | None:
        if self.control is None:
            return None
        if self.control.is_dir():
            pileup = _stored_pileup(self.control, sample.genome)
        elif format_name := site_call_format(self.control):
            pileup = self._calls([self.control], format_name, self.control_counts)
        else:
            reader = self.control_reader
            with reader.open(self.control) as stream:
                if reader.fits(stream.header):
                    pileup = pile_aligned([stream], reader, self.control_counts, footprints=False)
                else:
                    pileup = pile_own_contigs(
                        [stream], replace(reader, genome=None), self.control_counts, self.max_bases
                    )
        if pileup.signal != sample.signal:
            raise DataError(
                self.control, "this control is another kind of data than the sample; give the same kind"
            )
        return pileup

    def medians(self) -> tuple[Medians, Medians]:
        """Of the sample, and of its control."""
        if not (self.control and self.reader.genome):
            raise UsageError(
                "--method two-phase needs --control and --reference; give both, or use the default"
            )
        for path in (*self.paths, self.control):
            if path.is_dir() or site_call_format(path):
                raise UsageError(
                    f"{path}: --method two-phase needs reads; give a BAM file, or use the default"
                )
        self.reader.workers.executor.submit(import_module, "scipy.special")  # for the gamma fit; slow to load
        native = pile_medians(self.reader.each(self.paths), self.reader, self.counts)
        reader = self.control_reader
        return native, pile_medians(reader.each([self.control]), reader, self.control_counts)

    def _calls(self, paths: list[Path], format_name: str, counts: ReadCounts) -> Pileup:
        if not self.reader.genome:
            raise UsageError(f"{paths[0]}: site calls hold no sequence; give --reference")
        self.reader.progress.stage(f"Reading {paths[0].name}")
        return pile_calls(paths, format_name, self.reader.genome, counts)

    def record(self, draft: Draft) -> None:
        draft.run["used"] = {name: getattr(self.counts, name) for name in ("reads", "bases", "calls")}
        draft.run["stopped_early"] = self.counts.stopped_early
        of_control = {f"{why}, in the control": count for why, count in self.control_counts.skipped.items()}
        draft.run["skipped"] = {why: n for why, n in sorted((self.counts.skipped | of_control).items()) if n}


def checked_paths(inputs: PathLike | Iterable[PathLike], method: str) -> list[Path]:
    if method not in METHODS:
        raise UsageError(f"--method is {method}; give {' or '.join(METHODS)}")
    if not (paths := as_paths(inputs)):
        raise UsageError("no input; give reads or site calls")
    if len({path.resolve() for path in paths}) < len(paths):
        raise UsageError("an input is given twice, and would count double; give each once")
    return paths


def store_pileup(draft: Draft, pileup: Pileup) -> None:
    """Keep what a later scan needs to use this result as its control."""
    sites = pileup.sites[:MOST_POSITIONS_STORED]
    table = pa.table(
        {"base": pileup.genome.codes[: len(sites)], "level": sites["level"], "weight": sites["weight"]}
    )
    table = table.replace_schema_metadata({"signal": pileup.signal, "noisy": str(pileup.noisy)})
    pq.write_table(
        table, draft.folder / "pileup.parquet", use_dictionary=["base", "weight"], write_statistics=False
    )


def _stored_pileup(folder: Path, genome: Genome) -> Pileup:
    result = open_result(folder)
    if not result.has("pileup"):
        raise DataError(folder, "this result cannot be a control; give one that a default scan wrote")
    table = result.table("pileup")
    codes = table["base"].to_numpy()
    if not np.array_equal(codes, genome.codes):
        codes = np.append(codes, genome.codes[:GAP])
        genome = Genome(["control"], np.array([GAP]), np.array([len(codes) - 2 * GAP]), codes)
    sites = np.zeros(len(codes), SITE)
    for name in ("level", "weight"):
        sites[name][: len(table)] = table[name].to_numpy()
    facts = table.schema.metadata
    return Pileup(genome, sites, sites[:0], facts[b"signal"].decode(), noisy=facts[b"noisy"] == b"True")
