"""The experiments of Beckmann et al. 2014, on simulated reads."""

import itertools
from collections import Counter, defaultdict
from dataclasses import replace

import pyarrow.compute as pc

import fastmotif
from fastmotif import Organism
from fastmotif.engine.motifs.pattern import IUPAC

# Random genomes with the size, GC share and best-known motifs of three of the paper's organisms. The fourth
# has made-up degenerate motifs, as the paper's C. jejuni has real ones.
ECOLI = Organism(["GATC:2", "AACNNNNNNGTGC:2", "GCACNNNNNNGTT:3"], length=4_600_000, gc=0.51, name="E. coli")
GEOBACTER = Organism(["GGATC:3", "GATCC:2", "TCCAGG:4"], length=4_000_000, gc=0.6, name="G. metallireducens")
CHROMOHALOBACTER = Organism(["RGATCY:3"], length=3_700_000, gc=0.64, name="C. salexigens")
DEGENERATE = Organism(
    ["CRTAYG:4", "GGRAYC:4", "CAYNNNNNRTTC:2", "GAAYNNNNNRTG:3"], length=1_600_000, gc=0.31, name="degenerate"
)

COVERAGES = (0.01, 0.03, 0.1, 0.3, 1, 3)
UNMETHYLATED = (0, 0.5, 0.75, 0.9, 0.99)
MIXTURE_COVERAGE, MEMBER_COVERAGES, CONTIG_LENGTH = 20, (1, 4, 10, 18), 50_000
METHODS = {
    "two-phase": {"method": "two-phase", "control": True},
    "default, with a control": {"method": "pooled", "control": True},
    "default, no control": {"method": "pooled", "control": False},
}


def by_coverage(folder, seed):
    for organism, coverage in itertools.product((ECOLI, GEOBACTER, CHROMOHALOBACTER, DEGENERATE), COVERAGES):
        sample = fastmotif.simulate_reads(
            replace(organism, coverage=coverage), out=folder / "sample", control=1, seed=seed
        )
        for row in scan_each_way(organism, sample, sample.folder / "control.bam", folder):
            yield {"organism": organism.name, "coverage": coverage, **row}


def by_dilution(folder, seed):
    for organism, coverage in itertools.product((ECOLI, GEOBACTER), (1, 10)):
        member = replace(organism, coverage=coverage)
        pure = fastmotif.simulate_reads(member, out=folder / "pure", control=1, seed=seed)
        for share in UNMETHYLATED:
            sample = (
                fastmotif.simulate_reads(member, out=folder / "sample", unmethylated=share, seed=seed)
                if share
                else pure
            )
            for row in scan_each_way(organism, sample, pure.folder / "control.bam", folder):
                yield {"organism": organism.name, "coverage": coverage, "unmethylated": share, **row}


def scan_each_way(organism, sample, control, folder):
    for name, way in METHODS.items():
        result = fastmotif.scan(
            sample.folder / "reads.bam",
            reference=sample.folder / "reference.fa",
            control=control if way["control"] else None,
            method=way["method"],
            out=folder / "scan",
        )
        called, kmers = names(result.table("motifs").to_pylist()), result.table("kmers")
        for motif in organism.motifs:
            yield {
                "method": name,
                "motif": motif,
                "recovered": recovered(motif, called),
                "rank": rank(motif, kmers),
                "spare_calls": len(spare(called, organism.motifs)),
            }


def mixtures(folder, seed):
    """C. salexigens at each coverage, and the other two sharing the rest."""
    for coverage in MEMBER_COVERAGES:
        members = [
            replace(organism, coverage=(MIXTURE_COVERAGE - coverage) / 2) for organism in (ECOLI, GEOBACTER)
        ]
        members.append(replace(CHROMOHALOBACTER, coverage=coverage))
        sample = fastmotif.simulate_reads(
            members, out=folder / "sample", control=1, contig_length=CONTIG_LENGTH, seed=seed
        )
        reads, truth = sample.folder / "reads.bam", sample.table("true_contigs").to_pylist()
        published = {"method": "two-phase", "control": sample.folder / "control.bam"}
        for name, options, told in (
            ("two-phase", published, {"clusters": 3}),
            ("default, no control", {}, {}),
        ):
            options = {"reference": sample.folder / "reference.fa", **options}
            before = fastmotif.scan(reads, out=folder / "scan", **options).table("motifs").to_pylist()
            binned = fastmotif.bin_contigs(reads, out=folder / "bins", **options, **told)
            homes = main_bins(truth, binned.table("bins").to_pylist())
            for member in members:
                home, bases = homes.get(member.name, (None, 0))
                after = names(row for row in binned.table("motifs").to_pylist() if row["bin"] == home)
                for motif in member.motifs:
                    yield {
                        "coverage": coverage,
                        "method": name,
                        "organism": member.name,
                        "motif": motif,
                        "before": recovered(motif, names(before)),
                        "after": recovered(motif, after),
                        "spare_calls": len(spare(after, member.motifs)),
                        "placed": bases / member.length,
                    }


def main_bins(truth, bins):
    """Each organism's best bin, and its bases there. A bin counts only for its largest member."""
    bin_of = {row["contig"]: row["bin"] for row in bins}
    bases = defaultdict(Counter)
    for row in truth:
        if bin_of[row["contig"]] is not None:
            bases[bin_of[row["contig"]]][row["organism"]] += row["length"]
    owners = sorted((*reversed(members.most_common(1)[0]), name) for name, members in bases.items())
    return {organism: (name, length) for length, organism, name in owners}


def names(rows):
    return {f"{row['motif']}:{row['position']}" for row in rows}


def spellings(motif):
    """The plain motifs that a degenerate one stands for."""
    pattern, position = motif.split(":")
    choices = [
        [base for bit, base in enumerate("ACGT") if IUPAC.index(letter) >> bit & 1] for letter in pattern
    ]
    return {f"{''.join(letters)}:{position}" for letters in itertools.product(*choices)}


def recovered(motif, called):
    """1 for the motif itself; else the share of its plain spellings that were called."""
    return 1.0 if motif in called else len(spellings(motif) & called) / len(spellings(motif))


def spare(called, motifs):
    return called.difference(motifs, *map(spellings, motifs))


def rank(motif, kmers):
    """A plain motif's place by LLR among the k-mers of its length, each with its position."""
    pattern, position = motif.split(":")
    own = kmers.filter(
        (pc.field("kmer") == pattern) & (pc.field("position") == int(position)) & pc.field("llr").is_valid()
    )
    if not len(own):
        return None
    alike = pc.utf8_length(pc.field("kmer").cast("string")) == len(pattern)
    return len(kmers.filter(alike & (pc.field("llr") >= own["llr"][0])))
