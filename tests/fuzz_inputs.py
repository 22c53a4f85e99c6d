"""Small valid inputs, and seeded ways to damage them."""

import random
import struct
import zlib

from count_files import WRITERS, count_text, random_cpgs

REFERENCE = {
    name: "".join(random.Random(name).choices("ACGT", k=size)) for name, size in (("a", 700), ("b", 90))
}

COUNTS = [count_text(variety, random_cpgs(9)) for variety in WRITERS]
CALLS = [
    "refName,tpl,strand,base,score,ipdRatio,coverage\n" + '"a",7,1,A,30,2.5,9\n"b",8,0,C,3,0.912,11\n' * 3,
    "##gff-version 3\n"
    + f"a\tkinModCall\tm6A\t7\t7\t3\t-\t.\tcoverage=9;context={'A' * 41};IPDRatio=2.5\n" * 4,
    count_text("modkit", random_cpgs(6)),
]
SHEETS = ['sample,file,sex,group\ns1,~/s1.cov,M,"a, b"\ns2,s2.cov,female,\n', "sample\tsex\ns1\tF\ns2\tNA\n"]
BINS = ["contig\tlength\tbin\na\t700\t1\nb\t90\tunbinned\n", "a,bin.1\nb,bin.2\n"]
FEATURES = [
    "track db=hg19\nchr1\t5\t90\tH19\t0\t+\nchr2\t7\t7\n",
    "name;chr;start;end\nH19;1;1,000;2e4\n;2;5;9",
    "#!genome-build GRCh38\n"
    + "".join(
        f'1\tx\t{kind}\t5\t90\t.\t+\t.\tgene_id "G"; transcript_id "T";\n'
        for kind in ("gene", "transcript", "exon")
    ),
    "1\tx\tgene\t5\t90\t.\t-\t.\tID=G;Name=A%2C\n1\tx\tmRNA\t5\t90\t.\t-\t.\tID=T;Parent=G\n",
]

ODD_TEXT = [
    *(bytes([byte]) for byte in b'\t\n\r ,;"#.-+e%\0\xff=019'),
    *(b"\r\n", b"\xef\xbb\xbf", b"\xff\xfe", b"\x1f\x8b", b"NA", b"nan", b"inf", b"1e999", b"-0", b"track "),
    *(b"2147483647", b"2147483648", b"9" * 30, b"9" * 5000, b" " * 70, b"x" * 300, "²１\u2028".encode()),
]
ODD_NUMBERS = [
    0,
    1,
    2,
    15,
    16,
    127,
    128,
    255,
    256,
    0x7FFF,
    0xFFFF,
    1 << 26,
    1 << 28,
    2**31 - 1,
    2**31,
    2**32 - 1,
]


def damaged(data, rng, keep_length=False):
    """A few edits: bytes overwritten and, unless `keep_length`, text inserted, moved or cut."""
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 2, 3))):
        at, size = rng.randrange(len(data) + 1), rng.choice((1, 1, 2, 4, 9, 60))
        length = len(data)
        match rng.randrange(3 if keep_length else 9):
            case 0:
                data[at : at + 1] = rng.randbytes(1)
            case 1:
                width = rng.choice((1, 2, 4))
                data[at : at + width] = rng.choice(ODD_NUMBERS).to_bytes(4, "little")[:width]
            case 2:
                data[at : at + 1] = bytes(
                    (byte + rng.choice((-16, -1, 1, 16))) % 256 for byte in data[at : at + 1]
                )
            case 3 | 4:
                data[at:at] = rng.choice(ODD_TEXT)
            case 5:
                data[at : at + size] = rng.choice(ODD_TEXT)
            case 6:
                del data[at : at + size]
            case 7:
                data[at:at] = data[rng.randrange(length + 1) :][:size]
            case 8:
                del data[at:]
        if keep_length:
            del data[length:]
    return bytes(data)


