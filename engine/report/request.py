"""Check what a figure or a page is asked of."""

from collections.abc import Collection
from difflib import get_close_matches

from fastmotif.engine.errors import UsageError
from fastmotif.engine.formats.results import PathLike, Result, open_result

COHORT_COMMANDS = ("cohort", "score")
MOST_CHOICES_LISTED = 12


def open_for(result: Result | PathLike, sample: str | None) -> Result:
    opened = result if isinstance(result, Result) else open_result(result)
    if sample is not None:
        if opened.run["command"] not in COHORT_COMMANDS:
            raise UsageError(f"{opened.folder}: only a cohort or a score has samples; leave out --sample")
        if sample not in (samples := opened.table("samples")["sample"].to_pylist()):
            raise UsageError(f"{opened.folder}: no sample is named {sample}; give {one_of(samples, sample)}")
    return opened


def one_of(choices: Collection[str], given: str) -> str:
    """The choices in words; of many, those closest to what was given."""
    if len(choices) <= MOST_CHOICES_LISTED:
        return f"one of {', '.join(choices)}"
    return f"one such as {', '.join(get_close_matches(given, choices, cutoff=0))}"
