"""CRAM and SAM as a BAM stream, by way of the samtools that pysam carries."""

import hashlib
import io
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from fastmotif.engine.errors import DataError
from fastmotif.engine.formats.fasta import DECODE, Genome, write_fasta
from fastmotif.engine.formats.text import GZIP_MAGIC, read_start, shown

# In a process of its own, htslib needs no GIL, prints nothing to our terminal, and can be stopped.
SAMTOOLS_VIEW = """
import sys, pysam
try:
    pysam.view(*sys.argv[1:], "--no-PG", "-o", "-", "-", catch_stdout=False)
except pysam.SamtoolsError as error:
    sys.exit(error.value.partition("stderr=")[2])
"""
CRAM_MAGIC = b"CRAM"
CRAM_END_BYTES, CRAM_END_MARK = 38, b"\xe0EOF"  # the last container is empty, and starts at this position
_is_sam = re.compile(rb"@(HD|SQ|RG|PG|CO)\t|[!-?A-~]+\t\d+\t\S+\t\d+\t\d+\t(\*\t|\d+[MIDNSHP=X])").match
CURE = "give the FASTA file that the reads were aligned to as --reference"


def needs_conversion(path: Path) -> bool:
    """Whether a file is CRAM or SAM."""
    return path.is_file() and (_is_cram(path) or bool(_is_sam(read_start(path))))


def _is_cram(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(CRAM_MAGIC)) == CRAM_MAGIC


@contextmanager
def as_bam(path: Path, genome: Genome | None, threads: int) -> Iterator[IO[bytes]]:
    """The reads as uncompressed BGZF. Reading it raises a DataError where the conversion failed."""
    _check_end(path)
    with tempfile.TemporaryDirectory(prefix="fastmotif-") as name:
        folder, options = Path(name), ["-u", f"--threads={threads - 1}", "--input-fmt-option=decode_md=0"]
        if _is_cram(path) and (contigs := _checked_contigs(path, genome, folder)):
            assert genome
            # htslib needs an index beside the FASTA file, and cannot read plain gzip. A copy meets both.
            write_fasta(folder / "reference.fa", genome, contigs)
            options.append("--reference=reference.fa")
        with _view(path, options, folder) as stream:
            yield stream


def _check_end(path: Path) -> None:
    """htslib reads on without a word where CRAM is cut between containers, or SAM among a read's tags."""
    with path.open("rb") as file:
        gzipped = file.read(len(GZIP_MAGIC)) == GZIP_MAGIC
        file.seek(max(0, path.stat().st_size - CRAM_END_BYTES))
        end = file.read()
    if not (CRAM_END_MARK in end if _is_cram(path) else gzipped or end.endswith(b"\n")):
        raise DataError(path, "the file is cut short; copy it again, or make it anew")


def _checked_contigs(path: Path, genome: Genome | None, folder: Path) -> list[int]:
    """The contigs that a CRAM file was written against.

    htslib would look for a missing one on the network, and does not check short ones, which it
    would decode to whatever the reference says. So all must be at hand, and match their checksums.
    """
    with _view(path, ["--header-only"], folder) as header:
        lines = [
            line for line in header.read().decode(errors="replace").split("\n") if line.startswith("@SQ")
        ]
    contigs = []
    for line in lines:
        if genome is None:
            raise DataError(path, f"CRAM stores only how reads differ from their reference; {CURE}")
        fields = {field[:2]: field[3:] for field in line.split("\t")}
        name = fields.get("SN", "")
        if (contig := genome.number_of(name)) < 0:
            raise DataError(path, f"contig {shown(name)} is not in {genome.source}; {CURE}")
        checksum = hashlib.md5(
            genome.bases(contig).tobytes().translate(DECODE), usedforsecurity=False
        ).hexdigest()
        if fields.get("M5", checksum).lower() != checksum:
            raise DataError(path, f"contig {shown(name)} has another sequence in {genome.source}; {CURE}")
        contigs.append(contig)
    return contigs


class _Output(io.RawIOBase):
    """What samtools writes. Its failure is raised in place of the end of the stream."""

    def __init__(self, process: subprocess.Popen[bytes], messages: IO[bytes], path: Path) -> None:
        self._process, self._messages, self._path = process, messages, path

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        assert self._process.stdout
        size = os.readv(self._process.stdout.fileno(), [buffer])
        if not size and self._process.wait():
            self._messages.seek(0)
            errors = self._messages.read(4096).decode(errors="replace").strip().splitlines()
            cause = next((line for line in errors if line.startswith("[E::")), errors[-1] if errors else "")
            cause = shown(re.sub(r"^\[.*?\] ", "", cause), 100)
            raise DataError(self._path, f"the file is damaged or cut short (htslib: {cause}); make it anew")
        return size


@contextmanager
def _view(path: Path, options: list[str], folder: Path) -> Iterator[IO[bytes]]:
    # The file goes in as standard input, since htslib would take some names for addresses.
    with path.open("rb") as source, tempfile.TemporaryFile(dir=folder) as messages:
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", SAMTOOLS_VIEW, *options],
            stdin=source,
            stdout=subprocess.PIPE,
            stderr=messages,
            cwd=folder,
            env={**os.environ, "REF_PATH": ".", "REF_CACHE": "", "TMPDIR": str(folder)},
        )
        with process:
            try:
                yield io.BufferedReader(_Output(process, messages, path))
            finally:
                process.kill()