def _array(tag, kind, values):
    code = {"C": "B", "S": "H", "I": "I"}[kind]
    return struct.pack(f"<2sccI{len(values)}{code}", tag, b"B", kind.encode(), len(values), *values)


def bam_record(rng):
    """A read's fields and tags, as parts to damage one by one. Any of the layouts that aligners write."""
    contig = rng.randrange(len(REFERENCE))
    sequence = list(REFERENCE.values())[contig]
    span = rng.randint(40, min(len(sequence), 300))
    start, soft, hard = (
        rng.choice((0, len(sequence) - span, rng.randint(0, len(sequence) - span))),
        3,
        rng.choice((0, 5)),
    )
    bases = "A" * soft + sequence[start : start + 20] + "CC" + sequence[start + 21 : start + span]
    match = rng.choice((0, 7))
    operations = [(hard, 5), (soft, 4), (20, match), (2, 1), (1, 2), (span - 21, match)]
    cigar, tags = (
        [size << 4 | kind for size, kind in operations if size],
        [b"RGZ1\0", b"zmC\7", b"rqf\0\0\0\0"],
    )
    if rng.random() < 0.2:
        tags.append(_array(b"CG", "I", cigar))
        cigar = [len(bases) << 4 | 4, span << 4 | 3]
    for track, passes in rng.choice(([(b"ip", b"np")], [(b"fi", b"fn"), (b"ri", b"rn")])):
        waits = rng.choices(range(200), k=len(bases) + rng.choice((0, hard)))
        tags += [_array(track, rng.choice("CS"), waits), passes + b"C" + bytes([rng.choice((1, 12))])]
    flag = rng.choice((0, 16, 2048))
    fixed = struct.pack("<iiBBHHHiiii", contig, start, 2, 60, 0, len(cigar), flag, len(bases), -1, -1, 0)
    packed = bytes.fromhex(bases.translate(str.maketrans("ACGT", "1248")) + "0" * (len(bases) % 2))
    return [fixed, b"r\0", struct.pack(f"<{len(cigar)}I", *cigar), packed, b"\xff" * len(bases), *tags]


def bam_stream(records):
    text = b"@HD\tVN:1.6\n@RG\tID:1\tSM:s\n"
    contigs = [struct.pack("<I2sI", 2, name.encode(), len(sequence)) for name, sequence in REFERENCE.items()]
    header = [b"BAM\1", struct.pack("<I", len(text)), text, struct.pack("<I", len(contigs)), *contigs]
    return b"".join(header), b"".join(struct.pack("<I", len(body)) + body for body in map(b"".join, records))


def bgzf(data, block_size):
    def block(part):
        body = zlib.compress(part, 1, wbits=-15)
        start = struct.pack("<4sIBBH2sHH", b"\x1f\x8b\x08\x04", 0, 0, 255, 6, b"BC", 2, len(body) + 25)
        return start + body + struct.pack("<II", zlib.crc32(part), len(part))

    return b"".join(block(data[at : at + block_size]) for at in range(0, len(data), block_size)) + block(b"")


def damaged_bam(rng):
    """Most damage is inside valid BGZF, since a checksum would stop it from reaching the records."""
    records = [bam_record(rng) for _ in range(3)]
    where = rng.choices(("field", "sizes", "header", "container"), (14, 3, 1, 2))[0]
    if where == "field":
        record = rng.choice(records)
        part = rng.choice((0, 0, 2, 2, rng.randrange(len(record)), rng.randrange(5, len(record))))
        # The first bytes of a tag are its type and count.
        record[part] = damaged(record[part][:32], rng, keep_length=rng.random() < 0.9) + record[part][32:]
    header, body = bam_stream(records)
    header, body = (
        damaged(header, rng) if where == "header" else header,
        damaged(body, rng) if where == "sizes" else body,
    )
    packed = bgzf(header + body, rng.choice((300, 65_000)))
    return damaged(packed, rng) if where == "container" else packed
