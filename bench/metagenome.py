"""Bin a large simulated metagenome once, and print its accuracy, time and memory.

python bench/metagenome.py [--organisms 250] [--length 4000000] [--coverage 0.7]
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import fastmotif
from fastmotif.engine.simulate.reads import random_organisms
from inputs import cached
from measure import fastmotif as command

CONTIG_LENGTH = 10_000


def motif_sets(table, owner):
    motifs = defaultdict(set)
    for row in table.to_pylist():
        motifs[row[owner]].add((row["motif"], row["position"]))
    return motifs


def accuracy(truth, result):
    contigs = {row["contig"]: row for row in truth.table("true_contigs").to_pylist()}
    rows = [
        contigs[row["contig"]] | {"bin": row["bin"], "host": row["host"], "read": row["coverage"] > 0}
        for row in result.table("bins").to_pylist()
    ]
    overlaps = Counter()
    for row in rows:
        overlaps[row["organism"], row["bin"]] += row["length"]
    bin_of = {}
    for (organism, name), _ in overlaps.most_common():
        if name and organism not in bin_of and name not in bin_of.values():
            bin_of[organism] = name

    def share(chosen, column, right):
        hits = (
            row for row in chosen if row[column] and (row[column] == bin_of.get(row["organism"])) == right
        )
        return f"{sum(row['length'] for row in hits) / sum(row['length'] for row in chosen):.1%}"

    true, found = (
        motif_sets(truth.table("true_motifs"), "organism"),
        motif_sets(result.table("motifs"), "bin"),
    )
    exact = sum(len(motifs & found[bin_of.get(organism)]) for organism, motifs in true.items())
    read = [row for row in rows if row["read"]]
    plasmids = [row for row in read if row["plasmid"]]
    return {
        "contigs": len(rows),
        "bases": sum(row["length"] for row in rows),
        "bases in contigs with a read": sum(row["length"] for row in read),
        "bins": len(result.table("bin_summary")),
        "organisms with a bin": f"{len(bin_of)} of {len({row['organism'] for row in rows})}",
        "those bases in the right bin, and in a wrong one": (
            share(read, "bin", True),
            share(read, "bin", False),
        ),
        "plasmids' with the right host, and a wrong one": (
            share(plasmids, "host", True),
            share(plasmids, "host", False),
        ),
        "exact motifs": f"{exact} of {sum(map(len, true.values()))}",
        "other calls": len(result.table("motifs")) - exact,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--organisms", type=int, default=250)
    parser.add_argument("--length", type=int, default=4_000_000)
    parser.add_argument("--coverage", type=float, default=0.7, help="the median")
    arguments = parser.parse_args()
    members = random_organisms(
        arguments.organisms, coverage=arguments.coverage, length=arguments.length, plasmids=1, seed=1
    )
    folder = (
        cached(
            "metagenome-{organisms}-{length}-{coverage}".format(**vars(arguments)),
            lambda folder: fastmotif.simulate_reads(
                members, out=folder / "sim", hifi=True, contig_length=CONTIG_LENGTH
            ),
        )
        / "sim"
    )
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "out"
        print(command("bin", folder / "reads.bam", "--reference", folder / "reference.fa", out=out)())
        for name, value in accuracy(fastmotif.open_result(folder), fastmotif.open_result(out)).items():
            print(f"{name}: {value}")


if __name__ == "__main__":
    main()
