"""The end of every report: what was skipped, and how the result was made."""

from fastmotif.engine.formats.results import Result
from fastmotif.engine.report.html import Html, element, note, section, table

MOST_INPUTS_LISTED = 50


def skipped(result: Result) -> Html:
    rows = [{"reason": reason, "count": count} for reason, count in result.run["skipped"].items() if count]
    return section(
        "Skipped", table(rows, {"What": "reason", "Count": "count"}) or note("Nothing was skipped.")
    )


def provenance(result: Result, with_files: bool = True) -> Html:
    """File names can name patients, so without them only the method and plain numbers are shown."""
    run = result.run
    settings = [
        {"name": name, "value": ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)}
        for name, value in run["settings"].items()
        if value not in (None, [], ()) and (with_files or name == "method" or isinstance(value, int | float))
    ]
    parts = [_folded("Settings", table(settings, {"Setting": "name", "Value": "value"}))]
    if with_files and (inputs := run["inputs"]):
        listed = [{"path": str(path)} for path in inputs[:MOST_INPUTS_LISTED]]
        rest = note(f"run.json lists all {len(inputs):,}.") if len(listed) < len(inputs) else Html()
        parts.append(_folded("Inputs", table(listed, {"File": "path"}), rest))
    return section("This run", note(f"Made by fastmotif {run['command']}, version {run['version']}."), *parts)


def _folded(title: str, *content: Html) -> Html:
    return element("details", element("summary", title), *content)
