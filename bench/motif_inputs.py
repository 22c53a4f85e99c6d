"""The reads and site calls that scan and bin are timed on."""

import gzip
import shutil
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pysam

from fastmotif.engine.formats.fasta import DECODE, read_genome
from fastmotif.engine.formats.results import open_result
from fastmotif.engine.simulate.reads import Organism, random_organisms, simulate_reads
from inputs import cached

MOTIFS = ["GATC:2", "RAATTY:3", "CAYNNNNNRTG:2", "TGANNNNNNNNTGCT:3", "AGCANNNNNNNNTCA:4", "CCSGG:1"]
ISOLATE = Organism(MOTIFS, coverage=100, length=4_000_000)
SMALLER = replace(ISOLATE, length=2_000_000, coverage=50)
CROWDED = sorted({motif for organism in random_organisms(6, seed=3) for motif in organism.motifs})

# The organisms, and the simulator's options.
READS = {
    "tiny": (Organism(["GATC:2"], length=20_000), {"control": 1}),
    "1x": (replace(ISOLATE, coverage=1), {}),
    "10x": (replace(ISOLATE, coverage=10), {}),
    "100x": (ISOLATE, {}),
    "HiFi 60x": (replace(ISOLATE, coverage=60), {"hifi": True, "read_length": 15_000}),
    "50x and control": (replace(ISOLATE, coverage=50), {"control": 1}),
    "crowded AT-rich": (replace(SMALLER, motifs=CROWDED, gc=0.3, coverage=100), {}),
    "large GC-rich": (replace(ISOLATE, length=10_000_000, gc=0.72, coverage=30), {}),
    "short reads": (SMALLER, {"read_length": 300}),
    "very long reads": (SMALLER, {"read_length": 50_000}),
    "deep plasmid": (replace(ISOLATE, length=10_000, coverage=20_000), {"read_length": 3000}),
    "50x": (SMALLER, {}),
    "unaligned": (replace(SMALLER, coverage=3), {"aligned": False}),
    "unaligned HiFi": (replace(SMALLER, coverage=10), {"aligned": False, "hifi": True}),
    "tiny mixture": (random_organisms(3, length=200_000, seed=1), {"contig_length": 10_000}),
    "7 organisms": (
        [replace(organism, coverage=20) for organism in random_organisms(7, length=3_000_000, seed=1)],
        {"contig_length": 30_000},
    ),
    "30 shallow organisms": (
        random_organisms(30, coverage=3, length=2_000_000, seed=2),
        {"contig_length": 10_000},
    ),
}


def reads(name):
    """A folder with reads.bam, reference.fa and the truth."""
    organisms, options = READS[name]
    return (
        cached(f"reads {name}", lambda folder: simulate_reads(organisms, out=folder / "out", **options))
        / "out"
    )


def true_motifs(folder):
    return {(row["motif"], row["position"]) for row in open_result(folder).table("true_motifs").to_pylist()}


def converted(suffix):
    """The reads "50x" as "cram", "sam" or "unsorted.bam"."""
    source = reads("50x")

    def make(folder):
        target, bam = str(folder / f"reads.{suffix}"), str(source / "reads.bam")
        if suffix == "unsorted.bam":
            pysam.collate("-o", target, bam, str(folder / "scratch"), catch_stdout=False)
        else:
            reference = shutil.copy(source / "reference.fa", folder)
            pysam.view("-h", "-T", reference, "-o", target, bam, catch_stdout=False)

    return cached(f"reads 50x as {suffix}", make) / f"reads.{suffix}"


def _sites(folder):
    """Every base of both strands, with whether it is methylated, a coverage and a noisy IPD ratio."""
    genome, random = read_genome(folder / "reference.fa"), np.random.default_rng(1)
    codes = genome.bases(0)
    true = open_result(folder).table("true_sites").filter(pc.field("methylated"))
    marked = np.zeros(2 * len(codes), bool)
    marked[2 * (true["pos"].to_numpy() - 1) + pc.equal(true["strand"], "-").to_numpy()] = True
    minus, pos = np.tile([0, 1], len(codes)), np.repeat(np.arange(1, len(codes) + 1), 2)
    bases = np.frombuffer(
        (np.repeat(codes, 2) ^ 3 * minus.astype(np.uint8)).tobytes().translate(DECODE), "S1"
    )
    ratio = np.round(random.lognormal(1.5 * marked, 0.25), 3)
    coverage = 1 + random.poisson(25, len(pos))
    modified = random.binomial(coverage, np.where(marked, 0.92, 0.02))
    columns = {"pos": pos, "minus": minus, "base": bases.astype(str), "ratio": ratio}
    return genome.names[0], pa.table(columns | {"coverage": coverage, "modified": modified})


def _csv_columns(contig, sites):
    first = {
        "refName": contig,
        "tpl": sites["pos"],
        "strand": sites["minus"],
        "base": sites["base"],
        "score": 4,
    }
    rest = {"tMean": sites["ratio"], "tErr": 0.176, "modelPrediction": 1.001, "ipdRatio": sites["ratio"]}
    return first | rest | {"coverage": sites["coverage"]}


def _gff_columns(contig, sites):
    numbers = [pc.cast(sites[name], pa.string()) for name in ("coverage", "ratio")]
    parts = (
        "coverage=",
        numbers[0],
        f";context={'N' * 20}",
        sites["base"],
        f"{'N' * 20};IPDRatio=",
        numbers[1],
    )
    attributes, strand = pc.binary_join_element_wise(*parts, ""), pa.array("+-").take(sites["minus"])
    return [contig, "kinModCall", "modified_base", sites["pos"], sites["pos"], 30, strand, ".", attributes]


def _bedmethyl_columns(contig, sites):
    start, end, strand = pc.subtract(sites["pos"], 1), sites["pos"], pa.array("+-").take(sites["minus"])
    coverage, modified = sites["coverage"].to_numpy(), sites["modified"].to_numpy()
    code = pc.if_else(pc.equal(sites["base"], "A"), "a", "21839")
    counts = coverage, np.round(100 * modified / coverage, 2), modified, coverage - modified, 0, 0, 0, 0, 0
    return [contig, start, end, code, coverage, strand, start, end, "255", *counts]


SITE_CALLS = {
    "ipdSummary CSV": (_csv_columns, pc.scalar(True)),
    "ipdSummary GFF": (_gff_columns, pc.field("ratio") > 1.6),
    "bedMethyl": (_bedmethyl_columns, pc.field("base").isin(["A", "C"])),
}


def site_calls(kind):
    """Gzipped calls for the genome of the reads "50x"."""

    def make(folder):
        contig, sites = _sites(reads("50x"))
        layout, wanted = SITE_CALLS[kind]
        sites = sites.filter(wanted)
        columns = layout(contig, sites)
        titled = isinstance(columns, dict)
        arrays = [
            pa.repeat(column, len(sites)) if np.isscalar(column) else column
            for column in (columns.values() if titled else columns)
        ]
        with gzip.open(folder / "calls.gz", "wb", compresslevel=6) as file:
            file.write(f"{','.join(columns)}\n".encode() if titled else b"")
            options = pyarrow.csv.WriteOptions(
                include_header=False, delimiter="," if titled else "\t", quoting_style="none"
            )
            pyarrow.csv.write_csv(pa.table(arrays, list(map(str, range(len(arrays))))), file, options)

    return cached(f"calls {kind}", make) / "calls.gz"
