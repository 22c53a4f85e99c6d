"""Align unaligned PacBio reads as they stream past, with minimap2's Python binding."""

import struct
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from fastmotif.engine.errors import UsageError
from fastmotif.engine.formats.bam import Records
from fastmotif.engine.formats.fasta import Genome, write_fasta
from fastmotif.engine.workers import Workers
from fastmotif.kernels import bam

Choice = Callable[[bam.Reads], object]

TASK_BYTES = 1 << 19  # about 100,000 bases: a tenth of a second, so that Ctrl-C is prompt
REVERSE, SUPPLEMENTARY = 0x10, 0x800
MOST_OPERATIONS = 0xFFFF  # a longer CIGAR moves to the CG tag
# size, contig, start, name length, mapping quality, index bin, operations, flag, length, and no mate
FIXED = struct.Struct("<iiiBBHHHi4x4x4x")

# BAM packs a base into four bits, which is one hexadecimal digit.
LETTERS = str.maketrans("0123456789abcdef", "NACNGNNNTNNNNNNN")
COMPLEMENT = str.maketrans("0123456789abcdef", "084c2a6e195d3b7f")


def align_records(
    batches: Iterable[Records], genome: Genome, workers: Workers, choose: Choice | None = None
) -> Iterator[Records]:
    """Each read's primary and supplementary alignments, with its tags; contigs are numbered as in `genome`.

    A read comes through as it is if it has no kinetics, maps nowhere, or `choose` changes its state.
    """
    return workers.map(partial(_Aligner(genome, workers.count).align, choose), _tasks(batches))


def _tasks(batches: Iterable[Records]) -> Iterator[Records]:
    for data, bounds in batches:
        first = 0
        while first < len(bounds) - 1:
            last = min(int(np.searchsorted(bounds, bounds[first] + TASK_BYTES)), len(bounds) - 1)
            yield Records(data, bounds[first : last + 1])
            first = last


class _Aligner:
    def __init__(self, genome: Genome, threads: int) -> None:
        try:
            import mappy
        except ImportError:
            raise UsageError(
                "the reads are not aligned, and aligning them needs mappy; "
                "run pip install mappy, or align them with pbmm2"
            ) from None
        self._mappy, self._genome, self._threads = mappy, genome, threads
        self._indexes: dict[str, Any] = {}
        self._lock = threading.Lock()

    def _index(self, preset: str) -> Any:
        with self._lock:
            if preset not in self._indexes:
                with tempfile.TemporaryDirectory(prefix="fastmotif-") as folder:
                    fasta = Path(folder) / "reference.fa"
                    write_fasta(fasta, self._genome, range(len(self._genome.names)))
                    self._indexes[preset] = self._mappy.Aligner(str(fasta), preset, n_threads=self._threads)
            return self._indexes[preset]

    def align(self, choose: Choice | None, batch: Records) -> Records:
        data, bounds = batch
        reads = np.zeros(len(bounds) - 1, bam.READ)
        bam.describe_reads(data, bounds, -1, reads)
        if choose:
            choose(reads)
        records, scratch = [], self._mappy.ThreadBuffer()
        for read, start, stop in zip(reads, bounds, bounds[1:], strict=False):
            record = data[start:stop].tobytes()
            aligned = self._alignments(record, read, start, scratch) if read["state"] == bam.USABLE else []
            records += aligned or [record]
        joined = np.frombuffer(bytearray().join(records), np.uint8)
        return Records(joined, np.cumsum([0, *map(len, records)]))

    def _alignments(self, record: bytes, read: np.void, offset: int, scratch: Any) -> list[bytes]:
        length, bases_at = int(read["length"]), int(read["bases_at"] - offset)
        qualities_at = bases_at + (length + 1) // 2
        name = record[bam.FIXED_BYTES : bam.FIXED_BYTES + record[12]]
        digits, tags = record[bases_at:qualities_at].hex()[:length], record[qualities_at + length :]
        # Each read chooses its own preset, so that the order of a mixed file does not matter.
        index = self._index("map-hifi" if read["passes"].max() > 1 else "map-pb")
        records: list[bytes] = []
        for hit in index.map(digits.translate(LETTERS), buf=scratch):
            if not hit.is_primary:
                continue
            reverse = hit.strand < 0
            bases = digits[::-1].translate(COMPLEMENT) if reverse else digits
            cigar, long_cigar = _cigar(hit, length)
            body = [
                name,
                cigar,
                bytes.fromhex(bases + "0" * (length % 2)),
                b"\xff" * length,
                tags,
                long_cigar,
            ]
            size = bam.FIXED_BYTES - 4 + sum(map(len, body))
            flag = REVERSE * reverse | SUPPLEMENTARY * bool(records)
            contig = self._genome.index[hit.ctg]
            fixed = FIXED.pack(size, contig, hit.r_st, len(name), hit.mapq, 0, len(cigar) // 4, flag, length)
            records.append(b"".join([fixed, *body]))
        return records


def _cigar(hit: Any, length: int) -> tuple[bytes, bytes]:
    """A hit's CIGAR with its soft clips, as BAM stores it; and the CG tag, where it is too long."""
    left, right = (hit.q_st, length - hit.q_en)[:: hit.strand]
    pairs = np.fromiter(chain((left, bam.SOFT_CLIP), *hit.cigar, (right, bam.SOFT_CLIP)), "<u4").reshape(
        -1, 2
    )
    operations = (pairs[:, 0] << 4 | pairs[:, 1])[pairs[:, 0] > 0]
    if len(operations) <= MOST_OPERATIONS:
        return operations.tobytes(), b""
    placeholder = struct.pack("<II", length << 4 | bam.SOFT_CLIP, (hit.r_en - hit.r_st) << 4 | bam.SKIP)
    return placeholder, struct.pack("<4sI", b"CGBI", len(operations)) + operations.tobytes()
