"""Save any figure of a result as a file."""

import re
from pathlib import Path

from fastmotif.engine.errors import UsageError
from fastmotif.engine.formats.results import PathLike, Result
from fastmotif.engine.report.figures import bins, cohorts, motifs
from fastmotif.engine.report.figures.parts import Spec
from fastmotif.engine.report.request import COHORT_COMMANDS, one_of, open_for
from fastmotif.engine.report.vega import save

# The last colon splits, since the name of a chromosome can hold others.
PLACE = re.compile(
    r"(?P<chrom>.+):\s*(?P<start>\d[\d,_]*)(?:\s*(?:-|\N{EN DASH}|\.\.)\s*(?P<end>\d[\d,_]*))?"
)


def plot(result: Result | PathLike, where: str, *, out: PathLike, sample: str | None = None) -> Path:
    """Draw a figure into the file `out`, whose suffix is .png, .svg or .pdf, and return its path.

    where: for a cohort or a score, a site ("chr14:24780288"), a range ("chr14:24780000-24781000"),
        "samples" or "calibration". For a scan, a motif ("GATC:2") or "coverage". For bins, "contigs" or
        "profiles". For a power study, "power".
    sample: the sample to pick out at a site or in a range. The figure then names no other.
    """
    save(figure_of(open_for(result, sample), where.strip(), sample), Path(out))
    return Path(out)


def figure_of(result: Result, where: str, sample: str | None = None) -> Spec:
    command = result.run["command"]
    if command in COHORT_COMMANDS and (place := PLACE.fullmatch(where)):
        from fastmotif.engine.report.figures import places  # loads the cohort's kernels

        start, end = (
            int(re.sub("[,_]", "", number)) for number in (place["start"], place["end"] or place["start"])
        )
        if start > end:
            raise UsageError(f"{where}: this range ends before it starts; give CHROM:START-END")
        if start == end:
            return places.site_figure(result, place["chrom"], start, sample)
        return places.range_figure(result, place["chrom"], start, end, sample)
    if sample is not None:
        raise UsageError(f"{where}: with --sample, give a site or a range, such as chr14:24780000-24781000")
    named = _named_figures(result)
    if not named:
        raise UsageError(
            f"{result.folder}: this result has nothing to draw; give that of an analysis with findings"
        )
    fitting = [name for name in named if where.lower() in (name.lower(), name.lower().partition(":")[0])]
    if len(fitting) != 1:
        places_too = "CHROM:POS, CHROM:START-END or " * (command in COHORT_COMMANDS)
        raise UsageError(
            f"{where}: {result.folder} has no such figure; give {places_too}{one_of(named, where)}"
        )
    return named[fitting[0]]


def _named_figures(result: Result) -> dict[str, Spec]:
    match result.run["command"]:
        case "scan":
            coverage = {"coverage": motifs.coverage_figure(result)} if result.has("coverage") else {}
            return motifs.motif_figures(result) | coverage
        case "bin" if len(result.table("motifs")):
            return {
                "contigs": bins.contig_figure(result, result.table("bins")),
                "profiles": bins.profile_figure(result),
            }
        case "cohort" | "score":
            samples = result.table("samples").to_pylist()
            return {
                "samples": cohorts.sample_figure(samples),
                "calibration": cohorts.calibration_figure(result),
            }
        case "power":
            return {"power": cohorts.power_figure(result.table("power").to_pylist())}
    return {}
