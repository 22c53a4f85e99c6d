"""The report of a scan."""

from collections.abc import Iterator

from fastmotif.engine.formats.results import Result
from fastmotif.engine.report.figures.motifs import coverage_figure, motif_figures
from fastmotif.engine.report.figures.parts import Row
from fastmotif.engine.report.html import Html, code, element, figure, figures, motif, note, section, table

MOST_MOTIFS_DRAWN = 40
ABOUT_IPD = (
    "The IPD ratio tells how much longer the polymerase waits at a base than it would without methylation. "
    "m6A also slows it 5 bases to the 5′ side. "
)
ABOUT_FIGURES = (
    "A true motif's sites lie to the right of the background; the outer bars also hold what lies beyond "
    "them. Its footprint peaks at the modified base. It is exact if a change of any one letter takes the "
    "signal away, so that its neighbours (letters, with 95% intervals) lie on the grey line. "
)


def motif_table(rows: list[Row]) -> Html:
    return table(
        rows,
        {
            "Bin": "bin",
            "Motif": lambda row: motif(row["motif"], row["position"]),
            "Position": "position",
            "Verdict": "verdict",
            "Type": "type",
            "Partner": lambda row: row["partner"] and element("span", row["partner"], kind="motif"),
            "Methylated fraction": "fraction",
            "95% interval": _interval,
            "IPD ratio": "ipd_ratio",
            "Modified reads": "modified_share",
            "Sites": "sites",
            "Covered": "covered_sites",
            "Reads per site": "coverage",
            "LLR": "llr",
            "Phase": "phase",
            "Adjusted p": "p_adjusted",
        },
        choose="Bin" if rows and "bin" in rows[0] else None,
    )


def _interval(row: Row) -> str | None:
    low, high = row.get("fraction_low"), row.get("fraction_high")
    return None if low is None or high is None else f"{low:.2f}–{high:.2f}"


def scan_page(result: Result) -> Iterator[Html]:
    if rows := result.table("motifs").to_pylist():
        yield section(
            "Motifs",
            motif_table(rows),
            note(
                "Each motif reads 5′ to 3′ on the modified strand, with the modified base marked. Its "
                "partner is the motif on the other strand of the same sites. Sites are counted on both "
                "strands. The methylated fraction is given only where the depth can tell it."
            ),
        )
    if result.has("known_motifs") and (known := result.table("known_motifs").to_pylist()):
        yield section("Motifs that you asked about", motif_table(known))
    if drawn := list(motif_figures(result).values()):
        shown = min(len(drawn), MOST_MOTIFS_DRAWN)
        yield section(
            "Evidence",
            note(
                ABOUT_IPD if result.run["signal"] == "ipd_ratio" else "",
                ABOUT_FIGURES,
                f"The first {shown} of {len(rows)} motifs are drawn. " if shown < len(rows) else "",
                "To save a figure: ",
                code("fastmotif plot RESULT MOTIF:POSITION --out figure.pdf"),
            ),
            figures(drawn[:MOST_MOTIFS_DRAWN]),
        )
    if result.has("coverage"):
        yield section("Coverage", figure(coverage_figure(result)))
