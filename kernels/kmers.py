"""Sufficient statistics per k-mer and position, in flat arrays of k * 4**k cells.

A k-mer's code has two bits a base (A 0, C 1, G 2, T 3), its 5' base highest. Its cells are
`code * k + position`, and the table of each k follows that of k - 1.
"""

import numpy as np

from fastmotif.kernels.compile import F32, F64, I64, U8, kernel
from fastmotif.kernels.machine import as_int

COUNT, SUM, SQUARES = range(3)


@kernel
def add_longest_kmers(bases: U8, values: F32, starts: int, first_cells: I64, moments: F64) -> None:
    """For each of the first `starts` places, add the longest k-mer without an N that begins there.

    `values` is NaN where a site has no data. `moments` has shape (cells, 3), and `first_cells[k]` is where
    the table of k begins. Shorter k-mers are prefixes of these, so their tables follow by summing.
    """
    longest = len(first_cells) - 1
    own = np.empty(3 * len(values))
    for at in range(len(values)):
        seen = values[at] == values[at]
        value = np.float64(values[at] if seen else np.float32(0))
        own[3 * at + COUNT], own[3 * at + SUM], own[3 * at + SQUARES] = seen, value, value * value
    flat, code, k = moments.reshape(-1), 0, 0
    for at in range(len(bases) - 1, -1, -1):
        code = code >> 2 | (as_int(bases[at]) & 3) << 2 * (longest - 1)
        k = min(k + 1, longest) if bases[at] < 4 else 0
        if at < starts:
            cell = np.uint64(3 * (first_cells[k] + (code >> 2 * (longest - k)) * k))
            for j in range(3 * k):
                flat[cell + np.uint64(j)] += own[np.uint64(3 * at + j)]
