"""The parts of a page. Every function takes plain text and escapes it; only `Html` passes as it is."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from html import escape
from importlib.resources import files
from typing import Any

from fastmotif.engine.report.figures.parts import THEME, Row, Spec
from fastmotif.engine.report.vega import page_library

# The page can load nothing and send nothing. Vega compiles its expressions, which needs eval.
POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; img-src data:"
)
CREDIT = "<!-- Vega, Vega-Lite and Vega-Embed: UW Interactive Data Lab, BSD-3-Clause licence -->"
FEWEST_ROWS_TO_FILTER = 10


class Html(str):
    """Markup that is safe as it is."""

    __slots__ = ()


def text(value: object) -> str:
    """A value as the page shows it."""
    if isinstance(value, str):
        return value if isinstance(value, Html) else escape(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return _decimal(value)
    return "" if value is None else escape(str(value))


def _decimal(value: float) -> str:
    """Three digits, or the whole number if it has more."""
    if math.isnan(value):
        return ""
    return f"{value:#.3g}" if 0 < abs(value) < 99.95 else f"{value:z,.0f}"


def element(name: str, *content: object, kind: str = "") -> Html:
    return Html(f"<{name}{f' class={kind}' if kind else ''}>{''.join(map(text, content))}</{name}>")


def note(*content: object) -> Html:
    return element("p", *content, kind="note")


def code(content: str) -> Html:
    return element("code", content)


def section(title: str, *content: Html) -> Html:
    return element("section", element("h2", title), *content)


def answer(sentences: Iterable[str]) -> Html:
    return element("div", *(element("p", sentence) for sentence in sentences), kind="answer")


def motif(pattern: str, position: int) -> Html:
    """A motif with its modified base marked."""
    marked = element("mark", pattern[position - 1])
    return element("span", pattern[: position - 1], marked, pattern[position:], kind="motif")


def figure(spec: Spec) -> Html:
    return Html(f'<figure><script type="application/json">{_script_safe(spec)}</script></figure>')


def figures(specs: Iterable[Spec]) -> Html:
    return element("div", *map(figure, specs), kind="figures")


def _script_safe(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def table(
    rows: Sequence[Row], columns: Mapping[str, str | Callable[[Row], object]], choose: str | None = None
) -> Html:
    """A table to sort and filter. `columns` maps each heading to a field or a function of the row.

    Columns without any value are left out. The column headed `choose` gets a menu of its values.
    """
    headings, cells = [], []
    for heading, source in columns.items():
        values: list[Any] = [row.get(source) if isinstance(source, str) else source(row) for row in rows]
        shown = [text(value) for value in values]
        if any(shown):
            numeric = any(type(value) in (int, float) for value in values)
            marks = " class=number" * numeric + " data-choose" * (heading == choose)
            headings.append(f"<th{marks}><button>{escape(heading)}</button>")
            start = "<td class=number>" if numeric else "<td>"
            cells.append([start + cell for cell in shown])
    if not headings:
        return Html()
    body = "".join(f"<tr>{''.join(row)}\n" for row in zip(*cells, strict=True))
    filtered = " data-filter" * (len(rows) >= FEWEST_ROWS_TO_FILTER or (choose is not None and len(rows) > 1))
    return Html(
        f"<div class=table{filtered}><div class=scroll><table>"
        f"<thead><tr>{''.join(headings)}</thead><tbody>{body}</tbody></table></div></div>"
    )


def document(title: str, parts: Iterable[Html]) -> bytes:
    """The whole page. Vega comes last, so the answer and the tables show before it has loaded."""
    body = "\n".join(parts)
    style, script = ((files(__package__) / name).read_text("utf-8") for name in ("page.css", "page.js"))
    library = f'{CREDIT}<script type="module">{page_library()}</script>' if "<figure>" in body else ""
    return (
        f'<!doctype html>\n<html lang="en"><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">'
        f'<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
        f"<title>{escape(title)}</title><style>{style}</style>\n"
        f"<main>{element('h1', title)}{body}</main>\n"
        f"<noscript><p>The figures need JavaScript.</p></noscript>{library}\n"
        f'<script type="module">const THEME = {_script_safe(THEME)};\n{script}</script></html>\n'
    ).encode(errors="replace")
