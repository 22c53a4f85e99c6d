"""`fastmotif cohort`, and the options that it shares with `fastmotif score`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from fastmotif.cli.options import OutFolder, Quiet, Threads, given_options
from fastmotif.cli.terminal import show, working
from fastmotif.engine.cohort.settings import CohortSettings as Defaults
from fastmotif.engine.formats.cpg_formats import FORMATS

if TYPE_CHECKING:
    from fastmotif.engine.formats.results import Result

CountFiles = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="FILE...", help="Per-CpG counts, one file a sample, or a folder of them.", show_default=False
    ),
]
Method = Annotated[Literal["predictive", "borealis"], typer.Option(help="borealis is the published method.")]
SampleSheet = Annotated[Path | None, typer.Option(metavar="TSV", help="Columns sample, file, sex and group.")]
Annotation = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="Genes or other features: GTF, GFF3 or BED. Repeatable."),
]
Exclude = Annotated[
    list[Path] | None, typer.Option(metavar="BED", help="Sites to leave out, such as SNPs. Repeatable.")
]
Targets = Annotated[
    Path | None, typer.Option(metavar="BED", help="Ranges to call outlying, normal or not tested.")
]
Reference = Annotated[Path | None, typer.Option(metavar="FASTA", help="Tells the strand of unlabelled rows.")]
GenomeBuild = Annotated[
    str | None, typer.Option(metavar="NAME", help="Refuse an annotation or model of another build.")
]
Format = Annotated[
    str | None, typer.Option(metavar="NAME", help=f"Where the columns leave doubt: {', '.join(FORMATS)}.")
]
Chromosomes = Annotated[
    list[str] | None, typer.Option(metavar="NAMES", help="Analyse only these, split by commas.")
]
MaxP = Annotated[float, typer.Option(metavar="P", help="Keep the sites up to this p.")]
MinDepth = Annotated[int, typer.Option(metavar="READS", help="The reads that a site needs for a p-value.")]
BorealisTables = Annotated[bool, typer.Option("--borealis-tables", help="Also write BOREALIS's own tables.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Work on this Dask scheduler's cluster.")
]


def cohort(
    out: OutFolder,
    files: CountFiles = None,
    method: Method = "predictive",
    sample_sheet: SampleSheet = None,
    annotation: Annotation = None,
    exclude: Exclude = None,
    targets: Targets = None,
    reference: Reference = None,
    genome_build: GenomeBuild = None,
    format: Format = None,
    keep_strands: Annotated[
        bool, typer.Option("--keep-strands", help="Keep a CpG's two cytosines apart.")
    ] = False,
    chromosomes: Chromosomes = None,
    max_p: MaxP = Defaults.max_p,
    min_depth: MinDepth = Defaults.min_depth,
    min_fit_depth: Annotated[
        int | None,
        typer.Option(
            metavar="READS",
            help="The reads that a sample needs to enter a site's model.",
            show_default="1; borealis 5",
        ),
    ] = None,
    min_samples: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="The samples that a site needs for a model.", show_default="3; borealis 5"
        ),
    ] = None,
    smoothing: Annotated[
        bool, typer.Option(help="Whether borealis fits (x + 1, n + 2).")
    ] = Defaults.smoothing,
    min_shift: Annotated[
        float, typer.Option(metavar="LEVEL", help="The least difference that makes a region.")
    ] = Defaults.min_shift,
    min_cpgs: Annotated[
        int, typer.Option(metavar="N", help="The fewest CpGs that make a region.")
    ] = Defaults.min_cpgs,
    max_gap: Annotated[
        int, typer.Option(metavar="BASES", help="The widest gap within a region.")
    ] = Defaults.max_gap,
    borealis_tables: BorealisTables = False,
    scheduler: Scheduler = None,
    threads: Threads = None,
    quiet: Quiet = False,
) -> None:
    """Find where each sample's methylation departs from the rest of the cohort.

    Example: fastmotif cohort samples/*.cov.gz --annotation genes.gtf --out result
    """
    options = given_options(locals())
    with working(quiet) as progress:
        from fastmotif.engine.cohort import find_outliers

        result = find_outliers(**options, progress=progress)
    if not quiet:
        show_findings(result)


def show_findings(result: "Result") -> None:
    if result.run["settings"]["method"] == "borealis":
        show(result, "top_sites", ("sample", "chrom", "pos", "methylated", "depth", "cohort_level", "p", "q"))
    else:
        columns = "sample", "chrom", "start", "end", "cpgs", "q", "level", "cohort_level", "genes"
        show(result, "regions", [name for name in columns if name in result.run["columns"]["regions.tsv"]])
