"""A BAM stream as its header, and batches of whole records."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastmotif.engine.errors import DataError
from fastmotif.engine.formats.bgzf import CURE, HEADROOM
from fastmotif.engine.formats.fasta import MOST_CONTIGS
from fastmotif.kernels.bam import LARGEST_RECORD, record_bounds, text_hash
from fastmotif.kernels.compile import I64, U8

LARGEST_HEADER = 1 << 30
LONGEST_NAME = 1 << 16
NUMBER = struct.Struct("<I")


@dataclass(frozen=True)
class Header:
    contigs: list[str]
    lengths: I64
    samples: dict[int, str]  # by the hash of a read group's name


class Records(NamedTuple):
    data: U8
    bounds: I64


class BamStream:
    def __init__(self, pieces: Iterator[U8], name: object) -> None:
        self.name = name
        self._pieces = pieces
        self._buffer, self._at = bytearray(), 0
        self.header = self._read_header()

    def batches(self) -> Iterator[Records]:
        """Records may span blocks, so this step alone is serial. It only hops from size to size."""
        data: U8 = np.frombuffer(self._buffer, np.uint8)[self._at :]
        while True:
            bounds = record_bounds(data)
            if bounds[-1] < 0:
                raise DataError(self.name, f"a record is damaged, or over {LARGEST_RECORD >> 20} MiB; {CURE}")
            if len(bounds) > 1:
                yield Records(data, bounds)
            rest, piece = data[bounds[-1] :], next(self._pieces, None)
            if piece is None:
                break
            if len(rest) <= HEADROOM:
                data = piece[HEADROOM - len(rest) :]
                data[: len(rest)] = rest
            else:
                data = np.concatenate([rest, piece[HEADROOM:]])
        if len(rest):
            raise DataError(self.name, f"the last record is cut short; {CURE}")

    def _take(self, size: int) -> bytearray:
        while len(self._buffer) < self._at + size:
            if (piece := next(self._pieces, None)) is None:
                raise DataError(self.name, f"the file is empty, or its header is cut short; {CURE}")
            self._buffer += piece[HEADROOM:].data
        self._at += size
        return self._buffer[self._at - size : self._at]

    def _number(self, what: str, limit: int) -> int:
        number: int = NUMBER.unpack(self._take(NUMBER.size))[0]
        if number > limit:
            raise DataError(
                self.name, f"the header claims {number:,} {what}, past the limit of {limit:,}; {CURE}"
            )
        return number

    def _read_header(self) -> Header:
        if self._take(4) != b"BAM\x01":
            raise DataError(self.name, "not a BAM file; give BAM")
        samples = {}
        for line in self._take(self._number("bytes", LARGEST_HEADER)).rstrip(b"\0").splitlines():
            if line.startswith(b"@RG"):
                fields = {bytes(field[:2]): field[3:] for field in line.split(b"\t")}
                group = text_hash(np.frombuffer(fields.get(b"ID", bytearray()), np.uint8))
                samples[group] = fields.get(b"SM", b"").decode(errors="replace")
        contigs, lengths = [], []
        for _ in range(self._number("contigs", MOST_CONTIGS)):
            contigs.append(
                self._take(self._number("bytes in a name", LONGEST_NAME))[:-1].decode(errors="replace")
            )
            lengths.append(self._number("bases in a contig", 2**31 - 1))
        return Header(contigs, np.array(lengths, np.int64), samples)
