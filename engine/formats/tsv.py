"""The tables that people read: tab-separated, with a header, and safe in a spreadsheet."""

import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

# A spreadsheet would run text that starts so. A lone sign is a strand, and harmless.
FORMULA = r"'*(?:[=@\t\r]|[+\-][\s\S])"
_is_formula = re.compile(FORMULA).match


def cell(value: object) -> str:
    """A value as a table shows it. Text that looks like a formula gains a leading apostrophe."""
    if isinstance(value, str):
        return f"'{value}" if _is_formula(value) else value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.6g}"
    return "" if value is None else str(value)


def write_rows(path: Path, rows: Iterable[Iterable[object]], delimiter: str = "\t") -> None:
    # Python 3.11's csv module would leave a carriage return unquoted.
    needs_quotes = re.compile(f'[{delimiter}"\r\n]').search

    def field(value: object) -> str:
        text = cell(value)
        return '"' + text.replace('"', '""') + '"' if isinstance(value, str) and needs_quotes(text) else text

    with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
        file.writelines(delimiter.join(map(field, row)) + "\n" for row in rows)


def write_tsv(path: Path, table: pa.Table) -> None:
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
    write_rows(path, [table.column_names, *rows])


def read_tsv(path: Path, types: Mapping[str, str]) -> pa.Table:
    """Read back what `write_tsv` wrote. The stored types keep a sample named 007 from becoming 7."""
    table = pyarrow.csv.read_csv(
        path,  # never a Python object, which Arrow's threads could let go of while the interpreter exits
        read_options=pyarrow.csv.ReadOptions(use_threads=False),
        parse_options=pyarrow.csv.ParseOptions(delimiter="\t", newlines_in_values=True),
        convert_options=pyarrow.csv.ConvertOptions(
            column_types={name: pa.type_for_alias(alias) for name, alias in types.items()},
            include_columns=list(types),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    if b"'" not in path.read_bytes():
        return table
    import pyarrow.compute as pc  # slow to load, and seldom needed

    columns = [
        pc.replace_substring_regex(column, f"^'({FORMULA})", r"\1") if column.type == pa.string() else column
        for column in table.columns
    ]
    return pa.table(columns, names=table.column_names)
