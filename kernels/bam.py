"""Walk BAM records, trusting no length that they state.

0      4       8     12     13     16          18     20       36
| size | contig | pos | name | mapq | .. | cigar ops | flag | length | .. | name cigar seq qual tags
"""

import numpy as np
from numpy.typing import NDArray

from fastmotif.kernels.compile import I64, U8, U32, inner, kernel
from fastmotif.kernels.machine import as_int

# A track is one array of waits: the first is `ip` or `fi`, the second `ri`.
TRACKS = 2
READ = np.dtype(
    [
        ("state", np.int64),
        ("contig", np.int64),
        ("start", np.int64),
        ("span", np.int64),  # reference bases covered
        ("reverse", np.int64),
        ("length", np.int64),
        ("name_at", np.int64),
        ("name_end", np.int64),
        ("bases_at", np.int64),
        ("cigar_at", np.int64),
        ("operations", np.int64),
        ("may_differ", np.int64),  # bases in `M` and `X` operations, as against `=`
        ("group", np.int64),  # hash of the read group's name
        ("barcode", np.int64),
        ("empty_tracks", np.int64),
        ("waits_at", np.int64, (TRACKS,)),  # past any hard clip; 0 if the track is missing
        ("wait_bytes", np.int64, (TRACKS,)),
        ("passes", np.int64, (TRACKS,)),
    ]
)
Reads = NDArray[np.void]

USABLE, DAMAGED, SECONDARY, FILTERED, UNALIGNED, AMBIGUOUS, NO_KINETICS, WRONG_LENGTH, OTHER_SAMPLE = range(9)
NO_BARCODE = -1
LARGEST_RECORD = 1 << 26  # a megabase read with every tag takes a quarter of this
FIXED_BYTES = 36

MATCH, INSERTION, DELETION, SKIP, SOFT_CLIP, HARD_CLIP, PADDING, EQUAL, DIFFERENT = range(9)
PAIRS_BASES = 1 << MATCH | 1 << EQUAL | 1 << DIFFERENT
USES_READ = PAIRS_BASES | 1 << INSERTION | 1 << SOFT_CLIP
USES_REFERENCE = PAIRS_BASES | 1 << DELETION | 1 << SKIP

WANTED_TAGS = ("ip", "fi", "ri", "np", "fn", "rn", "bc", "RG", "CG")
IP, FI, RI, NP, FN, RN, BC, RG, CG = range(len(WANTED_TAGS))
TAG_CODES = np.frombuffer("".join(WANTED_TAGS).encode(), "<u2").astype(np.int64)
TYPE_BYTES = np.zeros(256, np.int64)
TYPE_BYTES[list(b"AcCsSiIf")] = 1, 1, 1, 2, 2, 4, 4, 4
ARRAY, TEXT, HEX, FLOAT = b"BZHf"
AT, COUNT, WIDTH = range(3)

# What a batch of reads adds up to: a count for each state, then these sums over the usable reads.
SPAN, LENGTH, EMPTY_TRACKS, COMPARED, FALSE_MATCHES = range(OTHER_SAMPLE + 1, OTHER_SAMPLE + 6)
# No aligner reports a stretch this long with over half of its bases wrong; unrelated sequence has 75%.
TELLING_MISMATCHES = 100
NO_READ = -1


@inner
def unsigned(data: U8, at: int, width: int) -> int:
    value = 0
    for byte in range(width):
        value |= as_int(data[at + byte]) << 8 * byte
    return value


@kernel
def text_hash(text: U8) -> int:
    value = 0
    for byte in text:
        value = (value * 1_000_003 + as_int(byte)) & 0xFFF_FFFF_FFFF
    return value


