"""A reference or an assembly, as one array of base codes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pysam

from fastmotif.engine.errors import DataError
from fastmotif.kernels.compile import I64, U8, U64
from fastmotif.kernels.matching import bit_planes

GAP = 32  # unknown bases around each contig, so that no motif or context spans two
MOST_CONTIGS = 10_000_000
MOST_BASES = 20_000_000_000
# A, C, G and T become 0 to 3. Other letters stay as they are, so a contig can be written back.
ENCODE = (
    bytes(max(byte, 4) for byte in range(256)).upper().translate(bytes.maketrans(b"ACGT", bytes(range(4))))
)
DECODE = bytes.maketrans(bytes(range(4)), b"ACGT")


@dataclass(frozen=True)
class Genome:
    names: Sequence[str]
    starts: I64
    lengths: I64
    codes: U8
    source: str = ""

    @cached_property
    def planes(self) -> U64:
        return bit_planes(self.codes)

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}

    def ranges(self, contigs: I64 | None = None) -> I64:
        """Rows of start and end that cover these contigs, or all, with neighbours joined."""
        contigs = np.arange(len(self.names)) if contigs is None else np.sort(contigs)
        firsts, lasts = contigs[np.diff(contigs, prepend=-2) > 1], contigs[np.diff(contigs, append=-2) != 1]
        return np.column_stack([self.starts[firsts], self.starts[lasts] + self.lengths[lasts]])

    def contig_of(self, positions: I64) -> I64:
        return np.searchsorted(self.starts, positions, side="right") - 1

    def bases(self, contig: int) -> U8:
        return self.codes[self.starts[contig] : self.starts[contig] + self.lengths[contig]]

    def number_of(self, name: str) -> int:
        """The contig of this name, or -1. Some tools keep the description that follows a name."""
        return self.index.get(name.partition(" ")[0], -1)


def fasta_records(path: Path) -> Iterator[tuple[str, bytes]]:
    path.open("rb").close()  # pysam would word a missing file less well
    try:
        with pysam.FastxFile(str(path)) as records:
            for record in records:
                yield str(record.name), (record.sequence or "").encode()
    except ValueError as error:
        raise DataError(path, "the FASTA file is damaged or cut short; copy it again") from error


def read_genome(path: Path) -> Genome:
    """Read FASTA, plain or gzipped, in either case."""
    names, starts, lengths, codes = [], [], [], bytearray(b"N" * GAP)
    for name, letters in fasta_records(path):
        letters = letters.translate(None, b" \t\r")
        if letters and not letters.replace(b"-", b"N").isalpha():
            raise DataError(path, f"contig {name} holds more than letters; give the reference as FASTA")
        names.append(name)
        starts.append(len(codes))
        lengths.append(len(letters))
        codes += letters.translate(ENCODE)
        codes += b"N" * GAP
        if len(names) > MOST_CONTIGS or len(codes) > MOST_BASES:
            raise DataError(
                path, f"over {MOST_CONTIGS:,} contigs or {MOST_BASES:,} bases; drop short contigs"
            )
    if not any(lengths):
        raise DataError(path, "no sequence found; give the reference as FASTA")
    genome = Genome(names, np.array(starts), np.array(lengths), np.frombuffer(codes, np.uint8), str(path))
    if len(genome.index) < len(names):
        raise DataError(path, f"two contigs are named {Counter(names).most_common(1)[0][0]}; rename one")
    return genome


def write_fasta(path: Path, genome: Genome, contigs: Iterable[int]) -> None:
    with path.open("wb") as file:
        for contig in contigs:
            letters = genome.bases(contig).tobytes().translate(DECODE)
            file.write(b">%b\n%b\n" % (genome.names[contig].encode(), letters))
