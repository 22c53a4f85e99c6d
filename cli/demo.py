from fastmotif.cli.options import OutFolder, Quiet, Threads
from fastmotif.cli.terminal import print_table, printable, working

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
    if quiet:
        return
    print(f"Planted in a bacterium, read at {COVERAGE:g}x: {', '.join(MOTIFS)}\nFound, with no control:")
    print_table(scan.table("motifs"), ["motif", "position", "type", "partner", "fraction", "ipd_ratio"])
    print(f"\nPlanted in a cohort of {SAMPLES}:")
    print_table(counts.table("truth").sort_by("sample"), ["sample", "chrom", "start", "end", "cpgs"])
    print("Found:")
    print_table(cohort.table("regions").sort_by("sample"), ["sample", "chrom", "start", "end", "cpgs", "q"])
    print("\nOpen", " and ".join(printable(str(result.folder / "report.html")) for result in (scan, cohort)))
