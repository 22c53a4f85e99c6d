"""The mean level of every A and C, and how aligned reads add up to it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fastmotif.engine.formats.bam import BamStream
from fastmotif.engine.formats.fasta import Genome
from fastmotif.engine.formats.reads import Batch, ReadCounts, Reader
from fastmotif.engine.workers import Workers
from fastmotif.kernels.compile import I64, U8
from fastmotif.kernels.pileup import SITE, STRIPE, Sites, Tally, finish_cells, pile_reads

# Footprints need the G and T of each position too. This many positions are plenty for a figure.
FOOTPRINT_POSITIONS = 1 << 20
TASK_POSITIONS = 1 << 20

Signal = Literal["waits", "ipd_ratio", "modified_share"]


@dataclass(frozen=True)
class Pileup:
    """`sites` has a row per position, for the strand with an A or a C; `opposite` has the leading others."""

    genome: Genome
    sites: Sites
    opposite: Sites
    signal: Signal = "waits"
    kinds: U8 | None = None  # the modification that site calls name, by position
    offsets: I64 | None = None  # where each contig begins in its read, if the contigs are stretches of reads
    noisy: bool = False  # the contigs are single passes, errors and all

    @property
    def shown_signal(self) -> str:
        return "modified_share" if self.signal == "modified_share" else "ipd_ratio"


def new_tally(codes: U8, footprints: bool) -> Tally:
    size = len(codes) + min(len(codes), FOOTPRINT_POSITIONS) * footprints
    # Zeros take no memory until they are written, and carries seldom are.
    cells, carries = np.zeros(size, np.uint64), np.zeros(size, np.uint64)
    return Tally(codes, cells, carries, np.zeros(len(codes) // STRIPE + 1, np.int32))


def finish(genome: Genome, tally: Tally, workers: Workers) -> Pileup:
    sites, size = tally.cells.view(SITE), len(genome.codes)
    opposite = slice(len(tally.genome), len(tally.genome) + size)
    parts = [slice(start, min(start + TASK_POSITIONS, size)) for start in range(0, size, TASK_POSITIONS)]
    workers.run(
        lambda part: finish_cells(tally.cells[part], tally.carries[part], sites[part]), [*parts, opposite]
    )
    return Pileup(genome, sites[:size], sites[opposite])


def pile_aligned(
    streams: Iterable[BamStream], reader: Reader, counts: ReadCounts, footprints: bool
) -> Pileup:
    assert reader.genome
    tally = new_tally(reader.genome.codes, footprints)

    def pile(batch: Batch) -> None:
        pile_reads(batch.data, batch.reads, batch.starts, tally, batch.agreement)

    for stream in streams:
        for _ in reader.process(stream, pile, counts):
            pass
    return finish(reader.genome, tally, reader.workers)
