"""Write the same CpG counts in every format, from each tool's description of its own."""

import random
from typing import NamedTuple


class Cpg(NamedTuple):
    chrom: str
    pos: int  # of the C on the plus strand, from 1
    plus: tuple[int, int]  # methylated reads, all reads
    minus: tuple[int, int]

    @property
    def both(self):
        return self.plus[0] + self.minus[0], self.plus[1] + self.minus[1]


def random_cpgs(count, seed=1, chroms=("chr1", "chr2", "chrX")):
    """Positions have up to nine digits, and some strands no reads."""
    rng, cpgs = random.Random(seed), []
    for number, chrom in enumerate(chroms):
        pos = (5, 99_999_000, 599_000)[number % 3]
        for _ in range(count // len(chroms)):
            pos += rng.choice((3, 10, 40, 200))
            level = rng.betavariate(0.5, 0.5)
            depths = rng.randint(1, 30), rng.choice((0, 3, 9, 17, 120))
            strands = [(round(level * depth), depth) for depth in rng.sample(depths, 2)]
            cpgs.append(Cpg(chrom, pos, *strands))
    return cpgs


def merged(cpgs):
    """chrom, position, strand, methylated, unmethylated, depth, percent"""
    return ((c.chrom, c.pos, ".", *_counts(*c.both)) for c in cpgs)


def stranded(cpgs, empty=False):
    for cpg in cpgs:
        for pos, strand, counts in ((cpg.pos, "+", cpg.plus), (cpg.pos + 1, "-", cpg.minus)):
            if counts[1] or empty:
                yield cpg.chrom, pos, strand, *_counts(*counts)


def _counts(methylated, depth):
    return methylated, depth - methylated, depth, 100 * methylated / max(depth, 1)


def _bed9(chrom, pos, strand, name, score):
    return chrom, pos - 1, pos, name, score, strand, pos - 1, pos, "255,0,0"


def _modkit(rows, spaces=False):
    for c, p, s, m, u, n, _ in rows:
        for code, modified in (("h", m // 4), ("m", m - m // 4)):
            rest = (f"{100 * modified / n:.2f}", modified, u, m - modified, 0, 1, 0, 2)
            yield *_bed9(c, p, s, code, n), *([" ".join(map(str, (n, *rest)))] if spaces else (n, *rest))


def _with_other_contexts(cpgs, cpg_row, other_row):
    for row in stranded(cpgs, empty=True):
        yield cpg_row(*row)
        if row[2] == "-":
            yield other_row(row[0], row[1] + 1)


def _pb_cpg_tools(cpgs, mode):
    yield ("##pb-cpg-tools-version=3.0.0",)
    for c, p, _, m, _, n, percent in merged(cpgs):
        for kind, share in (("Total", 1), ("hap1", 2)):
            yield c, p - 1, p, f"{percent:.1f}", kind, n // share, m // share, n // share - m // share, *mode


def _after(header, rows):
    yield header
    yield from rows


TRACK = ('track type="bedGraph" description="s1 CpG methylation levels"',)

# By a name of the form "format" or "format variety": the rows of a file.
WRITERS = {
    "bismark": lambda cpgs: ((c, p, p, f"{x:.15g}", m, u) for c, p, _, m, u, _, x in stranded(cpgs)),
    "bismark-merged": lambda cpgs: ((c, p, p + 1, f"{x:f}", m, u) for c, p, _, m, u, _, x in merged(cpgs)),
    "bismark-report": lambda cpgs: _with_other_contexts(
        cpgs,
        lambda c, p, s, m, u, *_: (c, p, s, m, u, "CG", "CGA"),
        lambda c, p: (c, p, "+", 1, 9, "CHH", "CAT"),
    ),
    "methyldackel": lambda cpgs: _after(
        TRACK, ((c, p - 1, p, int(x), m, u) for c, p, _, m, u, _, x in stranded(cpgs))
    ),
    "methyldackel untracked": lambda cpgs: (
        (c, p - 1, p, int(x), m, u) for c, p, _, m, u, _, x in stranded(cpgs)
    ),
    "methyldackel-merged": lambda cpgs: _after(
        TRACK, ((c, p - 1, p + 1, int(x), m, u) for c, p, _, m, u, _, x in merged(cpgs))
    ),
    "modkit": lambda cpgs: _modkit(stranded(cpgs)),
    "modkit combined": lambda cpgs: _modkit(merged(cpgs)),
    "modkit spaces": lambda cpgs: _modkit(stranded(cpgs), spaces=True),
    "modbam2bed": lambda cpgs: (
        (*_bed9(c, p, s, "5mC", 1000 * n // (n + 2)), n + 2, f"{x:.2f}", u, m, 2)
        for c, p, s, m, u, n, x in stranded(cpgs)
    ),
    "modbam2bed short": lambda cpgs: (
        (*_bed9(c, p, s, "5mC", 1000 * n // (n + 2)), n + 2, f"{x:.2f}")
        for c, p, s, _, _, n, x in merged(cpgs)
    ),
    "encode": lambda cpgs: (
        (*_bed9(c, p, s, ".", n), n, f"{x:.1f}") for c, p, s, _, _, n, x in stranded(cpgs)
    ),
    "encode gemBS": lambda cpgs: (
        (*_bed9(c, p, s, '"s 1"', n), n, f"{x:.1f}", "CG", "CG", 9) for c, p, s, _, _, n, x in stranded(cpgs)
    ),
    "pb-cpg-tools": lambda cpgs: _pb_cpg_tools(cpgs, ["50.0"]),
    "pb-cpg-tools count": lambda cpgs: _pb_cpg_tools(cpgs, ["0.912", "0.071"]),
    "methylkit": lambda cpgs: _after(
        ("chrBase", "chr", "base", "strand", "coverage", "freqC", "freqT"),
        (
            (f"{c}.{p}", c, p, "FR"[s == "-"], n, f"{x:.2f}", f"{100 - x:.2f}")
            for c, p, s, _, _, n, x in stranded(cpgs)
        ),
    ),
    "dss": lambda cpgs: _after(
        ("chr", "pos", "N", "X"), ((c, p, n, m) for c, p, _, m, _, n, _ in merged(cpgs))
    ),
    "allc": lambda cpgs: _with_other_contexts(
        cpgs, lambda c, p, s, m, _, n, __: (c, p, s, "CGT", m, n, 1), lambda c, p: (c, p, "+", "CAG", 1, 9, 1)
    ),
}


def count_text(variety, cpgs):
    return "".join("\t".join(map(str, row)) + "\n" for row in WRITERS[variety](cpgs))
