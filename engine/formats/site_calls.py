"""Calls per site that other tools made: ipdSummary's CSV and GFF, and modkit's bedMethyl."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastmotif.engine.errors import DataError
from fastmotif.engine.formats.cpg_formats import MODKIT_LABEL
from fastmotif.engine.formats.delimited import BLOCK_BYTES, Rows, Table, open_table
from fastmotif.engine.formats.text import read_blocks, read_start, shown
from fastmotif.kernels.compile import F32, I32, I64, U8, Bools
from fastmotif.kernels.fields import DECIMAL, WHOLE, WORD

UNKNOWN, M6A, M4C, M5C = range(4)
GFF_CODES = {"modified_base": UNKNOWN, "m6A": M6A, "m4C": M4C, "m5C": M5C}
BEDMETHYL_CODES = {"a": M6A, "21839": M4C, "m": M5C}  # others, such as h, are no bacterial motif's mark
BASE_OF_CODE = np.frombuffer(b"\0ACC", np.uint8)
CSV_COLUMNS = {
    "refname": ("chrom", WORD),
    "tpl": ("start", WHOLE),
    "strand": ("strand", WHOLE),
    "base": ("base", WORD),
    "ipdratio": ("ratio", DECIMAL),
    "coverage": ("coverage", WHOLE),
}
BEDMETHYL_COLUMNS = 18
BEDMETHYL_PLAN = {
    "chrom": (0, WORD),
    "start": (1, WHOLE),
    "label": (3, WORD),
    "strand": (5, WORD),
    "coverage": (9, WHOLE),
    "modified": (11, WHOLE),
}
CONTEXT = 41  # bases around a site, along the modified strand


class SiteCalls(NamedTuple):
    """Some sites that have reads, in the order of the file."""

    contigs: list[str]
    contig: I32  # index into `contigs`
    pos: I64  # 1-based
    minus: Bools  # the modified strand
    code: U8  # UNKNOWN, M6A, M4C or M5C
    value: F32  # the IPD ratio; in a bedMethyl, the share of reads that are modified
    coverage: I32
    base: U8  # the letter on the modified strand, or 0 where the file does not say


def site_call_format(path: Path) -> str | None:
    """One of "ipdsummary-csv", "ipdsummary-gff" and "bedmethyl"; or None for reads and anything else."""
    if not path.is_file() or (start := read_start(path)).startswith((b"BAM\1", b"CRAM", b"@")):
        return None
    if re.search(rb"\tkinModCall\t|\bIPDRatio=|##source (ipdSummary|kineticMod)", start):
        return "ipdsummary-gff"
    try:
        table = open_table(path)
    except DataError:
        return None
    if set(CSV_COLUMNS) <= set(table.header):
        return "ipdsummary-csv"
    row = table.first_row
    is_modkit = (
        len(row) == BEDMETHYL_COLUMNS and re.fullmatch(MODKIT_LABEL, row[3]) and row[5] in ("+", "-", ".")
    )
    return "bedmethyl" if is_modkit else None


def read_site_calls(path: Path) -> Iterator[SiteCalls]:
    """Stream a file of site calls."""
    match site_call_format(path):
        case "ipdsummary-gff":
            batches = _gff(path)
        case "ipdsummary-csv":
            batches = _csv(open_table(path))
        case "bedmethyl":
            batches = map(_bedmethyl, open_table(path).read(BEDMETHYL_PLAN))
        case _:
            raise DataError(path, "is not ipdSummary's CSV or GFF, nor modkit's bedMethyl; give one of those")
    for calls in batches:
        # ipdSummary writes nan or inf where its control had no reads.
        keep = (calls.coverage > 0) & np.isfinite(calls.value)
        if keep.any():
            yield SiteCalls(calls.contigs, *(c if keep.all() else c[keep] for c in calls[1:]))  # type: ignore[arg-type]


def _csv(table: Table) -> Iterator[SiteCalls]:
    plan = {name: (table.header.index(title), kind) for title, (name, kind) in CSV_COLUMNS.items()}
    for rows in table.read(plan):
        rows.refuse(rows["start"] == 0, "is at 0, but ipdSummary counts from 1; give its own output")
        rows.refuse(rows["strand"] > 1, "has a strand other than 0 and 1; give ipdSummary's own output")
        rows.refuse(rows.decimals("ratio") < 0, "has a negative ipdRatio; give ipdSummary's own output")
        base = rows.decode(
            "base", lambda letter: ord(letter) if letter in ("A", "C", "G", "T") else 0, np.uint8
        )
        code = np.zeros(len(rows), np.uint8)
        pos, minus = rows["start"].astype(np.int64), rows["strand"] == 1
        yield SiteCalls(*rows.chromosomes(), pos, minus, code, rows.decimals("ratio"), rows["coverage"], base)


def _bedmethyl(rows: Rows) -> SiteCalls:
    problem = "has no strand, which motifs need; run modkit pileup without --combine-strands"
    rows.refuse(~rows.matches("strand", "[+-]"), problem)
    rows.refuse(rows["modified"] > rows["coverage"], "has counts that exceed its depth; make the file anew")
    code = rows.decode("label", lambda label: BEDMETHYL_CODES.get(label.partition(",")[0], UNKNOWN), np.uint8)
    coverage = np.where(code == UNKNOWN, 0, rows["coverage"])
    share = np.divide(rows["modified"], np.maximum(coverage, 1), dtype=np.float32)
    pos, minus = rows["start"].astype(np.int64) + 1, rows.matches("strand", "-")
    return SiteCalls(*rows.chromosomes(), pos, minus, code, share, coverage, BASE_OF_CODE[code])


def _gff(path: Path) -> Iterator[SiteCalls]:
    for block in read_blocks(path, BLOCK_BYTES):
        lines = pc.split_pattern([bytes(block).replace(b"\r", b"\n").decode(errors="replace")], "\n").values
        lines = pc.ascii_trim_whitespace(lines)
        lines = lines.filter(pc.match_substring_regex(lines, "^[^#]"))
        try:
            yield _gff_calls(lines)
        except ValueError:
            # Each line passes or fails alone, so halving finds the first that fails.
            while len(lines) > 1:
                first, second = lines[: len(lines) // 2], lines[len(lines) // 2 :]
                try:
                    _gff_calls(first)
                    lines = second
                except ValueError:
                    lines = first
            problem = "is not a site with a strand, an IPDRatio and a coverage; give ipdSummary's own GFF"
            raise DataError(path, f"the line {shown(lines[0].as_py(), 100)} {problem}") from None


def _gff_calls(lines: pa.Array) -> SiteCalls:
    """Raises a ValueError, as Arrow does, if any line is not a call."""
    rows = pc.split_pattern(lines, "\t")
    # MotifMaker adds rows of type "." for the sites of a motif that were not called.
    rows = rows.filter(pc.not_equal(pc.list_element(rows, 2), "."))
    contigs, kinds, pos, strands, attributes = (pc.list_element(rows, place) for place in (0, 2, 3, 6, 8))

    def attribute(name: str) -> pa.Array:
        padded = pc.binary_join_element_wise(attributes, f"{name}=", ";")  # so that a missing one is empty
        rest = pc.list_element(pc.split_pattern(padded, f"{name}=", max_splits=1), 1)
        return pc.list_element(pc.split_pattern(rest, ";", max_splits=1), 0)

    contigs, kinds, context = contigs.dictionary_encode(), kinds.dictionary_encode(), attribute("context")
    middle = pc.utf8_slice_codeunits(context, CONTEXT // 2, CONTEXT // 2 + 1)
    base = _places(middle, "ACGT") * (pc.utf8_length(context).to_numpy() == CONTEXT)
    codes = np.array([GFF_CODES.get(kind, UNKNOWN) for kind in kinds.dictionary.to_pylist()], np.uint8)
    calls = SiteCalls(
        contigs.dictionary.to_pylist(),
        contigs.indices.to_numpy(),
        pos.cast(pa.int32()).to_numpy().astype(np.int64),
        _places(strands, "-") > 0,
        codes[kinds.indices.to_numpy()],
        attribute("IPDRatio").cast(pa.float32()).to_numpy(),
        attribute("coverage").cast(pa.int32()).to_numpy(),
        np.frombuffer(b"\0ACGT", np.uint8)[base],
    )
    if ((calls.pos < 1) | (calls.value < 0) | (calls.coverage < 0) | (_places(strands, "+-") == 0)).any():
        raise ValueError("not a call")
    return calls


def _places(letters: pa.Array, choices: str) -> I32:
    """Where each letter is among `choices`, from 1; 0 for any other."""
    places: I32 = pc.index_in(letters, pa.array(list(choices))).fill_null(-1).to_numpy() + 1
    return places
