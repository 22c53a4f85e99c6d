"""The report of a metagenome."""

from collections import defaultdict
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fastmotif.engine.formats.results import Result
from fastmotif.engine.report.figures.bins import contig_figure, heat_map, motifs_of_bins, profile_figure
from fastmotif.engine.report.figures.motifs import motif_name
from fastmotif.engine.report.figures.parts import Row
from fastmotif.engine.report.html import Html, element, figure, motif, note, section, table
from fastmotif.engine.report.pages.scan import motif_table

# What a page can hold and stay quick. The tables beside it are whole.
MOST_ROWS = 1_000
MOST_BINS_DRAWN, MOST_MOTIFS_DRAWN = 40, 100
MOST_CONTIGS_EXPLAINED, MOST_CONTIGS_DRAWN, MOST_MOTIFS_QUOTED = 200, 30, 4


def bin_page(result: Result) -> Iterator[Html]:
    contigs = result.table("bins")
    bins, motifs = result.table("bin_summary").to_pylist(), result.table("motifs").to_pylist()
    marked: dict[object, list[Html]] = defaultdict(list)
    for row in motifs:
        marked[row["bin"]] += [motif(row["motif"], row["position"]), Html(" ")]
    columns = {"Bin": "bin", "Contigs": "contigs", "Bases": "length", "Coverage": "coverage", "GC": "gc"}
    if bins:
        yield section(
            "Bins",
            table(
                bins[:MOST_ROWS],
                {**columns, "Motifs": lambda row: element("span", *marked[row["bin"]] or [Html("none")])},
            ),
            _rest(len(bins), MOST_ROWS, "bin_summary.tsv"),
        )
    if motifs:
        yield section(
            "Contigs by methylation",
            note(
                "Each point is a contig, larger if it is longer. Bins can overlap here and differ on further "
                "components."
            ),
            figure(contig_figure(result, contigs)),
        )
        yield section(
            "Motifs by bin",
            note("A dot marks a motif that was called in that bin. An empty cell has no site with reads."),
            figure(profile_figure(result, MOST_BINS_DRAWN, MOST_MOTIFS_DRAWN)),
            motif_table(motifs[:MOST_ROWS]),
            _rest(len(motifs), MOST_ROWS, "motifs.tsv"),
        )
    suspect = pc.fill_null(contigs["suspect"], False)
    home = contigs["given_bin" if contigs["given_bin"].null_count < len(contigs) else "bin"]
    guest = pc.and_(pc.is_valid(contigs["host"]), pc.fill_null(pc.not_equal(contigs["host"], home), True))
    yield _explained(
        result,
        contigs.filter(suspect),
        "Suspect contigs",
        "The methylation of these contigs points to another bin than the one that they are in.",
    )
    yield _explained(
        result,
        contigs.filter(pc.and_not(guest, suspect)),
        "Hosts",
        "These contigs lie outside the bin whose methylation they carry, as plasmids and phages do.",
    )


def _rest(count: int, shown: int, file: str) -> Html:
    return (
        note(f"These are the first {shown:,} of {count:,}; {file} has them all.") if count > shown else Html()
    )


def _explained(result: Result, contigs: pa.Table, title: str, meaning: str) -> Html:
    """The longest of the contigs, with the level of their host's motifs and of their own bin's."""
    rows = contigs.sort_by([("length", "descending")]).slice(0, MOST_CONTIGS_EXPLAINED).to_pylist()
    if not rows:
        return Html()
    called = motifs_of_bins(result)
    profiles = _profiles(result, [row["contig"] for row in rows])
    measured = {(row["contig"], motif_name(row)): row for row in profiles}

    def of_host(row: Row) -> list[str]:
        return called.get(str(row["host"]), [])

    def of_bin_alone(row: Row) -> list[str]:
        own = row["bin"] if row["given_bin"] is None else row["given_bin"]
        return [name for name in called.get(str(own), []) if name not in of_host(row)]

    def evidence(row: Row, names: list[str]) -> Html | None:
        found = [measured[key] for name in names if (key := (row["contig"], name)) in measured]
        lines = [
            element(
                "div", motif(seen["motif"], seen["position"]), f" {seen['level']:.2f} ({seen['sites']:,})"
            )
            for seen in sorted(found, key=lambda seen: -seen["sites"])[:MOST_MOTIFS_QUOTED]
        ]
        return element("div", *lines) if lines else None

    drawn = rows[:MOST_CONTIGS_DRAWN]
    motifs = list(dict.fromkeys(name for row in drawn for name in of_host(row) + of_bin_alone(row)))
    cells = [row | {"column": row["contig"]} for row in profiles]
    columns = {
        "Contig": "contig",
        "Bases": "length",
        "Coverage": "coverage",
        "Given bin": "given_bin",
        "Bin": "bin",
    }
    signal = (
        "IPD ratio" if result.run.get("signal", "ipd_ratio") == "ipd_ratio" else "share of modified reads"
    )
    return section(
        title,
        note(
            f"{meaning} Each motif is followed by its {signal} on the contig, and its number of sites there."
        ),
        table(
            rows,
            {
                **columns,
                "Host": "host",
                "Confidence in the host": "host_confidence",
                "The host's motifs": lambda row: evidence(row, of_host(row)),
                "Motifs of its bin alone": lambda row: evidence(row, of_bin_alone(row)),
            },
            choose="Host",
        ),
        _rest(len(contigs), len(rows), "bins.tsv"),
        figure(
            heat_map(result, cells, "Contig", [row["contig"] for row in drawn], motifs[:MOST_MOTIFS_DRAWN])
        )
        if motifs
        else Html(),
    )


def _profiles(result: Result, contigs: list[str]) -> list[Row]:
    """The table can have tens of millions of rows, so it is read in batches."""
    file = pq.ParquetFile(result.folder / "profiles.parquet", read_dictionary=["contig", "motif"])
    wanted = pa.array(contigs)
    return [
        row
        for batch in file.iter_batches(1 << 20, columns=["contig", "motif", "position", "sites", "level"])
        for row in batch.filter(pc.is_in(batch["contig"], wanted)).to_pylist()
    ]
