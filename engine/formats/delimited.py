"""Read large delimited tables into arrays, as tools, R and spreadsheets write them."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from fastmotif.engine.errors import DataError
from fastmotif.engine.formats.text import read_blocks, shown
from fastmotif.kernels import fields
from fastmotif.kernels.compile import F32, I32, Bools

BLOCK_BYTES = 1 << 23  # large enough that Python's work on each block hardly holds other threads up
HEAD_BYTES = 1 << 16
HEAD_LINES = 12  # more than any title and header

DELIMITERS = "\t;, "
# Generous, so that a number in a strange notation is reported as that, and not taken for a title.
NUMBER = r"[+-]?[.,]?\d([\d.,'\s]*[\d.])?([eE][+-]?\d+)?%?"
_is_number = re.compile(NUMBER).fullmatch
_is_remark = re.compile(r'"?(#|```|track\s+\w+=|track\s*$|browser\s)').match
BOM = "\ufeff"  # where files were joined, the second's mark is in the middle
CHROMOSOME = r"(?i)(chr)?(\d+|[XYM])"
_LINE = re.compile(rb"([^\r\n]*)(?:\r\n?|\n)")

Code = TypeVar("Code", bound=np.generic)
Plan = Mapping[str, tuple[int, int]]  # a name for each column to read: its place in a row, and its kind


def split(line: str, delimiter: str) -> list[str]:
    """The fields of a line, less padding and quotes."""
    if '"' not in line:
        return line.split() if delimiter == " " else [cell.strip() for cell in line.split(delimiter)]
    line = line.replace("\t", " ").strip() if delimiter == " " else line
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    except csv.Error:
        return [line]


def _numbers(row: list[str]) -> int:
    numbers = [cell for cell in row if _is_number(cell)]
    is_pandas_header = len(numbers) > 2 and numbers == [str(place) for place in range(len(numbers))]
    return 0 if is_pandas_header else len(numbers)


def _delimiter(lines: list[str]) -> str:
    for line in reversed(lines):  # a title may look like anything, so start from below
        if _numbers(row := split(line, "\t")) >= 2:
            # modkit used to follow ten fields split by tabs with eight split by spaces.
            return " " if _numbers(row[-1].split(" ")) > 3 else "\t"
    return max(DELIMITERS, key=lambda delimiter: sum(_numbers(split(line, delimiter)) for line in lines))


@dataclass(frozen=True)
class Rows:
    """Some rows of a table, by column."""

    path: Path
    columns: dict[str, I32]
    words: list[str]  # what the numbers in the columns of words stand for
    word_columns: list[str]  # the column that each word is from

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, name: str) -> I32:
        return self.columns[name]

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def decimals(self, name: str) -> F32:
        """A column of decimals; NaN where a row has none."""
        return self.columns[name].view(np.float32)

    def decode(self, name: str, meaning: Callable[[str], int], dtype: type[Code]) -> NDArray[Code]:
        """What each row's word means. `meaning` is asked once per distinct word."""
        pairs = zip(self.words, self.word_columns, strict=True)
        meanings = np.array([meaning(word) if column == name else 0 for word, column in pairs], dtype)
        return meanings.take(self.columns[name])

    def matches(self, name: str, pattern: str) -> Bools:
        return self.decode(name, lambda word: bool(re.fullmatch(pattern, word)), np.bool_)

    def chromosomes(self) -> tuple[list[str], I32]:
        """The distinct words of the column `chrom`, and each row's index into them."""
        names = [
            word for word, column in zip(self.words, self.word_columns, strict=True) if column == "chrom"
        ]
        if "" in names:
            raise DataError(self.path, "a row names no chromosome; fill it in or remove the row")
        if odd := [name for name in names if not name.removeprefix(BOM).isprintable()]:
            raise DataError(self.path, f"names a chromosome {shown(odd[0])}; is the file damaged?")
        if not {"Total", "total", "TOTAL"}.isdisjoint(names):
            raise DataError(self.path, "has a row of totals; remove it")
        if "chrom" not in self.word_columns[len(names) :]:
            chrom = self["chrom"]
        else:
            chrom = self.decode(
                "chrom", {word: place for place, word in enumerate(names)}.__getitem__, np.int32
            )
        return [name.removeprefix(BOM) for name in names], chrom

    def refuse(self, wrong: Bools, problem: str) -> None:
        """Raise a DataError about the first row that is `wrong`, named by its `chrom` and `start`."""
        if wrong.any():
            row = wrong.argmax()
            where = f"{self.words[self['chrom'][row]]}:{self['start'][row]}"
            raise DataError(self.path, f"the row at {shown(where)} {problem}")


