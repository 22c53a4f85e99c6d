"""Read and inflate a BGZF stream on threads."""

import ctypes
import os
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from itertools import pairwise
from typing import IO

import numpy as np

from fastmotif.engine.errors import DataError
from fastmotif.engine.progress import Progress
from fastmotif.engine.workers import Workers
from fastmotif.kernels.bgzf import FOOTER_BYTES, HEADER_BYTES, LARGEST_BLOCK, find_blocks, inflate_blocks
from fastmotif.kernels.compile import I64, U8

READ_BYTES = 1 << 21
MOST_INFLATED = 1 << 23  # in one task
HEADROOM = 1 << 18  # free bytes ahead of each piece, for the start of a record that spans two
CURE = "copy the file again, or make it anew"

# The `deflate` package carries libdeflate. Called from a kernel, it needs neither the GIL nor a copy.
LIBDEFLATE = ctypes.CDLL(import_module("deflate._deflate").__file__)
LIBDEFLATE.libdeflate_alloc_decompressor.restype = ctypes.c_ssize_t
LIBDEFLATE.libdeflate_free_decompressor.argtypes = [ctypes.c_ssize_t]
GUNZIP = ctypes.cast(LIBDEFLATE.libdeflate_gzip_decompress, ctypes.c_void_p).value or 0


def inflate(file: IO[bytes], name: object, workers: Workers, progress: Progress) -> Iterator[U8]:
    """The stream's contents in order. Each piece begins with HEADROOM unused bytes."""
    return workers.map(partial(_inflate, name), _batches(_chunks(file, workers), name, progress))


def _chunks(file: IO[bytes], workers: Workers) -> Iterator[U8]:
    """The raw bytes, each chunk after room for a block. A file is read on the workers, and a pipe in turn."""

    def read(offset: int | None) -> U8:
        chunk = np.empty(LARGEST_BLOCK + READ_BYTES, np.uint8)
        room = chunk[LARGEST_BLOCK:].data
        size = file.readinto(room) if offset is None else os.preadv(file.fileno(), [room], offset)  # type: ignore[attr-defined]
        return chunk[: LARGEST_BLOCK + size]

    if file.seekable():
        yield from workers.map(read, range(0, os.fstat(file.fileno()).st_size, READ_BYTES))
    else:
        while len(chunk := read(None)) > LARGEST_BLOCK:
            yield chunk


def _batches(chunks: Iterator[U8], name: object, progress: Progress) -> Iterator[tuple[U8, I64]]:
    rest, last_size, started = np.empty(0, np.uint8), 0, False
    bounds = np.empty(((LARGEST_BLOCK + READ_BYTES) // (HEADER_BYTES + FOOTER_BYTES) + 1, 2), np.int64)
    for chunk in chunks:
        progress.advance(len(chunk) - LARGEST_BLOCK)
        data = chunk[LARGEST_BLOCK - len(rest) :]
        data[: len(rest)] = rest
        if (count := find_blocks(data, bounds)) < 0:
            if started or find_blocks(data[:HEADER_BYTES], bounds) == 0:
                raise DataError(name, f"a compressed block is damaged; {CURE}")
            raise DataError(name, "not a BAM file; give reads as BAM, CRAM or SAM, or a file of site calls")
        rest, started = data[bounds[count, 0] :], True
        cuts = np.searchsorted(bounds[:count, 1], range(0, bounds[count, 1] + 1, MOST_INFLATED)).tolist()
        for first, last in pairwise([*cuts, count]):
            if first < last:
                last_size = bounds[last, 1] - bounds[last - 1, 1]
                yield data, bounds[first : last + 1].copy()
    if len(rest) or last_size:  # a whole file ends with an empty block
        raise DataError(name, f"the file is cut short; {CURE}")


def _inflate(name: object, batch: tuple[U8, I64]) -> U8:
    data, bounds = batch
    piece = np.empty(HEADROOM + bounds[-1, 1] - bounds[0, 1], np.uint8)
    if not (state := LIBDEFLATE.libdeflate_alloc_decompressor()):
        raise MemoryError
    try:
        if not inflate_blocks(GUNZIP, state, data, bounds, piece[HEADROOM:]):
            raise DataError(name, f"a compressed block is damaged; {CURE}")
    finally:
        LIBDEFLATE.libdeflate_free_decompressor(state)
    return piece
