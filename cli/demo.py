from typing import TYPE_CHECKING, Any

from fastmotif.cli.options import OutFolder, Quiet, Threads
from fastmotif.cli.terminal import print_table, printable, working
from fastmotif.engine.cohort.settings import SIGNIFICANT

if TYPE_CHECKING:
    import pyarrow as pa

MOTIFS = ["GATC:2", "CCWGG:1", "GAGNNNNNNTAC:2", "GTANNNNNNCTC:3"]
GENOME_LENGTH, COVERAGE = 1_000_000, 1.0
SAMPLES, CPGS, EVENTS = 12, 20_000, 6


def demo(out: OutFolder, threads: Threads = None, quiet: Quiet = False) -> None:
    """Simulate a bacterium and a cohort, then find what was planted in each.

    Example: fastmotif demo --out demo
    """
    import fastmotif

    with working(quiet) as progress:
        organism = fastmotif.Organism(MOTIFS, COVERAGE, GENOME_LENGTH)
        reads = fastmotif.simulate_reads(
            organism, out=out / "reads", control=1, threads=threads, progress=progress
        )
        scan = fastmotif.scan(
            [reads.folder / "reads.bam"],
            reference=reads.folder / "reference.fa",
            out=out / "scan",
            threads=threads,
            progress=progress,
        )
        counts = fastmotif.simulate_cohort(
            out=out / "counts", samples=SAMPLES, sites=CPGS, events=EVENTS, threads=threads, progress=progress
        )
        cohort = fastmotif.find_outliers(
            [counts.folder / "samples"],
            annotation=[counts.folder / "genes.bed"],
            out=out / "cohort",
            threads=threads,
            progress=progress,
        )
    if not quiet:
        print(f"A bacterium was read at {COVERAGE:g}x, with no control. It methylates {', '.join(MOTIFS)}.\n")
        print_table(scan.table("motifs"), ["motif", "position", "type", "partner", "ipd_ratio", "sites"])
        _compare_regions(cohort.table("regions"), counts.table("truth").to_pylist())
        print("\nOpen", " and ".join(printable(str(part.folder / "report.html")) for part in (scan, cohort)))


def _compare_regions(regions: "pa.Table", events: list[dict[str, Any]]) -> None:
    def meet(one: dict[str, Any], other: dict[str, Any]) -> bool:
        alike = all(one[name] == other[name] for name in ("sample", "chrom"))
        return alike and bool(one["start"] <= other["end"] and other["start"] <= one["end"])

    found = regions.filter([q <= SIGNIFICANT for q in regions["q"].to_pylist()])
    rows = found.to_pylist()
    planted = ["yes" if any(meet(row, event) for event in events) else "no" for row in rows]
    recovered = sum(any(meet(row, event) for row in rows) for event in events)
    print(
        f"\nA cohort of {SAMPLES} has {len(events)} outlying regions. {recovered} were found at q <= "
        f"{SIGNIFICANT}.\n"
    )
    print_table(
        found.append_column("planted", [planted]), ["sample", "chrom", "start", "end", "cpgs", "q", "planted"]
    )
