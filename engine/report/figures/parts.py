"""What the figures share: colours, the theme, and short ways to write Vega-Lite."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

Spec = dict[str, Any]
Row = dict[str, Any]

# Okabe and Ito's palette, whose colours colour-blind readers can tell apart.
BLUE, VERMILION, GREEN, ORANGE, SKY, PURPLE = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#56B4E9", "#CC79A7"
INK, GREY, PALE = "#222222", "#808080", "#C8C8C8"
PALETTE = [BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, INK]
SHAPES = ["circle", "triangle-up", "square", "diamond", "triangle-down"]
DASHED = [4, 3]

THEME: Spec = {
    "font": "Arial, Liberation Sans, Helvetica, sans-serif",
    "background": "white",
    "padding": 8,
    "view": {"stroke": None},
    "concat": {"spacing": 28},
    "axis": {
        "grid": False,
        "domainColor": INK,
        "tickColor": INK,
        "labelFontSize": 11,
        "labelLimit": 260,
        "labelFlush": False,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titlePadding": 8,
    },
    "legend": {"labelFontSize": 11, "titleFontSize": 11, "titleFontWeight": "normal", "labelLimit": 260},
    "header": {"labelFontSize": 12, "title": None},
    "title": {
        "anchor": "start",
        "fontSize": 13,
        "subtitleFontSize": 11,
        "subtitleColor": "#555555",
        "offset": 8,
    },
    "range": {"category": PALETTE},
}


def data(rows: Iterable[Mapping[str, Any]]) -> Spec:
    """Rows as a figure's data: five digits are plenty, and JSON has no NaN."""
    return {"values": [{name: _plain(value) for name, value in row.items()} for row in rows]}


def _plain(value: object) -> object:
    if isinstance(value, float):
        return float(f"{value:.5g}") if math.isfinite(value) else None
    return value


def layer(mark: str, encoding: Spec, **style: object) -> Spec:
    return {"mark": {"type": mark, **style}, "encoding": encoding}


def drawn(marks: Spec, rows: Sequence[Mapping[str, Any]]) -> list[Spec]:
    """A layer with its own rows, or no layer without any: Vega would warn of it."""
    return [marks | {"data": data(rows)}] if rows else []


def number(field: str, title: str | None = None, **details: object) -> Spec:
    return {"field": field, "type": "quantitative", **({"title": title} if title else {}), **details}


def category(field: str, title: str | None = None, **details: object) -> Spec:
    return {"field": field, "type": "nominal", "title": title, **details}


def colours(field: str, palette: Mapping[str, str], **legend: object) -> Spec:
    """A colour for each named value of `field`, with a legend in that order."""
    scale = {"domain": list(palette), "range": list(palette.values())}
    return category(field, scale=scale, legend=legend or {"orient": "top"})


def guide(axis: str, value: float, colour: str = GREY) -> Spec:
    """A dashed line across the plot."""
    rule = layer("rule", {axis: number("at")}, color=colour, strokeDash=DASHED)
    return rule | {"data": data([{"at": value}])}


def tooltip(*fields: str) -> list[Spec]:
    return [{"field": field} for field in fields]


def share(field: str, title: str) -> Spec:
    """An axis from 0% to 100%."""
    return number(field, title, scale={"domain": [0, 1]}, axis={"format": ".0%", "tickCount": 5})


def level(field: str, signal: str, values: Iterable[float | None], margin: float = 0.25) -> Spec:
    """An axis for methylation signal: a share, or an IPD ratio on a log scale that holds 1 and `values`."""
    if signal != "ipd_ratio":
        return share(field, "Modified reads")
    logs = [0.0, *(math.log2(value) for value in values if value and math.isfinite(value))]
    low, high = min(logs) - margin, max(logs) + margin
    step = 1 if high - low < 7 else 2
    ticks = [2.0**power for power in range(math.ceil(low / step) * step, math.floor(high) + 1, step)]
    scale = {"type": "log", "domain": [2**low, 2**high], "nice": False}
    return number(field, "IPD ratio", scale=scale, axis={"values": ticks, "format": ".3~r"})
