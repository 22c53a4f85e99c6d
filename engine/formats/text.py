"""Open a text file, plain or gzipped, as UTF-8."""

import codecs
import io
import json
import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np
from isal import igzip, isal_zlib

from fastmotif.engine.errors import DataError
from fastmotif.kernels.fields import SLACK

LONGEST_LINE = 1 << 20  # real rows have under 200 bytes, and the longest of a GTF a few thousand
GZIP_MAGIC = b"\x1f\x8b"
BGZF_FIELD = b"\x06\0BC\x02\0"  # after the first ten bytes of each block
EMPTY_MEMBER_END = bytes(8)  # the checksum and the size of nothing
GZIP_FAULTS = cast("tuple[type[Exception], ...]", (igzip.BadGzipFile, isal_zlib.error))
CUT_SHORT = "the gzip file is cut short; copy or download it again"


@contextmanager
def open_text(path: Path) -> Iterator[BinaryIO]:
    """The text of a file as UTF-8 bytes, without a byte-order mark. Faults in reading become a DataError."""
    if path.exists() and not path.is_file():
        raise DataError(path, "is a folder or a pipe; give the name of a file")
    try:
        with path.open("rb") as file:
            stream = _inflated(path, file) if file.peek(2)[:2] == GZIP_MAGIC else file
            encoding = json.detect_encoding(stream.peek(4)[:4])
            if encoding == "utf-8":
                yield stream
            else:
                yield cast("BinaryIO", codecs.EncodedFile(stream, "utf-8", encoding, errors="replace"))
    except EOFError:
        raise DataError(path, CUT_SHORT) from None
    except GZIP_FAULTS as error:
        raise DataError(path, f"the gzip file is damaged ({error}); copy or download it again") from None
    except (FileNotFoundError, PermissionError) as error:
        if error.filename != str(path):
            raise
        raise DataError(path, f"{error.strerror}; check the path") from None


def _inflated(path: Path, file: io.BufferedReader) -> io.BufferedReader:
    # bgzip writes many small gzip members, so a file cut between two of them still inflates.
    if file.peek(16)[10:16] == BGZF_FIELD:
        file.seek(-len(EMPTY_MEMBER_END), os.SEEK_END)
        if file.read() != EMPTY_MEMBER_END:
            raise DataError(path, CUT_SHORT)
        file.seek(0)
    return cast("io.BufferedReader", igzip.open(file))  # type: ignore[no-untyped-call]


def read_blocks(path: Path, size: int) -> Generator[memoryview, None, None]:
    """The text in blocks of about `size` bytes. Each ends with a line break, and its `obj` has SLACK more."""
    with open_text(path) as stream:
        rest = b""
        while fresh := stream.read(size):
            if b"\0" in fresh[:512]:
                raise DataError(path, "is not text; give a plain or gzipped table, or save it as CSV")
            # A final CR may be half of a CRLF.
            if end := 1 + fresh.rfind(b"\n") or 1 + fresh.rfind(b"\r", 0, -1):
                yield _joined(rest, memoryview(fresh)[:end])
            rest = fresh[end:] if end else rest + fresh
            if len(rest) > LONGEST_LINE:
                raise DataError(path, f"has a line of over {LONGEST_LINE:,} bytes; is it really a table?")
        if rest:
            yield _joined(rest, b"\n")


def _joined(*parts: bytes | memoryview) -> memoryview:
    """NumPy copies without the GIL."""
    return np.concatenate([np.frombuffer(part, np.uint8) for part in (*parts, bytes(SLACK))]).data[:-SLACK]


def read_raw_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """Every line, with its number."""
    blocks = map(bytes, read_blocks(path, 1 << 18))
    # Looking for one kind of line break is several times faster than for all.
    lines = (block.splitlines() if b"\r" in block else block.split(b"\n")[:-1] for block in blocks)
    return enumerate(chain.from_iterable(lines), 1)


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers. Bytes that are not UTF-8 become U+FFFD."""
    return ((number, line.decode(errors="replace")) for number, line in read_raw_lines(path) if line.strip())


def read_start(path: Path) -> bytes:
    """The first few thousand bytes, whether they are text or not."""
    with open_text(path) as stream:
        return stream.read(1 << 13)


def shown(text: str, width: int = 60) -> str:
    """Text from a file, fit for a one-line message."""
    return repr(text if len(text) <= width else text[:width] + "...")
