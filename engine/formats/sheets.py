"""Small tables that people keep in spreadsheets: sample sheets, and bins made elsewhere."""

import os
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from fastmotif.engine.errors import DataError
from fastmotif.engine.formats.delimited import DELIMITERS, split
from fastmotif.engine.formats.fasta import fasta_records
from fastmotif.engine.formats.names import sample_name
from fastmotif.engine.formats.text import read_lines, shown
from fastmotif.engine.formats.tsv import FORMULA

Sex = Literal["male", "female"]
Row = tuple[int, list[str]]  # a line's number, and its cells

TITLE_LINES = 100  # how far down a header or a first row may be
MISSING = {"", ".", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none", "unknown"}
SPREADSHEET_ERROR = r"#(DIV/0!|VALUE!|REF!|NAME\?|NUM!)"
_is_spreadsheet_error = re.compile(SPREADSHEET_ERROR).fullmatch
_is_guarded = re.compile(f"'{FORMULA}").match
_is_comment = re.compile(f"(?!{SPREADSHEET_ERROR})#").match
SEXES: dict[str, Sex | None] = {
    **dict.fromkeys(("m", "male", "man", "xy"), "male"),
    **dict.fromkeys(("f", "female", "woman", "xx"), "female"),
    **dict.fromkeys((*MISSING, "u", "other"), None),
}
# The titles that a column may have, best first, less case and punctuation.
SHEET_TITLES = (
    ("sample", "sampleid", "samplename", "samples", "name", "id"),
    ("file", "path", "filename", "filepath", "files"),
    ("sex", "gender"),
    ("group", "groups"),
)
CONTIG_TITLES = ("contig", "contigid", "contigname", "scaffold", "sequenceid")
BIN_TITLES = ("bin", "binid", "binname", "cluster", "clusterid", "clustername", "mag")
FASTA_NAME = re.compile(r"(.+)\.(fa|fasta|fna|fas)(\.gz)?", re.IGNORECASE)
# What MetaBAT and others call the contigs that they left out.
_is_unbinned = re.compile(r"(.*\.)?(unbinned|unassigned|noclass|tooShort|lowDepth)", re.IGNORECASE).fullmatch


class SheetRow(NamedTuple):
    sample: str
    file: Path | None
    sex: Sex | None
    group: str | None


def _read_rows(path: Path, fit: Callable[[list[str]], int]) -> tuple[list[Row], list[Row]]:
    """The rows above the table, and the table. It starts at the first line with the best `fit`, if any."""
    lines = [(number, line) for number, line in read_lines(path) if not line.startswith("```")]
    starts = [
        (delimiter == " ", -fit(cells), number, DELIMITERS.index(delimiter))
        for number, line in lines[:TITLE_LINES]
        for delimiter in DELIMITERS
        if fit(cells := _cells(line, delimiter))
    ]
    if not starts:
        return [], []
    *_, first, choice = min(starts)
    delimiter = DELIMITERS[choice]
    rows: list[Row] = []
    unfinished = ""
    for number, line in lines:
        line = unfinished + line
        # A quoted cell may hold line breaks.
        is_open = line.count('"') % 2 and re.search(f'(^|{delimiter})"([^"]|"")*$', line)
        unfinished = f"{line} " if is_open else ""
        if not unfinished and any(cells := _cells(line, delimiter)):
            rows.append((number, cells))
        elif len(unfinished) > 1 << 15:  # the most that a spreadsheet's cell holds
            break
    if unfinished:
        raise DataError(path, f"a quotation mark is never closed in {shown(unfinished)}; close or remove it")
    start = sum(number < first for number, _ in rows)
    return rows[:start], [
        *rows[start : start + 1],
        *(r for r in rows[start + 1 :] if not _is_comment(r[1][0])),
    ]


def _cells(line: str, delimiter: str) -> list[str]:
    # Our own tables guard text that looks like a formula with an apostrophe.
    return [cell[1:] if _is_guarded(cell) else cell for cell in split(line, delimiter)]


def _column(header: Sequence[str], titles: Sequence[str]) -> int | None:
    plain = [re.sub(r"[\W_]", "", cell.lower()) for cell in header]
    return next((plain.index(title) for title in titles if title in plain), None)


def _cell(path: Path, row: Row, column: int | None) -> str:
    number, cells = row
    text = cells[column] if column is not None and column < len(cells) else ""
    if "\ufffd" in text:
        raise DataError(path, f"line {number} has {shown(text)}, which is not UTF-8; save it as CSV UTF-8")
    if _is_spreadsheet_error(text):
        raise DataError(path, f"line {number} has the spreadsheet error {text}; mend the cell")
    return text


def read_sample_sheet(path: Path) -> list[SheetRow]:
    """Read a table with the columns `sample` or `file`, and optionally `sex` and `group`, in any order.

    A relative file is looked for beside the sheet, then in the working folder.
    """
    _, table = _read_rows(path, _sheet_titles)
    if not table:
        problem = "has no header that names a file column, or a sample column with sex or group"
        raise DataError(path, f"{problem}; add one, such as: sample,file,sex,group")
    (_, header), *rows = table
    columns = [_column(header, titles) for titles in SHEET_TITLES]
    for titles, column in zip(SHEET_TITLES, columns, strict=True):
        if column is not None and header[column].lower() in (cell.lower() for cell in header[column + 1 :]):
            raise DataError(path, f"has two {titles[0]} columns; remove or rename one")
    samples: dict[str, SheetRow] = {}
    groups: dict[str, str] = {}  # "Blood" and "blood" are one group
    for row in rows:
        line, cells = row
        if cells == header:
            continue
        if any(cells[len(header) :]):
            raise DataError(
                path, f"line {line} has more cells than the header; quote any that holds a delimiter"
            )
        sample, file, sex, group = (_cell(path, row, column) for column in columns)
        if not (sample or file):
            raise DataError(path, f"line {line} names no sample; fill it in or remove the row")
        if sex.lower() not in SEXES:
            raise DataError(path, f"line {line} gives the sex as {shown(sex)}; write male, female or nothing")
        located = _locate(file, path.parent) if file else None
        group = " ".join(unicodedata.normalize("NFC", group).split())
        entry = SheetRow(
            unicodedata.normalize("NFC", sample) or sample_name(located or Path()),
            located,
            SEXES[sex.lower()],
            None if group.lower() in MISSING else groups.setdefault(group.casefold(), group),
        )
        if samples.setdefault(entry.sample, entry) != entry:
            raise DataError(
                path, f"line {line} lists sample {shown(entry.sample)} again; rename or remove one"
            )
    if not samples:
        raise DataError(path, "lists no samples; add a row for each")
    return list(samples.values())


def _sheet_titles(cells: list[str]) -> int:
    """How many columns a header names. "Sample sheet" splits at its space, so that word alone is too few."""
    sample, file, sex, group = (_column(cells, titles) is not None for titles in SHEET_TITLES)
    return sample + file + sex + group if file or (sample and (sex or group or len(cells) == 1)) else 0


def _locate(file: str, folder: Path) -> Path:
    spellings = [Path(os.path.expanduser(name)) for name in (file, file.replace("\\", "/"))]  # noqa: PTH111
    places = [base / name for name in spellings for base in (folder, Path())]
    return next((place for place in places if os.path.exists(place)), places[0])  # noqa: PTH110


def read_bin_table(path: Path, contigs: Collection[str]) -> dict[str, str]:
    """The bin of each binned contig, from a table with or without a header, or a folder of FASTA files."""
    known = set(contigs)
    bins: dict[str, str] = {}
    for where, name, bin_name in _fasta_bins(path) if path.is_dir() else _table_bins(path, known):
        contig = _contig(name)
        if contig not in known:
            problem = "is not in the reference; give the assembly that was binned"
            raise DataError(path, f"{where} names contig {shown(contig)}, which {problem}")
        if bin_name.lower() in MISSING or _is_unbinned(bin_name):
            continue
        if bins.setdefault(contig, bin_name) != bin_name:
            both = f"{shown(bins[contig])} and {shown(bin_name)}"
            raise DataError(path, f"{where} puts contig {shown(contig)} in both {both}; keep one")
    if not bins:
        cure = "give a table of contig and bin, or a folder of FASTA files"
        raise DataError(path, f"puts no contig in a bin; {cure}")
    return bins


def _contig(name: str) -> str:
    """Binners often keep the description that follows a name in a FASTA file."""
    return (name.removeprefix(">").split() or [""])[0]


def _fasta_bins(folder: Path) -> Iterator[tuple[str, str, str]]:
    for file in sorted(folder.iterdir()):
        if (name := FASTA_NAME.fullmatch(file.name)) and not file.name.startswith("."):
            yield from ((file.name, contig, name[1]) for contig, _ in fasta_records(file))


def _table_bins(path: Path, known: set[str]) -> Iterator[tuple[str, str, str]]:
    def fit(cells: list[str]) -> int:
        if _column(cells, CONTIG_TITLES) is not None and _column(cells, BIN_TITLES) is not None:
            return 2
        return len(cells) > 1 and any(_contig(cell) in known for cell in cells)

    above, rows = _read_rows(path, fit)
    if not rows:
        problem = "names no contig of the reference beside a bin"
        raise DataError(path, f"{problem}; give the assembly that was binned")
    header = rows[0] if fit(rows[0][1]) == 2 else above[-1] if above else (0, [])
    rows = [row for row in rows if row[1] != header[1]]
    contig, bin_column = _column(header[1], CONTIG_TITLES), _column(header[1], BIN_TITLES)
    filled = sorted({place for _, cells in rows for place, cell in enumerate(cells) if cell})
    if contig is None:  # contigs and bins may both be called 1, 2, 3, but contigs do not repeat
        contig = max(
            filled, key=lambda c: len(known & {_contig(r[c]) for _, r in rows if c < len(r)}), default=0
        )
    if bin_column is None:
        others = [place for place in filled if place != contig]
        if len(others) != 1:
            cure = "keep two, or head them contig and bin"
            raise DataError(path, f"does not say which column is the bin; {cure}")
        bin_column = others[0]
        if _cell(path, header, bin_column) in {_cell(path, row, bin_column) for row in rows} - {""}:
            rows.insert(0, header)  # no header after all, but a contig that the reference lacks
    return ((f"line {row[0]}", _cell(path, row, contig), _cell(path, row, bin_column)) for row in rows)
