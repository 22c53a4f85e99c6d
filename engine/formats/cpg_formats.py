"""The formats of per-CpG counts, as data."""

from dataclasses import dataclass
from typing import Literal

Strands = Literal["merged", "labelled", "unlabelled"]


@dataclass(frozen=True)
class Format:
    """One way to write counts. A name may stand for several layouts.

    In `columns`, `_` is any field and `#` any number; neither is read. The others are:

    chrom, start, end, strand      where the row is
    methylated, unmethylated       counts of reads
    depth, percent                 all reads, and how many in a hundred are methylated
    usable                         how many reads in a thousand of `depth` gave a call
    label                          what the row is about: see `labels` and `keep`
    """

    name: str
    columns: str
    base: int  # the coordinate of a chromosome's first base
    strands: Strands
    extra: tuple[int, ...] = (0,)  # how many more columns may follow
    width: int | None = None  # end - start, where it tells formats apart
    labels: str = ".*"  # what the label of any row looks like
    keep: str = ".*"  # the labels of the rows that count CpG methylation once
    header: str = ""  # the tool's own names for `columns`; with them, columns may come in any order


SIX = "chrom start end _ methylated unmethylated"
BED9 = "chrom start _ _ _ strand # # _"
MODKIT = "chrom start _ label _ strand # # _ depth _ methylated unmethylated # # # # #"
# A code such as m, h, a, C or 21839, and after it the motif and offset, if the pileup had several.
MODKIT_LABEL = r"([A-Za-z]|\d+)(,[A-Z]+,\d+)?"

LAYOUTS = (
    Format("bismark", SIX, 1, "unlabelled", width=0),
    Format("bismark-merged", SIX, 1, "merged", width=1),
    Format("methyldackel", SIX, 0, "unlabelled", width=1),
    Format("methyldackel-merged", SIX, 0, "merged", width=2),
    Format("bismark-report", "chrom start strand methylated unmethylated label _", 1, "labelled",
           labels="C[A-Z]{1,2}", keep="CG"),
    # The h and m rows of a site repeat one depth and one count of unmodified reads. All other
    # reads count as methylated, as they would after bisulfite, so the m row says everything.
    Format("modkit", MODKIT, 0, "labelled", labels=MODKIT_LABEL, keep="[mC](,CG,0)?"),
    Format("modbam2bed", "chrom start _ label _ strand # # _ # _ unmethylated methylated #", 0, "labelled",
           extra=(0, 1, 2), keep="(?!6mA|5hmC).*"),
    Format("modbam2bed", "chrom start _ label usable strand # # _ depth percent", 0, "labelled",
           labels="5mC"),
    Format("encode", f"{BED9} depth percent", 0, "labelled"),
    Format("encode", f"{BED9} depth percent label _ _", 0, "labelled", labels="[A-Z]{2,3}", keep="CG"),
    Format("pb-cpg-tools", "chrom start # _ label depth methylated #", 0, "merged",
           extra=(0, 1, 2), labels=r"Total|hap\d+", keep="Total"),
    Format("methylkit", "_ chrom start strand depth percent _", 1, "labelled",
           header="_ chr base strand coverage freqc _"),
    Format("dss", "chrom start depth methylated", 1, "unlabelled", header="chr pos n x"),
    Format("allc", "chrom start strand label methylated depth _", 1, "labelled",
           labels="C[A-Z]{1,2}", keep="CG.?"),
)  # fmt: skip

FORMATS = tuple(dict.fromkeys(layout.name for layout in LAYOUTS))
