"""The user's ranges, as keys: features, sites to leave out, and targets."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastmotif.engine.cohort.arrays import spans
from fastmotif.engine.cohort.chromosomes import Chromosomes
from fastmotif.engine.errors import DataError
from fastmotif.engine.formats.annotation import read_features, same_build
from fastmotif.engine.formats.text import shown
from fastmotif.kernels.compile import I64


class Ranges(NamedTuple):
    """Inclusive ranges of keys. Those on a chromosome that the cohort lacks are negative."""

    start: I64
    end: I64


class FeatureFile(NamedTuple):
    path: Path
    table: pa.Table

    def ranges(self, chromosomes: Chromosomes, must_share: bool = True) -> Ranges:
        numbers = chromosomes.number_column(self.table["chrom"])
        if must_share and (numbers < 0).all():
            theirs, ours = shown(self.table["chrom"][0].as_py()), shown(chromosomes.names[0])
            problem = f"shares no chromosome with the counts ({theirs} here, {ours} there)"
            raise DataError(self.path, f"{problem}; give one for the same genome, with the same names")
        return Ranges(*((numbers << 32) + self.table[name].to_numpy() for name in ("start", "end")))


def read_feature_files(
    paths: list[list[Path]], named: list[bool], build: str | None
) -> list[list[FeatureFile]]:
    """Read lists of files, all of which must be for one genome build."""
    stated_by = "the counts are"
    lists: list[list[FeatureFile]] = [[] for _ in paths]
    for files, own_paths, own_named in zip(lists, paths, named, strict=True):
        for path in own_paths:
            features = read_features(path, named=own_named)
            if features.build and build and not same_build(features.build, build):
                problem = f"is for genome build {features.build}, but {stated_by} for {build}"
                raise DataError(path, f"{problem}; give files of one build")
            if features.build and not build:
                build, stated_by = features.build, f"{path} is"
            files.append(FeatureFile(path, features.table))
    return lists


def overlaps(queries: Ranges, features: Ranges) -> tuple[I64, I64]:
    """The pairs of a query and a feature that overlap. It is quickest where the queries are the shorter."""
    order = np.argsort(queries.start, kind="stable")
    first = np.searchsorted(np.maximum.accumulate(queries.end[order]), features.start)
    counts = np.maximum(np.searchsorted(queries.start[order], features.end, side="right") - first, 0)
    feature = np.repeat(np.arange(len(counts)), counts)
    query = order[spans(first, counts)]
    touching = queries.end[query] >= features.start[feature]
    return query[touching], feature[touching]


def listed(rows: int, row: I64, names: pa.Array) -> pa.Array:
    """For each of `rows`, its distinct names in order, joined by commas; null where there are none."""
    pairs = pa.table({"row": row, "name": names}).sort_by([("row", "ascending"), ("name", "ascending")])
    row, names = pairs["row"].to_numpy(), pairs["name"].combine_chunks()
    new = np.ones(len(row), bool)
    if len(row):
        new[1:] = (np.diff(row) > 0) | pc.not_equal(names[1:], names[:-1]).to_numpy(zero_copy_only=False)
    offsets = np.searchsorted(row[new], np.arange(rows + 1)).astype(np.int32)
    lists = pa.ListArray.from_arrays(offsets, names.filter(new), mask=pa.array(np.diff(offsets) == 0))
    return pc.binary_join(lists, ",")


def merged_bounds(files: list[FeatureFile], chromosomes: Chromosomes) -> I64:
    """Rising bounds: a CpG touches the files' ranges if an odd number of them are at or before it."""
    parts = [file.ranges(chromosomes) for file in files]
    # A variant in the G spoils the CpG as one in the C does.
    start = np.sort(np.concatenate([part.start for part in parts])) - 1
    end = np.sort(np.concatenate([part.end for part in parts])) + 1
    apart = np.flatnonzero(start[1:] > end[:-1])
    return np.column_stack([start[np.append(0, apart + 1)], end[np.append(apart, -1)]]).ravel()
