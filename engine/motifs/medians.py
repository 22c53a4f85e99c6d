"""The two-phase method's pileup: the log of the median wait, per position and strand."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fastmotif.engine.formats.bam import BamStream
from fastmotif.engine.formats.fasta import Genome
from fastmotif.engine.formats.reads import Batch, ReadCounts, Reader
from fastmotif.kernels.bam import USABLE
from fastmotif.kernels.compile import F32, U16, U32
from fastmotif.kernels.medians import STRETCH, Stretches, clean_frames, site_medians

TASK_POSITIONS = 1 << 15


@dataclass(frozen=True)
class Medians:
    """A row for the plus strand and one for the minus strand. `logs` is NaN where `reads` is 0."""

    genome: Genome
    logs: F32
    reads: U32

    def values(self, part: slice) -> F32:
        return self.logs[:, part]


def pile_medians(streams: Iterable[BamStream], reader: Reader, counts: ReadCounts) -> Medians:
    """A median needs every value, so this keeps two bytes for each aligned base."""
    genome = reader.genome
    assert genome

    def clean(batch: Batch) -> tuple[Stretches, U16]:
        usable = batch.reads[batch.reads["state"] == USABLE]
        tracks = np.count_nonzero(usable["waits_at"], axis=1)
        stretches, frames = np.empty(tracks.sum(), STRETCH), np.empty(tracks @ usable["span"], np.uint16)
        count = clean_frames(
            batch.data, batch.reads, batch.starts, genome.codes, batch.agreement, stretches, frames
        )
        return stretches[:count], frames

    # The stretches point into the batches' frames, which must outlive them. To join those costs a copy.
    batches = [batch for stream in streams for batch in reader.process(stream, clean, counts)]
    stretches = np.concatenate([own for own, _ in batches])
    stretches = stretches[np.argsort(stretches["start"])]
    starts, reach = stretches["start"].copy(), np.maximum.accumulate(stretches["end"])
    shape = (2, len(genome.codes))
    medians = Medians(genome, np.empty(shape, np.float32), np.empty(shape, np.uint32))

    def take_medians(start: int) -> None:
        part = slice(start, start + TASK_POSITIONS)
        near = stretches[np.searchsorted(reach, part.start) : np.searchsorted(starts, part.stop)]
        for minus in range(2):
            own = near[near["minus"] == minus]
            site_medians(own, start, medians.logs[minus, part], medians.reads[minus, part])

    reader.progress.stage("Taking medians")
    reader.workers.run(take_medians, range(0, len(genome.codes), TASK_POSITIONS))
    return medians
