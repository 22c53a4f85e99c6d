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
}
CURES = {
    bam.UNALIGNED: "no read is aligned; check the alignment, or leave out --reference",
    bam.AMBIGUOUS: "every read maps ambiguously; drop the reference's repeated contigs, or use --min-mapq 0",
    bam.NO_KINETICS: "the reads have no kinetics (ip, or fi and ri); use the instrument's BAM, made with "
    "HiFi kinetics, and align it with pbmm2 without --strip",
    bam.WRONG_LENGTH: "the kinetics do not have the reads' length; use the reads from before trimming",
}
# No aligner reports a stretch this long with over half of its bases wrong; unrelated sequence has 75%.
TELLING_MISMATCHES = 100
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

        def run(records: Records) -> tuple[Outcome, Batch, set[str]]:
            batch, samples = self._prepare(stream, records, contig_starts)
            return work(batch), batch, samples

        states, samples, compared, false = np.zeros(bam.OTHER_SAMPLE + 1, np.int64), set(), 0, 0
        for outcome, (_, reads, _, agreement), seen in self.workers.map(run, batches):
            samples |= seen
            usable = reads["state"] == bam.USABLE
            states += (found := np.bincount(reads["state"], minlength=len(states)))
            counts.reads += int(found[bam.USABLE])
            counts.bases += int(reads["span" if self.genome else "length"][usable].sum())
            counts.skipped += Counter({why: int(found[state]) for state, why in SKIP_REASONS.items()})
            counts.skipped += Counter({"empty kinetics arrays": int(reads["empty_tracks"][usable].sum())})
            if self.genome:
                self._check_identity(stream, reads, agreement)
                compared += agreement.sum()
                false += np.maximum(agreement[:, 1] - reads["may_differ"], 0).sum()
            if not self._must_choose(samples):
                yield outcome
        self._check_samples(stream, samples)
        if self.genome and false > MOST_FALSE_MATCHES * compared:
            problem = (
                f"{false / compared:.1%} of the bases that its reads match differ in {self.genome.source}"
            )
            raise DataError(stream.name, f"{problem}; {WRONG_REFERENCE}")
        if not states[bam.USABLE]:
            cause = max(CURES, key=lambda state: states[state])
            raise DataError(
                stream.name, CURES[cause] if states[cause] else "it holds no usable read; check the file"
            )

    def _prepare(
        self, stream: BamStream, records: Records, contig_starts: I64 | None
    ) -> tuple[Batch, set[str]]:
        reads = np.zeros(len(records.bounds) - 1, bam.READ)
        bam.describe_reads(records.data, records.bounds, self.choice.min_mapq if self.genome else -1, reads)
        if (reads["state"] == bam.DAMAGED).any():
            raise DataError(stream.name, f"a record is damaged; {CURE}")
        samples = self._choose_sample(stream.header, reads)
        starts = np.zeros(len(reads), np.int64)
        if contig_starts is not None:
            usable = reads["state"] == bam.USABLE
            starts[usable] = self._place(stream, reads[usable], contig_starts)
        return Batch(records.data, reads, starts, np.zeros((len(reads), 2), np.int64)), samples

    def _place(self, stream: BamStream, reads: bam.Reads, contig_starts: I64) -> I64:
        assert self.genome
        header, contig = stream.header, reads["contig"]
        if (contig >= len(header.contigs)).any() or (
            (reads["start"] < 0) | (reads["start"] + reads["span"] > header.lengths[contig])
        ).any():
            raise DataError(stream.name, f"a read lies outside its contig; {CURE}")
        if len(absent := contig[contig_starts[contig] < 0]):
            name, length = header.contigs[absent[0]], header.lengths[absent[0]]
            problem = f"its reads lie on {name} ({length:,} bases), which {self.genome.source} "
            problem += "lacks" if self.genome.number_of(name) < 0 else "has with another length"
            raise DataError(stream.name, f"{problem}; {WRONG_REFERENCE}")
        return np.asarray(contig_starts[contig] + reads["start"])

    def _check_identity(self, stream: BamStream, reads: bam.Reads, agreement: I64) -> None:
        assert self.genome
        if len(unlike := reads["contig"][agreement[:, 1] > np.maximum(agreement[:, 0], TELLING_MISMATCHES)]):
            problem = f"its reads do not match {stream.header.contigs[unlike[0]]} in {self.genome.source}"
            raise DataError(stream.name, f"{problem}; {WRONG_REFERENCE}")

    def _choose_sample(self, header: Header, reads: bam.Reads) -> set[str]:
        """Name the samples of these reads, and mark the reads of those not chosen."""
        names = set()
        for group, barcode in set(zip(reads["group"].tolist(), reads["barcode"].tolist(), strict=True)):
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
        listed = ", ".join(sorted(samples)[:MOST_SAMPLES_NAMED]) + ", ..." * (
            len(samples) > MOST_SAMPLES_NAMED
        )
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
