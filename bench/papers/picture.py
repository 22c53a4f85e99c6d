"""The README's picture, from simulated data: `python bench/papers/picture.py docs/picture.svg`."""

import sys
import tempfile
from pathlib import Path

import fastmotif
from fastmotif import Organism
from fastmotif.engine.report.plotting import figure_of
from fastmotif.engine.report.vega import save

MOTIF = "GAGNNNNNNTAC:2"
MEMBERS = [
    Organism(["GATC:2", "CCWGG:1"], coverage=3, length=1_000_000),
    Organism(["GANTC:2", "CATG:2"], coverage=2, length=1_000_000),
    Organism(["RAATTY:3", "GTAC:3"], coverage=1.5, length=1_000_000),
    Organism(coverage=2, length=1_000_000),
]


def titled(figure, text, subtitle, **size):
    return figure | size | {"title": {"text": text, "subtitle": subtitle, "frame": "bounds"}}


def picture(folder):
    alone = Organism([MOTIF, "GTANNNNNNCTC:3"], coverage=1, length=4_000_000)
    reads = fastmotif.simulate_reads(alone, out=folder / "reads").folder
    scan = fastmotif.scan(reads / "reads.bam", reference=reads / "reference.fa", out=folder / "scan")
    mixture = fastmotif.simulate_reads(MEMBERS, contig_length=25_000, out=folder / "mixture").folder
    bins = fastmotif.bin_contigs(
        mixture / "reads.bam", reference=mixture / "reference.fa", out=folder / "bins"
    )
    counts = fastmotif.simulate_cohort(out=folder / "counts").folder
    cohort = fastmotif.find_outliers(counts / "samples", out=folder / "cohort")
    best = cohort.table("regions").to_pylist()[0]
    flank = best["end"] - best["start"]
    region = figure_of(
        cohort, f"{best['chrom']}:{best['start'] - flank}-{best['end'] + flank}", best["sample"]
    )
    apart = {"scale": dict.fromkeys(("color", "fill", "shape", "size"), "independent")}
    below = [
        titled(
            figure_of(bins, "contigs"), "fastmotif bin", "Four organisms at 1.5x to 3x", width=330, height=200
        ),
        titled(region, "fastmotif cohort", "One sample against 19 others", width=560, height=200),
    ]
    above = titled(
        figure_of(scan, MOTIF), "fastmotif scan", "A gapped motif from 1x of subreads, with no control"
    )
    return {"vconcat": [above, {"hconcat": below, "resolve": apart}], "resolve": apart}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        save(picture(Path(scratch)), Path(sys.argv[1]))
