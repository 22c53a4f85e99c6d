"""One reader for every format of per-CpG counts, and how a file's format is recognised."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastmotif.engine.errors import DataError, UsageError
from fastmotif.engine.formats.cpg_formats import FORMATS, LAYOUTS, Format, Strands
from fastmotif.engine.formats.delimited import NUMBER, Plan, Rows, Table, open_table
from fastmotif.engine.formats.names import sample_name
from fastmotif.engine.formats.text import shown
from fastmotif.kernels.compile import I32, Bools
from fastmotif.kernels.fields import DECIMAL, LARGEST_WHOLE, WHOLE, WORD

__all__ = ["FORMATS", "MAX_DEPTH", "CpgBatch", "CpgTable", "open_cpg_table", "sample_name"]

MAX_DEPTH = 100_000_000  # the deepest amplicons have a few million reads
PERCENT_SLACK = 1.01  # MethylDackel rounds its percentages down to whole numbers

MINUS_STRAND, NO_STRAND = r"[-R]|'-", r"[.*]"
STRAND = rf"[+F]|'\+|{MINUS_STRAND}|{NO_STRAND}"
KINDS = {"chrom": WORD, "strand": WORD, "label": WORD, "percent": DECIMAL}  # the others are whole numbers
PATTERNS = {"_": ".*", "chrom": ".+", "strand": STRAND, "percent": ".*"}  # the others are numbers


class CpgBatch(NamedTuple):
    """Rows with at least one read, in the order of the file."""

    chroms: list[str]
    chrom: I32  # index into `chroms`
    pos: I32  # 1-based: the C of the plus strand, or the row's own cytosine where strands are unlabelled
    minus: Bools | None  # where strands are labelled
    methylated: I32
    depth: I32


@dataclass(frozen=True)
class CpgTable:
    """A file of known format. It holds nothing open."""

    table: Table
    layout: Format
    plan: Plan
    strands: Strands

    @property
    def format(self) -> str:
        return self.layout.name

    def batches(self) -> Iterator[CpgBatch]:
        """Stream the file. Raises a DataError at the first fault, or at the end if no CpG has a read."""
        empty = True
        for rows in self.table.read(self.plan):
            batch = self._batch(rows)
            if len(batch.pos):
                empty = False
                yield batch
        if empty:
            problem = f"no CpG has a read, taking the file as {self.format}; leave it out"
            if "label" in self.plan:
                label = self.table.first_row[self.plan["label"][0]]
                problem += (
                    "" if re.fullmatch(self.layout.keep, label) else f", as {shown(label)} rows do not count"
                )
            raise DataError(self.table.path, problem)

    def _batch(self, rows: Rows) -> CpgBatch:
        chroms, chrom = rows.chromosomes()
        methylated, depth = _counts(rows)
        keep = depth > 0
        if "label" in rows:
            rows.refuse(~rows.matches("label", self.layout.labels), f"is not a row of {self.format}")
            keep &= rows.matches("label", self.layout.keep)
        pos, minus = self._places(rows)
        if keep.all():
            return CpgBatch(chroms, chrom, pos, minus, methylated, depth)
        kept = np.flatnonzero(keep)
        minus = None if minus is None else minus[kept]
        return CpgBatch(chroms, chrom[kept], pos[kept], minus, methylated[kept], depth[kept])

    def _places(self, rows: Rows) -> tuple[I32, Bools | None]:
        start, layout = rows["start"], self.layout
        if start.min() < layout.base or start.max() >= LARGEST_WHOLE:
            wrong = (start < layout.base) | (start >= LARGEST_WHOLE)
            rows.refuse(wrong, f"is outside the chromosome, as {self.format} counts from {layout.base}")
        if "end" in rows:
            problem = f"is not as wide as rows of {self.format} are; are two formats mixed in the file?"
            rows.refuse(rows["end"] - start != layout.width, problem)
        if layout.name == "bismark-merged":
            problem = (
                "has a row one base on, so strands are not merged; if 0-based, give --format methyldackel"
            )
            rows.refuse(_precedes_neighbour(rows), problem)
        pos = start if layout.base else start + 1
        if "strand" not in rows:
            return pos, None
        expected = NO_STRAND if self.strands == "merged" else STRAND
        rows.refuse(~rows.matches("strand", expected), "has a strand unlike those of the first rows")
        if self.strands == "merged":
            return pos, None
        minus = rows.matches("strand", MINUS_STRAND)
        # A CpG cannot end at the first base. Such a row stays there, so that positions are positive.
        return np.maximum(pos - minus, 1), minus


def _counts(rows: Rows) -> tuple[I32, I32]:
    """The methylated reads and all reads of each row, from whichever columns the format has."""
    # Unsigned, so that no sum of two counts overflows.
    parts = [rows[name].view(np.uint32) for name in ("methylated", "unmethylated") if name in rows]
    counted = reduce(np.add, parts or [np.zeros(1, np.uint32)])
    total = rows.columns.get("depth", counted)
    rows.refuse(total > MAX_DEPTH, f"has more than {MAX_DEPTH:,} reads, which is the limit")
    depth: I32 = total.view(np.int32)
    if "depth" not in rows:
        return rows["methylated"], depth
    if "percent" in rows:
        if "usable" in rows:
            rows.refuse(rows["usable"] > 1000, "has a score above 1000; check how the file was made")
            depth = np.ceil(depth * rows["usable"].astype(np.float64) / 1000).astype(np.int32)
        percent = np.where(depth > 0, rows.decimals("percent"), 0).astype(np.float64)
        rows.refuse(~((percent >= 0) & (percent <= 100)), "has reads but no percentage from 0 to 100")
        return np.rint(percent * depth / 100).astype(np.int32), depth
    rows.refuse(
        counted > depth.view(np.uint32), "has counts that exceed its depth; check the order of the columns"
    )
    return depth - rows["unmethylated"] if "unmethylated" in rows else rows["methylated"], depth


def _precedes_neighbour(rows: Rows) -> Bools:
    """Which rows have the next row one base away. No two CpGs are so close."""
    beside: Bools = (np.abs(np.diff(rows["start"])) == 1) & (np.diff(rows["chrom"]) == 0)
    return beside


def _plan(table: Table, layout: Format) -> Plan | None:
    """Where a layout's columns are in a table, or None if its first row does not fit the layout."""
    columns, names, row = layout.columns.split(), layout.header.split(), table.first_row
    if names and set(names) - {"_"} <= set(table.header[: len(row)]):
        places = {table.header.index(name): c for name, c in zip(names, columns, strict=True) if name != "_"}
    elif len(row) - len(columns) in layout.extra:
        places = dict(enumerate(columns))
    else:
        return None
    patterns = {**PATTERNS, "label": layout.labels}
    if not all(re.fullmatch(patterns.get(column, NUMBER), row[place]) for place, column in places.items()):
        return None
    return {c: (place, KINDS.get(c, WHOLE)) for place, c in places.items() if c not in ("_", "#")}


