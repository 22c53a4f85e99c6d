"""Find and inflate BGZF blocks, each a gzip member that states its own size.

0       12     16       18              -8    -4
| gzip.. | BC 2 | size - 1 | deflated data | CRC | inflated size |
"""

from fastmotif.kernels.bam import unsigned
from fastmotif.kernels.compile import I64, U8, kernel
from fastmotif.kernels.machine import as_int, call_with_six

HEADER_BYTES, FOOTER_BYTES = 18, 8
LARGEST_BLOCK = 1 << 16
GZIP_MAGIC = int.from_bytes(b"\x1f\x8b\x08\x04", "little")
SIZE_FIELD = int.from_bytes(b"BC\x02\x00", "little")


@kernel
def find_blocks(data: U8, bounds: I64) -> int:
    """Fill rows of compressed and inflated offsets: each whole block's, then the end's.

    Gives the number of blocks, or -1 if one is damaged.
    """
    count = at = inflated = 0
    while at + HEADER_BYTES <= len(data):
        size = unsigned(data, at + 16, as_int(2)) + 1
        if (
            unsigned(data, at, as_int(4)) != GZIP_MAGIC
            or unsigned(data, at + 12, as_int(4)) != SIZE_FIELD
            or size < HEADER_BYTES + FOOTER_BYTES
        ):
            return -1
        if at + size > len(data):
            break
        bounds[count, 0], bounds[count, 1] = at, inflated
        stated = unsigned(data, at + size - 4, as_int(4))
        if stated > LARGEST_BLOCK:
            return -1
        count, at, inflated = count + 1, at + size, inflated + stated
    bounds[count, 0], bounds[count, 1] = at, inflated
    return count


@kernel
def inflate_blocks(gunzip: int, state: int, data: U8, bounds: I64, out: U8) -> bool:
    """`gunzip` is the address of libdeflate_gzip_decompress, which checks each block's size and CRC."""
    for block in range(len(bounds) - 1):
        source = as_int(data.ctypes.data) + bounds[block, 0]
        target = as_int(out.ctypes.data) + bounds[block, 1] - bounds[0, 1]
        size, inflated = bounds[block + 1, 0] - bounds[block, 0], bounds[block + 1, 1] - bounds[block, 1]
        if call_with_six(gunzip, (state, source, size, target, inflated, as_int(0))):
            return False
    return True
