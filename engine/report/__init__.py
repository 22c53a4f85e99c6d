"""Figures and the HTML page, drawn from a result folder alone."""

from html import escape

from fastmotif.engine.formats.results import Result


def write_report(result: Result) -> None:
    """Write `report.html` into the result's folder."""
    lines = "".join(f"<p>{escape(line)}</p>" for line in result.summary)
    page = f"<!doctype html><meta charset=utf-8><title>fastmotif</title>{lines}"
    (result.folder / "report.html").write_text(page, encoding="utf-8")
