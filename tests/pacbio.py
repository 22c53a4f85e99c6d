"""Small BAM files made by hand with pysam, and slow, obvious ways to read them."""

import array
import re
from collections import defaultdict

import numpy as np
import pysam

from commands import read_rows

FRAMES = np.concatenate(
    [start + step * np.arange(64) for start, step in ((0, 1), (64, 2), (192, 4), (448, 8))]
)
BASES_OF = {"A": "A", "C": "C", "G": "G", "T": "T", "R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT"}
BASES_OF |= {"M": "AC", "B": "CGT", "D": "AGT", "H": "ACT", "V": "ACG", "N": "ACGTN"}


def reverse_complement(bases):
    return bases.translate(str.maketrans("ACGT", "TGCA"))[::-1]


def random_bases(rng, length):
    return "".join(rng.choice(list("ACGT"), length))


def write_fasta(path, contigs):
    path.write_text("".join(f">{name}\n{bases}\n" for name, bases in contigs.items()))
    return path


def motif_sites(bases, pattern, position):
    """Positions from 0 and strands, by a regular expression."""
    finder = re.compile("(?=" + "".join(f"[{BASES_OF[letter]}]" for letter in pattern) + ")")
    plus = {(found.start() + position - 1, "+") for found in finder.finditer(bases)}
    return plus | {
        (len(bases) - found.start() - position, "-") for found in finder.finditer(reverse_complement(bases))
    }


def header_of(contigs, **more):
    return pysam.AlignmentHeader.from_dict(
        {"SQ": [{"SN": name, "LN": len(bases)} for name, bases in contigs.items()], **more}
    )


def write_bam(path, header, reads):
    with pysam.AlignmentFile(path, "wb", header=header) as bam:
        for read in reads:
            bam.write(read)
    return path


def load_bam(path):
    with pysam.AlignmentFile(path, check_sq=False) as bam:
        return bam.header, list(bam)


def random_read(rng, header, bases, kind=None):
    """A read of the first contig with errors and clips, and kinetics of any kind that PacBio writes."""
    read = pysam.AlignedSegment(header)
    start = at = int(rng.integers(len(bases) - 400))
    sequence, cigar, exact = "", [], rng.random() < 0.5
    for _ in range(rng.integers(1, 6)):
        run = int(rng.integers(1, 45))
        sequence, at = sequence + bases[at : at + run].replace("N", "A"), at + run
        cigar.append((7 if exact else 0, run))
        error, size = rng.choice(["insertion", "deletion", "mismatch"]), int(rng.choice([1, 1, 2, 34]))
        if error == "insertion":
            sequence += random_bases(rng, size)
            cigar.append((1, size))
        elif error == "deletion":
            at += size
            cigar.append((2, size))
        else:
            sequence, at = sequence + ("C" if bases[at] == "A" else "A"), at + 1
            cigar.append((8 if exact else 0, 1))
    sequence += bases[at].replace("N", "A")
    cigar.append((7 if exact else 0, 1))
    clip, left, right = rng.choice([4, 5]), *rng.integers(1, 9, 2).tolist()
    if clip == 4:
        sequence = random_bases(rng, left) + sequence + random_bases(rng, right)
    read.query_name, read.query_sequence = f"m/{rng.integers(1 << 30)}", sequence
    read.reference_id, read.reference_start, read.mapping_quality = 0, start, 60
    read.cigartuples, read.flag = [(clip, left), *cigar, (clip, right)], int(rng.choice([0, 16, 2048, 2064]))
    length = len(sequence) + (left + right) * (clip == 5 and rng.random() < 0.5)
    kind = kind or rng.choice(["subread", "by strand", "hifi"])
    for waits, passes in {"fi": "fn", "ri": "rn"}.items() if kind == "hifi" else [("ip", "np")]:
        codes = np.minimum(rng.exponential(25, length), 255).astype(int)
        if kind != "subread":
            codes[:2] = codes[-3:] = 0
        read.set_tag(
            waits, array.array("B", codes) if rng.random() < 0.5 else array.array("H", FRAMES[codes])
        )
        read.set_tag(passes, 1 if kind == "subread" else int(rng.integers(2, 30)))
    return read


def tracks(read):
    """For each array of waits: the strand that it timed, its passes, and the frames at each base of SEQ."""
    (first, left), (last, right) = read.cigartuples[0], read.cigartuples[-1]
    left, right = left * (first == 5), right * (last == 5)
    for waits, passes in (("ip", "np"), ("fi", "fn"), ("ri", "rn")):
        if not read.has_tag(waits) or not len(stored := read.get_tag(waits)):
            continue
        frames = (FRAMES[np.array(stored)] if stored.typecode == "B" else np.array(stored)).astype(float)
        strand = "-" if (waits == "ri") == read.is_reverse else "+"
        frames = frames if strand == "-" else frames[::-1]
        if len(frames) > read.query_length:
            frames = frames[left : len(frames) - right]
        if read.get_tag(passes) > 1:
            seen = frames > 0
            frames[(np.cumsum(seen) == 0) | (np.cumsum(seen[::-1])[::-1] == 0)] = np.nan
        if not np.isnan(frames).all():
            yield strand, read.get_tag(passes), frames


def columns(read, bases):
    """For each column of the alignment: the index into SEQ, the position, and whether they match."""
    pairs = read.get_aligned_pairs()
    pairs = [
        pair
        for pair in pairs
        if pair[0] is None or read.query_alignment_start <= pair[0] < read.query_alignment_end
    ]
    return [(i, at, None not in (i, at) and read.query_sequence[i] == bases[at]) for i, at in pairs]


def slow_medians(reads, bases):
    """Steps 1 and 2 of the two-phase method, by (position, strand)."""
    values = defaultdict(list)
    for read in reads:
        for strand, _, frames in tracks(read):
            ordered = columns(read, bases)[:: 1 if strand == "-" else -1]
            dropped = {
                n + step for n, (_, _, same) in enumerate(ordered) if not same for step in range(-7, 3)
            }
            kept = {
                at: frames[i] for n, (i, at, _) in enumerate(ordered) if n not in dropped and frames[i] >= 0
            }
            if kept and (median := np.median(list(kept.values()))):
                for at, wait in kept.items():
                    values[at, strand].append(wait / median)
    return {site: np.log(np.median(own) or 0.01) for site, own in values.items()}


def found_motifs(folder, name="motifs.tsv"):
    return {f"{row['motif']}:{row['position']}": row for row in read_rows(folder / name)}
