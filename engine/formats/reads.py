"""Reads with kinetics, from any container, checked against the reference and handed to a kernel."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple, TypeVar, cast

import numpy as np

from fastmotif.engine.errors import DataError, UsageError
from fastmotif.engine.formats.alignment import align_records
from fastmotif.engine.formats.bam import BamStream, Header, Records
from fastmotif.engine.formats.bgzf import CURE, inflate
from fastmotif.engine.formats.converted import as_bam, needs_conversion
from fastmotif.engine.formats.fasta import Genome
from fastmotif.engine.progress import SILENT, Progress
from fastmotif.engine.wording import first_few
from fastmotif.engine.workers import Workers
from fastmotif.kernels import bam
from fastmotif.kernels.compile import I64, U8

Outcome = TypeVar("Outcome")
STANDARD_INPUT = Path("-")
SKIP_REASONS = {
    bam.SECONDARY: "secondary alignments",
    bam.FILTERED: "reads marked as duplicates or as failed",
    bam.UNALIGNED: "unaligned reads",
    bam.AMBIGUOUS: "reads of low mapping quality",
    bam.NO_KINETICS: "reads without kinetics",
    bam.WRONG_LENGTH: "reads whose kinetics have the wrong length",
    bam.OTHER_SAMPLE: "reads of other samples",
    bam.EMPTY_TRACKS: "empty kinetics arrays",
}
CURES = {
    bam.UNALIGNED: "no read is aligned; check the alignment, or leave out --reference",
    bam.AMBIGUOUS: "every read maps ambiguously; drop the reference's repeated contigs, or use --min-mapq 0",
    bam.NO_KINETICS: "the reads have no kinetics (ip, or fi and ri); use the instrument's BAM, made with "
    "HiFi kinetics, and align it with pbmm2 without --strip",
    bam.WRONG_LENGTH: "the kinetics do not have the reads' length; use the reads from before trimming",
}
MOST_FALSE_MATCHES = 0.002  # of the bases that `=` calls identical; polishing changes far fewer
WRONG_REFERENCE = "give the reference that the reads were aligned to"
MOST_SAMPLES_NAMED = 20


@dataclass(frozen=True)
class ReadChoice:
    """Which reads count."""

    min_mapq: int = 1
    sample: str | None = None
    all_samples: bool = False


@dataclass
class ReadCounts:
    reads: int = 0
    bases: int = 0
    calls: int = 0  # where the input is site calls
    stopped_early: bool = False
    skipped: Counter[str] = field(default_factory=Counter)

    def add(self, totals: list[int], aligned: bool) -> None:
        """See `bam.total_reads`."""
        self.reads += totals[bam.USABLE]
        self.bases += totals[bam.SPAN if aligned else bam.LENGTH]
        for kind, why in SKIP_REASONS.items():
            if totals[kind]:
                self.skipped[why] += totals[kind]


class Batch(NamedTuple):
    """`starts` are places in the genome. A kernel sets each read's matches and mismatches in `agreement`."""

    data: U8
    reads: bam.Reads
    starts: I64
    agreement: I64


