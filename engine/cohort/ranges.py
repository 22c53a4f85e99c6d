"""The counts and the model of a stretch of the genome, for plots."""

import json
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fastmotif.engine.cohort.chromosomes import POSITION, Chromosomes
from fastmotif.engine.cohort.distribution import level_band
from fastmotif.engine.cohort.loading import COUNTS, NAMES
from fastmotif.engine.cohort.model import MODEL, open_model
from fastmotif.engine.cohort.store import Store, Window, select
from fastmotif.engine.errors import DataError
from fastmotif.engine.formats.results import Result
from fastmotif.engine.formats.text import shown
from fastmotif.kernels.counts import TILE_BITS

PROFILED = 12  # regions drawn in a report
LEAST_FLANK, MOST_FLANK = 500, 5000  # bases either side of a region
MOST_PROFILE_SITES = 600  # more would not show in a figure


@dataclass(frozen=True)
class CohortRange:
    counts: pa.Table
    """sample, pos, methylated and depth."""
    model: pa.Table
    """pos, group, sex, samples, mu and sigma: a row for each site and set of comparable samples."""
    strata: dict[str, tuple[str | None, str | None]]
    """The group and sex of each sample."""

    def model_for(self, sample: str) -> pa.Table:
        """The rows of `model` that a sample was compared with."""
        group, sex = self.strata[sample]
        own_group = pc.is_in(self.model["group"], pa.array([group], pa.string()))
        return self.model.filter(
            pc.and_(own_group, pc.is_in(self.model["sex"], pa.array([None, sex], pa.string())))
        )


class _Reader:
    def __init__(self, result: Result) -> None:
        self.folder, self.store = result.folder, Store(result.folder / COUNTS)
        if not (self.store.folder / NAMES).exists():
            raise DataError(
                result.folder, "this result holds no counts; give the whole result of cohort or score"
            )
        names = json.loads((self.store.folder / NAMES).read_text())
        self.samples, self.chromosomes = pa.array(names["samples"]), Chromosomes(names["chromosomes"])
        self.row_groups = np.array(open_model(result.folder / MODEL).recipe.row_groups, np.int64).reshape(
            -1, 2
        )
        self.model = pq.ParquetFile(result.folder / MODEL)
        described = result.table("samples").to_pylist()
        self.strata = {row["sample"]: (row["group"], row["sex"]) for row in described}

    def load(self, chrom: str, start: int, end: int) -> CohortRange:
        if (number := self.chromosomes.number(chrom)) < 0:
            raise DataError(
                self.folder,
                f"has no chromosome {shown(chrom)}; it has {shown(', '.join(self.chromosomes.names))}",
            )
        first, last = (number << 32 | min(max(pos, 0), POSITION) for pos in (start, max(start, end)))
        tiles = np.searchsorted(self.store.tiles, [first >> TILE_BITS, (last >> TILE_BITS) + 1])
        sites = self.store.sites(Window(*tiles.tolist()))
        sites = select(sites, (sites.key >= first) & (sites.key <= last))
        counts = {
            "sample": self.samples.take(sites.sample),
            "pos": np.repeat(sites.key & POSITION, np.diff(sites.start)),
        }
        counts |= {"methylated": sites.methylated, "depth": sites.depth}
        groups = np.flatnonzero((self.row_groups[:, 1] >= first) & (self.row_groups[:, 0] <= last))
        columns = ["chrom", "pos", "group", "sex", "samples", "mu", "sigma"]
        model = self.model.read_row_groups(groups.tolist(), columns, use_threads=False)
        keys = self.chromosomes.number_column(model["chrom"]) << 32 | model["pos"].to_numpy()
        return CohortRange(
            pa.table(counts), model.filter((keys >= first) & (keys <= last)).select(columns[1:]), self.strata
        )


def load_range(result: Result, chrom: str, start: int, end: int) -> CohortRange:
    """Every sample's counts, and the model, from `start` to `end` (1-based, inclusive) of a stored result."""
    return _Reader(result).load(chrom, start, end)


def region_profiles(result: Result, regions: pa.Table) -> pa.Table:
    """The patient's counts and the cohort's band at each site in and around the top regions."""
    whole, levels = ("region", "pos", "methylated", "depth"), ("mu", "low", "high")
    schema = pa.schema(dict.fromkeys(whole, pa.int64()) | dict.fromkeys(levels, pa.float64()))
    parts, reader = [schema.empty_table()], _Reader(result)
    for number, region in enumerate(regions.slice(0, PROFILED).to_pylist()):
        flank = min(max(region["end"] - region["start"], LEAST_FLANK), MOST_FLANK)
        found = reader.load(region["chrom"], region["start"] - flank, region["end"] + flank)
        model = found.model_for(region["sample"])
        model = model[:: len(model) // MOST_PROFILE_SITES + 1]
        own = found.counts.filter(pc.equal(found.counts["sample"], region["sample"]))
        own = own.take(pc.index_in(model["pos"], own["pos"]))
        counts = (own[name].fill_null(0) for name in ("methylated", "depth"))
        band = level_band(model["mu"].to_numpy(), model["sigma"].to_numpy())
        parts.append(
            pa.table([np.full(len(model), number), model["pos"], *counts, model["mu"], *band], schema=schema)
        )
    return pa.concat_tables(parts)
