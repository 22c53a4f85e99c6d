"""A scan's answer in plain sentences."""

from collections.abc import Mapping, Sequence

from fastmotif.engine.formats.fasta import Genome
from fastmotif.engine.formats.reads import ReadCounts
from fastmotif.engine.motifs.findings import Finding
from fastmotif.engine.motifs.judge import LEAST_SCORE
from fastmotif.engine.motifs.residuals import Residuals
from fastmotif.engine.wording import counted, first_few

MOTIFS_NAMED = 8
MOST_ISOLATE_CONTIGS, LARGEST_ISOLATE = 50, 12_000_000
# For m6A and m4C: a weakish effect, and the cost of a plain motif of so many specified bases.
WEAK_EFFECTS = {"A": 0.8, "C": 0.5}
COSTS = {4: 9.0, 5: 11.0, 6: 13.0, 7: 17.0, 8: 19.0}
SPARE_EVIDENCE = 1.5  # to find a motif in most runs, not in half of them


def what_was_found(findings: Sequence[Finding]) -> str:
    if not findings:
        return "No methylated motif was found."
    names = [f"{finding.motif} ({finding.columns['type'] or 'no known type'})" for finding in findings]
    return f"Found {counted(len(names), 'methylated motif')}: {first_few(names, MOTIFS_NAMED)}."


def mixture_advice(genome: Genome | None) -> list[str]:
    if genome and (len(genome.names) > MOST_ISOLATE_CONTIGS or genome.lengths.sum() > LARGEST_ISOLATE):
        return [
            "If this is a mixture, use `fastmotif bin`: in a scan, its members dilute each other's motifs."
        ]
    return []


def what_was_read(counts: ReadCounts, reference_bases: int | None) -> list[str]:
    if not counts.reads:
        return [f"Used {counted(counts.calls, 'site call')}."]
    used = f"Used {counted(counts.reads, 'read')} with {counts.bases:,} bases"
    if reference_bases:
        return [f"{used}, {counts.bases / reference_bases:.3g}x of the reference."]
    stopped = (
        ["Stopped there, at --max-bases; give a larger number to read on."] if counts.stopped_early else []
    )
    return [f"{used}, as their own contigs.", *stopped]


def what_could_show(residuals: Mapping[str, Residuals], kinetics: bool) -> list[str]:
    """The rarest motif that the covered sites would reveal, taking the four bases as equally common."""
    sentences = []
    for base, own in residuals.items():
        information = own.total_precision * (WEAK_EFFECTS[base] - own.floor / 2) ** 2 / 3
        shown = [
            k
            for k, cost in COSTS.items()
            if information / 4 ** (k - 1) > SPARE_EVIDENCE * (cost + LEAST_SCORE)
        ]
        kind = {"A": "m6A", "C": "m4C" if kinetics else "m4C or m5C"}[base]
        if shown:
            reach = f"any {kind} motif of up to {max(shown)} specified bases"
            sentences.append(f"These data should show {reach}, but may miss a rarer one.")
        else:
            sentences.append(f"These data are too few to rule out any {kind} motif.")
    return [*sentences, *(["Kinetics do not show m5C."] if kinetics else [])]