@dataclass(frozen=True)
class Reader:
    genome: Genome | None
    choice: ReadChoice
    workers: Workers
    progress: Progress

    @contextmanager
    def open(self, path: Path) -> Iterator[BamStream]:
        """BAM, CRAM, SAM or standard input, as a stream of BAM records."""
        with ExitStack() as stack:
            name, size = str(path), None
            if path == STANDARD_INPUT:
                name, file = "standard input", cast("IO[bytes]", sys.stdin.buffer)
            elif needs_conversion(path):
                file = stack.enter_context(as_bam(path, self.genome, self.workers.count))
            else:
                file, size = stack.enter_context(path.open("rb")), path.stat().st_size or None
            self.progress.stage(f"Reading {Path(name).name}", size)
            yield BamStream(inflate(file, name, self.workers, self.progress if size else SILENT), name)

    def each(self, paths: Iterable[Path]) -> Iterator[BamStream]:
        for path in paths:
            with self.open(path) as stream:
                yield stream

    def fits(self, header: Header) -> bool:
        """Whether the reads were aligned to this genome."""
        return self.genome is not None and bool((_contig_starts(header, self.genome) >= 0).any())

    def process(
        self, stream: BamStream, work: Callable[[Batch], Outcome], counts: ReadCounts
    ) -> Iterator[Outcome]:
        """Run `work` on each batch in parallel, aligning reads that need it. The caller may stop early."""
        batches = stream.batches()
        if self.genome and not stream.header.contigs:
            stream.header = Header(list(self.genome.names), self.genome.lengths, stream.header.samples)
            batches = align_records(
                batches, self.genome, self.workers, partial(self._spare, stream.header, set())
            )
        contig_starts = _contig_starts(stream.header, self.genome) if self.genome else None

        def run(records: Records) -> tuple[Outcome, I64, set[str]]:
            batch, samples = self._prepare(stream, records, contig_starts)
            return work(batch), self._total(stream, batch), samples

        totals, samples = np.zeros(bam.FALSE_MATCHES + 1, np.int64), set()
        for outcome, own, seen in self.workers.map(run, batches):
            samples |= seen
            totals += own
            counts.add(own.tolist(), aligned=bool(self.genome))
            if not self._must_choose(samples):
                yield outcome
        self._check_samples(stream, samples)
        self._check_totals(stream, totals)

    def _prepare(
        self, stream: BamStream, records: Records, contig_starts: I64 | None
    ) -> tuple[Batch, set[str]]:
        reads = np.zeros(len(records.bounds) - 1, bam.READ)
        if not bam.describe_reads(*records, self.choice.min_mapq if self.genome else -1, reads):
            raise DataError(stream.name, f"a record is damaged; {CURE}")
        samples = self._choose_sample(stream.header, reads)
        starts = np.zeros(len(reads), np.int64)
        if contig_starts is not None:
            stray = bam.place_reads(reads, contig_starts, stream.header.lengths, starts)
            if stray != bam.NO_READ:
                raise DataError(stream.name, self._why_unplaced(stream.header, reads[stray], contig_starts))
        return Batch(records.data, reads, starts, np.zeros((len(reads), 2), np.int64)), samples

    def _why_unplaced(self, header: Header, read: np.void, contig_starts: I64) -> str:
        assert self.genome
        if (contig := read["contig"]) >= len(contig_starts) or contig_starts[contig] >= 0:
            return f"a read lies outside its contig; {CURE}"
        name, length = header.contigs[contig], header.lengths[contig]
        problem = f"its reads lie on {name} ({length:,} bases), which {self.genome.source} "
        problem += "lacks" if self.genome.number_of(name) < 0 else "has with another length"
        return f"{problem}; {WRONG_REFERENCE}"

    def _total(self, stream: BamStream, batch: Batch) -> I64:
        totals, unlike = bam.total_reads(batch.reads, batch.agreement)
        if self.genome and unlike != bam.NO_READ:
            contig = stream.header.contigs[batch.reads["contig"][unlike]]
            problem = f"its reads do not match {contig} in {self.genome.source}"
            raise DataError(stream.name, f"{problem}; {WRONG_REFERENCE}")
        return totals

    def _check_totals(self, stream: BamStream, totals: I64) -> None:
        false = totals[bam.FALSE_MATCHES] / max(totals[bam.COMPARED], 1)
        if self.genome and false > MOST_FALSE_MATCHES:
            problem = f"{false:.1%} of the bases that its reads match differ in {self.genome.source}"
            raise DataError(stream.name, f"{problem}; {WRONG_REFERENCE}")
        if not totals[bam.USABLE]:
            cause = max(CURES, key=lambda state: totals[state])
            raise DataError(
                stream.name, CURES[cause] if totals[cause] else "it holds no usable read; check the file"
            )

    def _choose_sample(self, header: Header, reads: bam.Reads) -> set[str]:
        """Name the samples of these reads, and mark the reads of those not chosen."""
        names, firsts = set(), bam.new_labels(reads)
        labels = zip(reads["group"][firsts].tolist(), reads["barcode"][firsts].tolist(), strict=True)
        for group, barcode in set(labels):
            parts = [header.samples.get(group, "")]
            parts += [] if barcode == bam.NO_BARCODE else [f"{barcode >> 16}--{barcode & 0xFFFF}"]
            names.add(name := "/".join(filter(None, parts)) or "unnamed")
            if self.choice.sample not in (None, name, *parts):
                reads["state"][(reads["group"] == group) & (reads["barcode"] == barcode)] = bam.OTHER_SAMPLE
        return names

    def _must_choose(self, samples: set[str]) -> bool:
        return len(samples) > 1 and self.choice.sample is None and not self.choice.all_samples

    def _spare(self, header: Header, seen: set[str], reads: bam.Reads) -> None:
        """Mark the reads not worth aligning. A file that will be refused is read only for its names."""
        seen |= self._choose_sample(header, reads)
        if self._must_choose(seen):
            reads["state"] = bam.OTHER_SAMPLE

    def _check_samples(self, stream: BamStream, samples: set[str]) -> None:
        listed = first_few(sorted(samples), MOST_SAMPLES_NAMED)
        if (chosen := self.choice.sample) is not None:
            if not any(chosen in (name, *name.rsplit("/", 1)) for name in samples):
                raise UsageError(f"{stream.name}: no read is of sample {chosen}; choose among {listed}")
        elif self._must_choose(samples):
            cure = (
                "choose one with --sample (for a control, --control-sample), or pool them with --all-samples"
            )
            raise DataError(stream.name, f"it holds {len(samples)} samples ({listed}); {cure}")


def _contig_starts(header: Header, genome: Genome) -> I64:
    """Where each contig of the header begins in the genome, or -1."""
    numbers = np.array([genome.number_of(name) for name in header.contigs], np.int64)
    return np.where((numbers >= 0) & (genome.lengths[numbers] == header.lengths), genome.starts[numbers], -1)
