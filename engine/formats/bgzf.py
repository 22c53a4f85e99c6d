"""Inflate a BGZF stream on threads."""

import struct
from collections.abc import Iterator
from functools import partial
from typing import IO

import deflate
import numpy as np

from fastmotif.engine.errors import DataError
from fastmotif.engine.progress import Progress
from fastmotif.engine.workers import Workers
from fastmotif.kernels.compile import U8

TASK_BYTES = 1 << 21  # once inflated
HEADROOM = 1 << 18  # free bytes ahead of each piece, for the start of a record that spans two
LARGEST_BLOCK = 1 << 16
READ_BYTES = 1 << 20
MAGIC = b"\x1f\x8b\x08\x04"
BLOCK_HEADER = struct.Struct("<4s8x2s2xH")  # magic, the name of the size field, the size less one
INFLATED_SIZE = struct.Struct("<I")
CURE = "copy the file again, or make it anew"


def inflate(file: IO[bytes], name: object, workers: Workers, progress: Progress) -> Iterator[U8]:
    """The stream's contents in order. Each piece begins with HEADROOM unused bytes."""
    return workers.map(partial(_inflate_blocks, name), _batches(file, name, progress))


def _batches(file: IO[bytes], name: object, progress: Progress) -> Iterator[tuple[list[memoryview], int]]:
    blocks: list[memoryview] = []
    total, inflated = 0, -1
    for block in _blocks(file, name, progress):
        (inflated,) = INFLATED_SIZE.unpack_from(block, len(block) - 4)
        if inflated > LARGEST_BLOCK:
            raise DataError(name, f"a compressed block is damaged; {CURE}")
        blocks.append(block)
        total += inflated
        if total >= TASK_BYTES or len(blocks) >= TASK_BYTES // 1024:
            yield blocks, total
            blocks, total = [], 0
    if inflated > 0:  # a whole file ends with an empty block
        raise DataError(name, f"the file is cut short; {CURE}")
    yield blocks, total


def _blocks(file: IO[bytes], name: object, progress: Progress) -> Iterator[memoryview]:
    started = False
    while data := file.read(READ_BYTES):
        view, at = memoryview(data), 0
        while at < len(view):
            if at + BLOCK_HEADER.size > len(view):
                view, at = _completed(file, name, view[at:], BLOCK_HEADER.size), 0
            magic, field, size = BLOCK_HEADER.unpack_from(view, at)
            if magic != MAGIC or field != b"BC" or size < BLOCK_HEADER.size:
                problem = f"a compressed block is damaged; {CURE}" if started else "not a BAM file; give BAM"
                raise DataError(name, problem)
            if at + size >= len(view):
                view, at = _completed(file, name, view[at:], size + 1), 0
            yield view[at : at + size + 1]
            started, at = True, at + size + 1
        progress.advance(len(data))


def _completed(file: IO[bytes], name: object, start: memoryview, size: int) -> memoryview:
    whole = bytes(start) + file.read(size - len(start))
    if len(whole) < size:
        raise DataError(name, f"the file is cut short; {CURE}")
    return memoryview(whole)


def _inflate_blocks(name: object, batch: tuple[list[memoryview], int]) -> U8:
    blocks, total = batch
    piece, at = np.empty(HEADROOM + total, np.uint8), HEADROOM
    for block in blocks:
        try:
            data = deflate.gzip_decompress(block)  # checks the size and the CRC
        except deflate.DeflateError as error:
            raise DataError(name, f"a compressed block is damaged; {CURE}") from error
        piece.data[at : at + len(data)] = data
        at += len(data)
    return piece[:at]