@dataclass(frozen=True)
class Table:
    """A file's manner of writing, learnt from its first lines."""

    path: Path
    delimiter: str
    has_track_line: bool
    header: list[str]  # in lower case; empty where there is none
    first_row: list[str]  # empty where there is none
    row_names: bool  # whether R or pandas put a column before the others; `header` and `first_row` omit it
    preamble: int  # the lines before the first row
    head: list[memoryview] = field(repr=False)  # the first blocks, down to some rows

    def read(self, plan: Plan, *, ragged: bool = False, head_only: bool = False) -> Iterator[Rows]:
        """The planned columns of all rows, in batches. Unless `ragged`, rows must be equally long."""
        names = dict(sorted((place + self.row_names, name) for name, (place, _) in plan.items()))
        kinds = np.zeros(max(max(names) + 1, 0 if ragged else len(self.first_row) + self.row_names), np.uint8)
        kinds[list(names)] = [plan[name][1] for name in names.values()]
        layout, line = fields.Layout(kinds, ord(self.delimiter), ragged), 0
        blocks = self.head if head_only else read_blocks(self.path, BLOCK_BYTES)
        for block in blocks if self.first_row else ():
            at, end, text = 0, len(block), np.asarray(block.obj)
            while line < self.preamble and (found := _LINE.match(block, at)):
                at, line = found.end(), line + 1
            while at < end:
                # Real rows are longer than this guess. Shorter ones merely give a second batch.
                into = fields.empty_batch(len(names), (end - at) // (2 * len(kinds) + 8) + 1)
                at, lines, rows, known, fault = fields.parse_lines(text, at, layout, into)
                line += lines
                if fault != fields.NO_FAULT:
                    found, line = _LINE.match(block, at), line + 1
                    assert found  # a block ends with a line break
                    self._pass_over(found[1].decode("utf-8-sig", "replace"), line, fault, len(kinds))
                    at = found.end()
                    # Forget the words that only that line had.
                    known = int(np.searchsorted(into.words[:known, 1], found.start()))
                if rows:
                    columns, starts, stops = into.words[:known].T.tolist()
                    yield Rows(
                        self.path,
                        dict(zip(names.values(), into.values[:, :rows], strict=True)),
                        [str(block[span], "utf-8", "replace") for span in map(slice, starts, stops)],
                        [names[column] for column in columns],
                    )

    def sample(self, plan: Plan) -> Rows:
        """The planned columns of the first thousand rows or so."""
        for rows in self.read(plan, head_only=True):
            return rows
        raise DataError(self.path, "has no rows; leave it out, or make it again")

    def _pass_over(self, text: str, line: int, column: int, columns: int) -> None:
        """Accept a line that is no row if files were joined there. Otherwise say what is wrong with it."""
        row = split(text, self.delimiter)
        if (
            _is_remark(text)
            or not any(row)
            or (self.header and _names(row)[-len(self.header) :] == self.header)
        ):
            return
        expected = len(self.first_row) + self.row_names
        if column >= min(columns, len(row)):
            problem = (
                f"has {len(row)} columns where the first row has {expected}; is the file cut short or joined?"
            )
        else:
            problem = f"has {shown(row[column])} in column {column + 1}, {_number_fault(row[column])}"
        raise DataError(self.path, f"line {line} {problem}")


def _number_fault(cell: str) -> str:
    if re.fullmatch(r"-[0-9.]+", cell):
        return "but no count or position can be negative; check how the file was made"
    if re.fullmatch(r"[0-9]+", cell):
        return f"above the limit of {fields.LARGEST_WHOLE:,}"
    if re.fullmatch(r"[\d.]+[eE]\+?\d+", cell):
        return "which has lost digits; write whole numbers in full"
    return "where a whole number belongs; write it with digits alone"


def _names(row: list[str]) -> list[str]:
    return [cell.lower().lstrip("# ") for cell in _trimmed(row)]


def _trimmed(row: list[str]) -> list[str]:
    while row and not row[-1]:
        row = row[:-1]
    return row


def open_table(path: Path) -> Table:
    """Find a table's delimiter, header and first row."""
    head: list[memoryview] = []

    def head_lines(blocks: Iterator[memoryview]) -> Iterator[str]:
        for block in blocks:
            head.append(block)
            yield from (line[1].decode(errors="replace") for line in _LINE.finditer(block))

    with closing(read_blocks(path, HEAD_BYTES)) as blocks:
        numbered = enumerate(head_lines(blocks))
        lines: dict[int, str] = {}
        has_track_line, last_remark = False, ""
        for number, line in islice(numbered, 100_000):
            if _is_remark(line):
                has_track_line |= line.lstrip('"').startswith("track")
                last_remark = last_remark if lines else line
            elif line.strip(" \t,;"):
                lines[number] = line
                if len(lines) == HEAD_LINES:
                    break
    delimiter = _delimiter(list(lines.values()))
    above: list[list[str]] = []
    for number, line in lines.items():
        row = split(line, delimiter)
        # One number is enough: a first row with a bad cell must be refused, not passed over.
        if _numbers(row) and (len(_trimmed(row)) > 2 or (len(row) > 2 and re.fullmatch(CHROMOSOME, row[0]))):
            header = _header(above, len(_trimmed(row)))
            if not header and len(names := _names(split(last_remark, delimiter))) == len(row):
                header = names
            row = row[: max(len(_trimmed(row)), len(header))]
            # write.table gives its row numbers no title, and the chromosome comes after them.
            untitled = (
                len(header) == len(row) - 1 and row[0].isdecimal() and not re.fullmatch(r"\d{3,}", row[1])
            )
            row_names = untitled or header[:1] == [""]
            header = header[header[:1] == [""] :]
            return Table(path, delimiter, has_track_line, header, row[row_names:], row_names, number, head)
        above.append(_names(row))
    if len(lines) > 1:
        start = shown(min(lines.items())[1])
        raise DataError(path, f"is not a table of positions and numbers: it starts {start}")
    return Table(path, delimiter, has_track_line, _header(above, 0), [], False, 0, head)


def _header(above: list[list[str]], columns: int) -> list[str]:
    """Of the lines above the rows, the last of those that name most columns. Titles and units name fewer."""
    return max(reversed(above), key=lambda names: min(sum(map(bool, names)), columns), default=[])
