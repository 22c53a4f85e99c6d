"""Composition and coverage of stretches of an assembly."""

from fastmotif.kernels.compile import F32, F64, I64, U8, kernel
from fastmotif.kernels.machine import as_int
from fastmotif.kernels.pileup import Sites

WORD = 4


@kernel
def count_words(genome: U8, ranges: I64, counts: F32) -> None:
    """Count the 4-mers of each range, on the plus strand, in a row of 256."""
    for row in range(len(ranges)):
        bases, code, known = genome[ranges[row, 0] : ranges[row, 1]], 0, 0
        for base in bases:
            code, known = (code << 2 | as_int(base) & 3) & 4**WORD - 1, known + 1 if base < 4 else 0
            counts[row, code] += known >= WORD


@kernel
def sum_coverage(sites: Sites, ranges: I64, sums: F64) -> None:
    """For each range: its reads, summed over sites, and its sites with data."""
    for row in range(len(ranges)):
        own, reads, covered = sites[ranges[row, 0] : ranges[row, 1]], 0, 0
        for site in range(len(own)):
            reads += own[site]["reads"]
            covered += own[site]["weight"] > 0
        sums[row, 0], sums[row, 1] = reads, covered
