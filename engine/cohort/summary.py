"""`samples.tsv`, and the sentences that say what was found."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fastmotif.engine.cohort.comparison import Comparison
from fastmotif.engine.cohort.loading import Cohort
from fastmotif.engine.cohort.settings import SIGNIFICANT
from fastmotif.engine.cohort.strata import Kind
from fastmotif.engine.wording import counted, first_few
from fastmotif.kernels.compile import I64

MOST_NAMED = 5


class Calls(NamedTuple):
    """By sample."""

    tested: I64
    outlier_sites: I64
    regions: I64


def why_untested(comparison: Comparison, sample: int, kind: Kind) -> str:
    """Why a sample has nobody to be compared with on a kind of chromosome; empty if it has."""
    own = [stratum for stratum in comparison.job.strata if stratum.members[sample] and stratum.covers(kind)]
    if own and own[0].large_enough:
        return ""
    if kind == "autosome":
        return "too few samples in its group"
    if comparison.sexes[sample] is None:
        return "its sex is unknown; give it in --sample-sheet"
    if kind == "Y" and comparison.sexes[sample] != "male":
        return "not male"
    return "too few samples of its sex"


def _remarks(cohort: Cohort, comparison: Comparison, calls: Calls) -> list[list[tuple[str, str]]]:
    """For each sample, pairs of what the summary says of all such samples and what its own note says."""
    kinds = {kind for _, kind in comparison.ranges}
    first_with: dict[tuple[str, str], str] = {}
    remarks = []
    for number, (sample, stored) in enumerate(zip(cohort.samples, cohort.stored, strict=True)):
        own = []
        if flag := comparison.flags[number]:
            own.append(("Off everywhere, so flagged and listed last", flag))
        if comparison.in_model is not None and comparison.in_model[number]:
            effect = (
                "its own counts were taken out again"
                if comparison.job.settings.predictive
                else "it hides its own outliers"
            )
            own.append((f"Already in the model, so {effect}", "already in the model"))
        inferred = comparison.inferred_sexes[number]
        if sample.sex and inferred in ("male", "female") and inferred != sample.sex:
            own.append(
                (
                    "Not of the sex that the sheet gives, so check for a swap",
                    f"given as {sample.sex}, but looks {inferred}",
                )
            )
        twins = {first_with.setdefault(mark, sample.name) for mark in stored.fingerprints.items()}
        if twins - {sample.name}:
            own.append(
                (
                    "The same counts as another sample, so each hides the other",
                    "the same counts as another sample",
                )
            )
        if reason := why_untested(comparison, number, "autosome"):
            own.append((f"Not tested, with {reason}", f"not tested: {reason}"))
        elif "X" in kinds and (reason := why_untested(comparison, number, "X")):
            own.append((f"Not tested on chrX or chrY ({reason})", f"chrX and chrY not tested: {reason}"))
        elif not calls.tested[number]:
            own.append(("No site has both a model and --min-depth reads", "no site was tested"))
        remarks.append(own)
    return remarks


def describe(cohort: Cohort, comparison: Comparison, calls: Calls) -> tuple[pa.Table, list[str]]:
    """The table of samples, and a sentence for each kind of remark in it."""
    totals = np.array([stored.total for stored in cohort.stored])
    sites, reads, methylated = totals[:, :3].T
    remarks = _remarks(cohort, comparison, calls)
    texts = {
        "sample": cohort.names,
        "file": [str(sample.source).encode(errors="replace").decode() for sample in cohort.samples],
        "format": [stored.format for stored in cohort.stored],
        "strands": [stored.strands for stored in cohort.stored],
        "group": [sample.group for sample in cohort.samples],
        "sex": comparison.sexes,
        "inferred_sex": comparison.inferred_sexes,
    }
    columns = {name: pa.array(values, pa.string()) for name, values in texts.items()}
    columns |= {
        "sites": sites,
        "coverage": reads / sites,
        "mean_methylation": methylated / reads,
        **calls._asdict(),
    }
    columns |= {
        "departure": pa.array(comparison.departure, mask=np.isnan(comparison.departure)),
        "flagged": comparison.flagged,
    }
    if comparison.in_model is not None:
        columns["in_model"] = comparison.in_model
    columns["note"] = pa.array(["; ".join(note for _, note in own) or None for own in remarks], pa.string())
    named: dict[str, list[str]] = {}
    for name, own in zip(cohort.names, remarks, strict=True):
        for heading, _ in own:
            named.setdefault(heading, []).append(name)
    return pa.table(columns), [
        f"{heading}: {first_few(names, MOST_NAMED)}." for heading, names in named.items()
    ]


def headline(calls: Calls, regions: pa.Table, sites: int, predictive: bool) -> list[str]:
    counts, noun = (
        (calls.regions, "outlying region") if predictive else (calls.outlier_sites, "outlying site")
    )
    where = f" in {np.count_nonzero(counts):,} of" if counts.any() else " in"
    found = f"Found {counted(int(counts.sum()), noun)} at q <= {SIGNIFICANT}"
    sentences = [f"{found}{where} {counted(len(counts), 'sample')}, over {counted(sites, 'CpG site')}."]
    if not sites:
        sentences = ["Nothing was tested: no site has enough comparable samples for a model."]
    for best in regions.slice(0, int(counts.any())).to_pylist():
        genes = best.get("promoters") or best.get("genes")
        sentences.append(
            f"The first is {best['sample']} at {best['chrom']}:{best['start']}-{best['end']}"
            f"{f' ({genes})' if genes else ''}: {best['level']:.0%} methylated over {best['cpgs']:,} CpGs, "
            f"where the cohort has {best['cohort_level']:.0%} (q = {best['q']:.2g})."
        )
    if not predictive:
        sentences.append("BOREALIS tests single sites; the default method also finds regions, and far more.")
    return sentences


def target_sentence(targets: pa.Table) -> str:
    counts = Counter(targets["status"].to_pylist())
    tally = ", ".join(f"{counts[status]:,} {status}" for status in ("outlying", "normal", "not tested"))
    return f"Each sample at each target: {tally}."
