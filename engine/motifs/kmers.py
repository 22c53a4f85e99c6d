"""The k-mer table: statistics for each k-mer and position in it, and their log likelihood ratios."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fastmotif.engine.errors import UsageError
from fastmotif.engine.formats.fasta import Genome
from fastmotif.engine.workers import Workers
from fastmotif.kernels.compile import F32, F64, I64
from fastmotif.kernels.kmers import COUNT, add_longest_kmers

SHORTEST_K, LONGEST_K = 2, 9  # each step quadruples the table, which has 2.4 million cells at 9
LEAST_SITES = 4
PIECE = 1 << 16  # positions whose working arrays fit a cache
PIECES_PER_TASK = 16
LETTERS = np.frombuffer(b"ACGT", np.uint8)

# The values of a range of positions, as rows for the plus and the minus strand; NaN where there is none.
StrandValues = Callable[[slice], F32]


@dataclass(frozen=True)
class KmerTable:
    """The layout of the flat arrays: k * 4**k cells for each k up to `longest`."""

    shortest: int = 4
    longest: int = 7

    def __post_init__(self) -> None:
        if not SHORTEST_K <= self.shortest <= self.longest <= LONGEST_K:
            raise UsageError(f"give {SHORTEST_K} <= --min-k <= --max-k <= {LONGEST_K}")

    @property
    def lengths(self) -> range:
        return range(self.shortest, self.longest + 1)

    @cached_property
    def bounds(self) -> I64:
        return np.cumsum([0, *(k * 4**k for k in range(self.longest + 1))])

    def part(self, cells: F64, k: int) -> F64:
        """The cells of one k, with a row per k-mer and a column per position."""
        return cells[self.bounds[k] : self.bounds[k + 1]].reshape(4**k, k, *cells.shape[1:])

    def moments(self, genome: Genome, values: StrandValues, ranges: I64, workers: Workers) -> F64:
        """Count, sum and sum of squares per cell, over both strands of `ranges`, which hold whole contigs."""

        def accumulate(pieces: list[slice]) -> F64:
            moments = np.zeros((self.bounds[-1], 3))
            for piece in pieces:
                wider = slice(piece.start - self.longest, piece.stop + self.longest)
                bases, (plus, minus) = genome.codes[wider], values(wider)
                for codes, own in ((bases, plus), (bases[::-1] ^ np.uint8(3), minus[::-1].copy())):
                    size = piece.stop - piece.start
                    add_longest_kmers(
                        codes[self.longest :], own[self.longest :], size, self.bounds[:-1], moments
                    )
            return moments

        total = np.zeros((self.bounds[-1], 3))
        for moments in workers.map(accumulate, _tasks(ranges)):
            total += moments
        for k in range(self.longest, self.shortest, -1):
            self.part(total, k - 1)[:] += self.part(total, k)[:, :-1].reshape(-1, 4, k - 1, 3).sum(axis=1)
        return total

    def write(self, path: Path, llrs: F64, native: F64, control: F64 | None) -> None:
        """Stream the whole table, one k at a time."""
        writer = None
        for k in self.lengths:
            letters = LETTERS[np.arange(4**k)[:, None] >> 2 * np.arange(k - 1, -1, -1) & 3]
            names = pa.array(letters.view(f"S{k}").ravel()).cast(pa.string())
            columns = {
                "kmer": names.take(np.arange(4**k).repeat(k)),
                "position": np.tile(np.arange(1, k + 1, dtype=np.int32), 4**k),
                "llr": pa.array(self.part(llrs, k).ravel(), from_pandas=True),
                "sites": self.part(native, k)[..., COUNT].ravel().astype(np.int64),
            }
            if control is not None:
                columns["control_sites"] = self.part(control, k)[..., COUNT].ravel().astype(np.int64)
            table = pa.table(columns)
            writer = writer or pq.ParquetWriter(path, table.schema, use_dictionary=False)
            writer.write_table(table)
        assert writer
        writer.close()


def _tasks(ranges: I64) -> Iterator[list[slice]]:
    pieces = [
        slice(at, min(at + PIECE, end)) for start, end in ranges.tolist() for at in range(start, end, PIECE)
    ]
    tasks = np.cumsum([piece.stop - piece.start for piece in pieces]) // (PIECE * PIECES_PER_TASK)
    for _, group in groupby(zip(tasks, pieces, strict=True), key=lambda pair: pair[0]):
        yield [piece for _, piece in group]


def log_likelihood_ratios(native: F64, control: F64 | None) -> F64:
    """The squared t statistic with pooled variance, signed. Without a control, the values are residuals."""
    count, total, squares = native.T
    with np.errstate(divide="ignore", invalid="ignore"):
        if control is None:
            fewest, difference, variance = count, total / count, squares.sum() / count.sum() / count
        else:
            control_count, control_total, control_squares = control.T
            scatter = squares - total**2 / count + control_squares - control_total**2 / control_count
            variance = scatter / (count + control_count - 2) * (1 / count + 1 / control_count)
            fewest, difference = (
                np.minimum(count, control_count),
                total / count - control_total / control_count,
            )
        llrs = difference * np.abs(difference) / variance
    return np.where((fewest >= LEAST_SITES) & (variance > 1e-14), llrs, np.nan)