@kernel
def record_bounds(data: U8) -> I64:
    """Where each whole record starts, then where the rest does; or -1 there after an impossible size."""
    bounds = np.empty(len(data) // FIXED_BYTES + 1, np.int64)
    count = at = 0
    while at + 4 <= len(data):
        size = 4 + unsigned(data, at, as_int(4))
        if not FIXED_BYTES <= size <= LARGEST_RECORD:
            at = -1
            break
        if at + size > len(data):
            break
        bounds[count] = at
        count += 1
        at += size
    bounds[count] = at
    return bounds[: count + 1]


@inner
def _find_tags(data: U8, at: int, end: int, tags: I64) -> bool:
    """Fill a row of `tags` for each wanted tag. False if the tags do not end with the record."""
    tags[:] = 0
    while at + 3 < end:
        code, kind, count = as_int(data[at]) | as_int(data[at + 1]) << 8, data[at + 2], 1
        at += 3
        if kind in (TEXT, HEX):
            width = 1
            while at + count <= end and data[at + count - 1]:
                count += 1
        else:
            if kind == ARRAY and at + 5 <= end:
                kind, count = data[at], unsigned(data, at + 1, as_int(4))
                at += 5
            width = TYPE_BYTES[kind]
        if width == 0 or at + count * width > end:
            return False
        for tag in range(len(TAG_CODES)):
            if code == TAG_CODES[tag] and kind != FLOAT:
                tags[tag, AT], tags[tag, COUNT], tags[tag, WIDTH] = at, count, width
        at += count * width
    return at == end


@inner
def cigar_of(data: U8, read: np.void) -> U32:
    return data[read["cigar_at"] : read["cigar_at"] + 4 * read["operations"]].view(np.uint32)


@inner
def _measure_cigar(data: U8, read: np.void) -> tuple[int, int, int]:
    """Set the span. Gives the read bases used (-1 after an unknown operation), and both hard clips."""
    cigar = cigar_of(data, read)
    used = span = may_differ = unknown = 0
    for index in range(len(cigar)):
        kind, size = as_int(cigar[index] & 15), as_int(cigar[index] >> 4)
        used += size if USES_READ >> kind & 1 else 0
        span += size if USES_REFERENCE >> kind & 1 else 0
        may_differ += size if (kind == MATCH) | (kind == DIFFERENT) else 0
        unknown += kind > DIFFERENT
    read["span"], read["may_differ"] = span, may_differ
    left = as_int(cigar[0] >> 4) if len(cigar) and cigar[0] & 15 == HARD_CLIP else 0
    right = as_int(cigar[-1] >> 4) if len(cigar) > 1 and cigar[-1] & 15 == HARD_CLIP else 0
    return -1 if unknown else used, left, right


@inner
def _place_tracks(data: U8, read: np.void, tags: I64, left_clip: int, right_clip: int) -> int:
    state = NO_KINETICS
    for track in range(TRACKS):
        waits, passes = (RI, RN) if track else (FI, FN) if tags[FI, AT] else (IP, NP)
        at, count, width = tags[waits, AT], tags[waits, COUNT], tags[waits, WIDTH]
        if count == 0 or read["length"] == 0:
            read["empty_tracks"] += at > 0
            continue
        if width > 2 or count not in (read["length"], read["length"] + left_clip + right_clip):
            return WRONG_LENGTH
        if count > read["length"]:
            at += width * (left_clip if track == read["reverse"] else right_clip)
        read["waits_at"][track], read["wait_bytes"][track] = at, width
        stated = unsigned(data, tags[passes, AT], tags[passes, WIDTH] * (tags[passes, COUNT] == 1))
        read["passes"][track] = max(stated, 1)
        state = USABLE
    return state


@kernel
def describe_reads(data: U8, bounds: I64, least_quality: int, reads: Reads) -> bool:
    """Fill zeroed `reads`; False if one is damaged. With a negative `least_quality`, alignments are moot."""
    sound = 0
    tags = np.empty((len(WANTED_TAGS), 3), np.int64)
    two, four = as_int(2), as_int(4)  # as plain literals, each would compile its own `unsigned`
    for index in range(len(reads)):
        read, at, end = reads[index], bounds[index], bounds[index + 1]
        flag, length = unsigned(data, at + 18, two), unsigned(data, at + 20, four)
        read["contig"] = np.int32(unsigned(data, at + 4, four))
        read["start"] = np.int32(unsigned(data, at + 8, four))
        read["reverse"], read["length"] = flag >> 4 & 1, length
        read["cigar_at"], read["operations"] = at + FIXED_BYTES + data[at + 12], unsigned(data, at + 16, two)
        read["name_at"], read["name_end"] = at + FIXED_BYTES, read["cigar_at"] - 1
        read["bases_at"] = read["cigar_at"] + 4 * read["operations"]
        read["state"] = DAMAGED
        if not _find_tags(data, read["bases_at"] + (length + 1) // 2 + length, end, tags):
            continue
        if tags[CG, WIDTH] == 4 and read["operations"] == 2:  # a CIGAR too long for its own field
            read["cigar_at"], read["operations"] = tags[CG, AT], tags[CG, COUNT]
        used, left_clip, right_clip = _measure_cigar(data, read)
        if used < 0 or (length and read["operations"] and not flag & 4 and used != length):
            continue
        sound += 1
        read["group"] = text_hash(data[tags[RG, AT] : tags[RG, AT] + max(tags[RG, COUNT] - 1, 0)])
        read["barcode"] = NO_BARCODE
        if tags[BC, COUNT] == 2:
            first = unsigned(data, tags[BC, AT], tags[BC, WIDTH]) & 0xFFFF
            second = unsigned(data, tags[BC, AT] + tags[BC, WIDTH], tags[BC, WIDTH]) & 0xFFFF
            read["barcode"] = min(first, second) << 16 | max(first, second)
        if flag & 0x100:
            read["state"] = SECONDARY
        elif flag & 0x600:
            read["state"] = FILTERED
        elif least_quality >= 0 and (flag & 4 or read["contig"] < 0 or read["span"] == 0):
            read["state"] = UNALIGNED
        elif data[at + 13] < least_quality:
            read["state"] = AMBIGUOUS
        else:
            read["state"] = _place_tracks(data, read, tags, left_clip, right_clip)
    return sound == len(reads)


@kernel
def new_labels(reads: Reads) -> I64:
    """The reads whose group or barcode is not that of the read before."""
    found, count = np.empty(len(reads), np.int64), 0
    for index in range(len(reads)):
        read, before = reads[index], reads[index - 1]
        found[count] = index
        count += index == 0 or read["group"] != before["group"] or read["barcode"] != before["barcode"]
    return found[:count]


@kernel
def place_reads(reads: Reads, contig_starts: I64, contig_lengths: I64, starts: I64) -> int:
    """Set where each usable read begins in the genome. Gives the first that has no place there."""
    for index in range(len(reads)):
        read, contig = reads[index], reads[index]["contig"]
        if read["state"] == USABLE:
            if contig >= len(contig_starts) or contig_starts[contig] < 0:
                return index
            if not 0 <= read["start"] <= contig_lengths[contig] - read["span"]:
                return index
            starts[index] = contig_starts[contig] + read["start"]
    return NO_READ


@kernel
def total_reads(reads: Reads, agreement: I64) -> tuple[I64, int]:
    """The totals, and a read that is nothing like its reference. `agreement` has matches and mismatches."""
    totals, unlike = np.zeros(FALSE_MATCHES + 1, np.int64), NO_READ
    for index in range(len(reads) - 1, -1, -1):
        read, matches, mismatches = reads[index], agreement[index, 0], agreement[index, 1]
        totals[read["state"]] += 1
        if read["state"] == USABLE:
            totals[SPAN] += read["span"]
            totals[LENGTH] += read["length"]
            totals[EMPTY_TRACKS] += read["empty_tracks"]
            totals[COMPARED] += matches + mismatches
            totals[FALSE_MATCHES] += max(mismatches - read["may_differ"], 0)
            unlike = index if mismatches > max(matches, TELLING_MISMATCHES) else unlike
    return totals, unlike
