"""BOREALIS's own tables: a model CSV for each chromosome, and a table for each sample and chromosome."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from fastmotif.engine.cohort.arrays import Records
from fastmotif.engine.cohort.chromosomes import POSITION
from fastmotif.engine.errors import DataError
from fastmotif.engine.formats.delimited import open_table
from fastmotif.engine.formats.file_names import file_stems
from fastmotif.engine.formats.tsv import cell
from fastmotif.kernels.compile import F64, I64

FOLDER = "borealis"
MODEL_COLUMNS = {"chr": pa.string(), "pos": pa.float64(), "mu": pa.float64(), "theta": pa.float64()}
CLEAR_EFFECT = 0.1  # BOREALIS leaves isHypo NA up to here
LONGEST_NAME = 100  # two such fit in a file's name


class Name(NamedTuple):
    text: str
    stem: str  # for a file


def with_stems(names: Sequence[str]) -> list[Name]:
    return list(map(Name, names, file_stems(name[:LONGEST_NAME] for name in names)))


def append_model(folder: Path, keys: I64, mu: F64, sigma: F64, chromosomes: list[Name], group: Name) -> None:
    for chromosome, part in _by_chromosome(keys, chromosomes):
        path = folder / f"CpG_model_{f'{group.stem}_' if group.text else ''}{chromosome.stem}.csv"
        columns = {"pos": keys[part] & POSITION, "mu": mu[part], "theta": sigma[part]}
        _append(path, chromosome.text, columns, ",")


def write_sample_tables(folder: Path, sample: Name, rows: Records, chromosomes: list[Name]) -> None:
    """`rows` are all of a sample's tests on some chromosomes, by position."""
    for chromosome, own in _by_chromosome(rows["key"], chromosomes):
        part = rows[own][np.argsort(rows["p"][own], kind="stable")]
        pos, effect = part["key"] & POSITION, part["methylated"] / part["depth"] - part["mu"]
        verdict = pa.array(["NA", "TRUE", "FALSE"]).take(
            (effect < -CLEAR_EFFECT) + 2 * (effect > CLEAR_EFFECT)
        )
        columns = {"pos": pos, "pos.1": pos, "x": part["methylated"], "n": part["depth"], "mu": part["mu"]}
        columns |= {"theta": part["sigma"], "pVal": part["p"], "isHypo": verdict, "effSize": effect}
        path = folder / f"borealis_{sample.stem}_{chromosome.stem}_DMLs.tsv"
        _append(path, chromosome.text, columns, "\t", afresh=True)


def _by_chromosome(keys: I64, chromosomes: list[Name]) -> Iterator[tuple[Name, slice]]:
    for first, end in pairwise(np.flatnonzero(np.diff(keys >> 32, prepend=-1, append=-1))):
        yield chromosomes[keys[first] >> 32], slice(first, end)


def _append(
    path: Path, chromosome: str, columns: Mapping[str, Any], delimiter: str, afresh: bool = False
) -> None:
    table = pa.table({"chr": pa.repeat(cell(chromosome), len(columns["pos"])), **columns})
    quoting = "needed" if {delimiter, '"'} & set(chromosome) else "none"
    with path.open("wb" if afresh else "ab") as file:
        if not file.tell():
            file.write(f"{delimiter.join(table.column_names)}\n".encode())
        options = pyarrow.csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style=quoting)
        pyarrow.csv.write_csv(table, file, options)


def read_borealis_model(path: Path) -> pa.Table:
    """chrom, pos, mu, sigma and samples (0, as the CSV does not say), of the sites that have a fit."""
    head = open_table(path)
    if not set(MODEL_COLUMNS) <= set(head.header):
        cure = "give the result of fastmotif cohort first, or BOREALIS's CSV with chr, pos, mu and theta"
        raise DataError(path, f"is no model; {cure}")
    try:
        table = pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=head.delimiter),
            pyarrow.csv.ConvertOptions(column_types=MODEL_COLUMNS, include_columns=[*MODEL_COLUMNS]),
        ).drop_null()
    except (pa.ArrowInvalid, pa.ArrowKeyError) as error:
        raise DataError(path, f"is not as BOREALIS writes it ({error}); give its CSV unchanged") from error
    pos, mu, sigma = (table[name].to_numpy() for name in ("pos", "mu", "theta"))
    sound = (
        (pos >= 1) & (pos < 2**31) & (pos % 1 == 0) & (mu >= 0) & (mu <= 1) & (sigma >= 0) & (sigma < np.inf)
    )
    if not len(table) or not sound.all():
        raise DataError(path, "needs rows with a position, a mu from 0 to 1 and a theta from 0 up; check it")
    columns = {"chrom": table["chr"], "pos": pos.astype(np.int64), "mu": mu, "sigma": sigma}
    return pa.table(columns | {"samples": np.zeros(len(table), np.int32)})
