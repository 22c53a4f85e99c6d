"""The tables behind the figures that let a reader check each motif."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from fastmotif.engine.motifs.findings import Finding, explained
from fastmotif.engine.motifs.pattern import IUPAC, Motif
from fastmotif.engine.motifs.readings import Gauge, Places, Readings, pooled_level
from fastmotif.engine.motifs.tables import REAL, TEXT, WHOLE, table_of
from fastmotif.engine.workers import Workers
from fastmotif.kernels.compile import F64

Row = dict[str, object]
SITES_SHOWN, BACKGROUND_SITES = 1500, 20_000  # plenty for a figure, and quick
MOST_MOTIFS_SHOWN = 60
OFFSETS = np.arange(-10, 15)
RATIO_EDGES, SHARE_EDGES = np.geomspace(1 / 32, 128, 49), np.linspace(0, 1, 21)
COVERAGE_BARS = 80
MOTIF = {"motif": TEXT, "position": WHOLE}
COLUMNS = {
    "distributions": MOTIF | {"group": TEXT, "level": REAL, "sites": WHOLE},
    "footprints": MOTIF | {"offset": WHOLE, "level": REAL, "sites": WHOLE},
    "neighbours": MOTIF
    | {"neighbour": TEXT, "offset": WHOLE, "base": TEXT, "sites": WHOLE}
    | dict.fromkeys(["level", "level_low", "level_high"], REAL),
}


def evidence_tables(
    findings: Sequence[Finding], gauge: Gauge, signal: str, workers: Workers
) -> dict[str, pa.Table]:
    codes = gauge.genome.codes
    positions = np.arange(0, len(codes), len(codes) // BACKGROUND_SITES + 1)
    positions = positions[codes[positions] < 4]
    everywhere = Places(positions, codes[positions] >= 2)
    plain = everywhere.only(~explained(everywhere, findings))
    background, is_c = gauge.read(plain), codes[plain.positions] ^ 3 * plain.minus == 1
    edges = SHARE_EDGES if signal == "modified_share" else RATIO_EDGES

    def rows_of(finding: Finding) -> list[list[Row]]:
        like = background.only(is_c == (finding.motif.base == "C"))
        groups = {"motif": finding.readings, "background": like}
        tables = (
            _distribution(groups, gauge, edges),
            _footprint(finding, gauge),
            _neighbours(finding, findings, gauge),
        )
        motif = {"motif": finding.motif.pattern, "position": finding.motif.position}
        return [[motif | row for row in rows] for rows in tables]

    parts = list(workers.map(rows_of, findings[:MOST_MOTIFS_SHOWN]))
    tables = {
        name: table_of([row for part in parts for row in part[index]], columns)
        for index, (name, columns) in enumerate(COLUMNS.items())
    }
    reads = gauge.read(everywhere).reads
    width = int(np.quantile(np.append(reads, 0), 0.995)) // COVERAGE_BARS + 1
    counts = np.bincount(np.minimum(reads // width, COVERAGE_BARS))
    scale = len(codes) // BACKGROUND_SITES + 1
    return tables | {
        "coverage": pa.table({"coverage": np.arange(len(counts)) * width, "sites": counts * scale})
    }


def _distribution(groups: dict[str, Readings], gauge: Gauge, edges: F64) -> Iterator[Row]:
    centres = (edges[1:] + edges[:-1]) / 2 if edges[0] == 0 else np.sqrt(edges[1:] * edges[:-1])
    for group, readings in groups.items():
        covered = readings.only(readings.weights > 0)
        counts, _ = np.histogram(
            gauge.shown(covered.levels, covered.expected).clip(edges[0], edges[-1]), edges
        )
        yield from (
            {"group": group, "level": level, "sites": n} for level, n in zip(centres, counts, strict=True)
        )


def _footprint(finding: Finding, gauge: Gauge) -> Iterator[Row]:
    # The leading sites, since only those have all four bases piled up.
    positions, minus = finding.places.only(finding.readings.weights > 0).only(slice(SITES_SHOWN))
    around = positions + np.outer(OFFSETS, np.where(minus, -1, 1))
    inside = gauge.genome.codes[around] < 4
    readings = gauge.read(Places(around[inside], np.broadcast_to(minus, around.shape)[inside]))
    offsets = np.broadcast_to(OFFSETS[:, None], around.shape)[inside]
    for offset in OFFSETS.tolist():
        own = readings.only((offsets == offset) & (readings.weights > 0))
        yield {"offset": offset, "level": pooled_level(gauge, own)[0], "sites": len(own.weights)}


def _neighbours(finding: Finding, findings: Sequence[Finding], gauge: Gauge) -> Iterator[Row]:
    """The motif, then each pattern one letter off, without the sites of other motifs."""

    def row(motif: Motif, readings: Readings) -> Row:
        level, low, high = pooled_level(gauge, readings)
        sites = int((readings.weights > 0).sum())
        return {
            "neighbour": motif.pattern,
            "sites": sites,
            "level": level,
            "level_low": low,
            "level_high": high,
        }

    pattern, position = finding.motif.pattern, finding.motif.position
    yield row(finding.motif, finding.readings) | {"offset": 0}
    for place, letter in enumerate(pattern, 1):
        if letter == "N" or place == position:
            continue
        before, after = pattern[: place - 1], pattern[place:]
        others = IUPAC[15 - IUPAC.index(letter)]
        places = Places.of(Motif(before + others + after, position), gauge.genome).at_most(4 * SITES_SHOWN)
        places = places.only(~explained(places, findings))
        readings, step = gauge.read(places), np.where(places.minus, -1, 1)
        bases = gauge.genome.codes[places.positions + step * (place - position)] ^ 3 * places.minus
        for code, base in enumerate("ACGT"):
            if IUPAC.index(others) >> code & 1:
                neighbour = Motif(before + base + after, position)
                yield row(neighbour, readings.only(bases == code)) | {
                    "offset": place - position,
                    "base": base,
                }