def _settle(table: Table, fitting: dict[Format, Plan], chosen: bool) -> Format | None:
    """Choose among the layouts that fit the first row, by the rows after it."""
    layout, plan = next(iter(fitting.items()))
    if "end" in plan:
        rows = table.sample({**plan, "percent": (3, DECIMAL)})
        alike = [layout for layout in fitting if layout.width == rows["end"][0] - rows["start"][0]]
        if alike and not chosen:
            _check_percentages(rows)
        if len(alike) > 1:
            apart = table.has_track_line or _precedes_neighbour(rows).any()
            return next(layout for layout in alike if (layout.strands != "merged") == apart)
        return alike[0] if alike else None
    if "usable" in plan and len(fitting) > 1:
        rows = table.sample(plan)  # ENCODE's score is the depth, capped at 1000
        return list(fitting)[np.array_equal(rows["usable"], np.minimum(rows["depth"], 1000))]
    if layout.name == "dss" and not chosen and not {"n", "x"} <= set(table.header):
        return None
    return layout


def _check_percentages(rows: Rows) -> None:
    """Six columns have no header to go by, so see that the counts mean what they are taken to."""
    methylated, depth = _counts(rows)
    known = (depth > 0) & np.isfinite(rows.decimals("percent"))
    stated, share = rows.decimals("percent")[known], methylated[known] / depth[known]
    if not len(stated) or stated.min() == stated.max():
        return
    # Some scripts write a share in place of the percentage.
    if all(np.mean(np.abs(stated * scale - 100 * share) > PERCENT_SLACK) > 0.5 for scale in (1, 100)):
        raise DataError(
            rows.path,
            "the percentages in column 4 do not match columns 5 and 6 as methylated and unmethylated "
            "reads; if they are those counts, say so with --format",
        )


def _unknown(table: Table) -> str:
    """Why a table is in no format, and what to do."""
    row = table.first_row
    if len(row) >= 18 and re.fullmatch(r"[^,]+,[^,]+,[A-Z]", row[3]):
        return "is a hemi-methylation pileup; give the output of modkit pileup"
    if len(row) in (4, 5) and row[1].isdecimal() and row[2].isdecimal():
        rows = table.sample({"start": (1, WHOLE), "end": (2, WHOLE)})
        if np.isin(rows["end"] - rows["start"], (0, 1, 2)).all():
            return "is a bedGraph without read counts; give the tool's coverage file, which has them"
        if len(row) == 4:
            return (
                "is in no known format: no header says what its counts are; if its columns are chromosome, "
                "position, all reads and methylated reads, give --format dss"
            )
    return f"is in no known format: its first row is {shown(' '.join(row))}; give {', '.join(FORMATS)}"


def open_cpg_table(path: Path, format: str | None = None) -> CpgTable:
    """Recognise a file of counts by its columns, or check that it can be the `format` named."""
    if format is not None and format not in FORMATS:
        raise UsageError(f"--format {shown(format)} is unknown; choose from {', '.join(FORMATS)}")
    table = open_table(path)
    if not table.first_row:
        raise DataError(path, "has no rows; leave it out, or make it again")
    # MethylDackel's width says whether it merged the strands, so users need not.
    named = (format, "methyldackel-merged") if format == "methyldackel" else (format,)
    layouts = (layout for layout in LAYOUTS if format is None or layout.name in named)
    fitting = {layout: plan for layout in layouts if (plan := _plan(table, layout))}
    layout = _settle(table, fitting, chosen=format is not None) if fitting else None
    if layout is None and format:
        first_row = shown(" ".join(table.first_row))
        raise DataError(path, f"is not {format}: its first row is {first_row}; try without --format")
    if layout is None:
        raise DataError(path, _unknown(table))
    plan = fitting[layout]
    merged = "strand" in plan and table.sample(plan).matches("strand", NO_STRAND).all()
    return CpgTable(table, layout, plan, "merged" if merged else layout.strands)
