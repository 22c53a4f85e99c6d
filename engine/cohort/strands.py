"""Make one site of a CpG's two cytosines, in files that do not say which strand a row is on.

Either a reference or the cohort gives a map of the CpGs: the sorted keys of their Cs, in a file.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastmotif.engine.cohort.arrays import among, map_bytes, map_numbers
from fastmotif.engine.cohort.chromosomes import Chromosomes, renumber
from fastmotif.engine.cohort.ingest import Reading, Stored, write_sample
from fastmotif.engine.cohort.model import SavedModel
from fastmotif.engine.cohort.store import Store, Window, cut, take_rows
from fastmotif.engine.errors import DataError
from fastmotif.engine.formats.fasta import fasta_records as fasta_records
from fastmotif.engine.workers import Workers
from fastmotif.kernels.compile import I64, Bools
from fastmotif.kernels.counts import Rows

LEAST_ON_CPGS = 0.8  # a sample's own variants make a few new CpGs; a wrong build or a shift, half or more
BASES_AT_ONCE = 1 << 22


class CpgMap(NamedTuple):
    path: Path
    reference: Path | None


def map_from_reference(path: Path, reference: Path, chromosomes: Chromosomes) -> tuple[CpgMap, int]:
    """The map, and the number of the cohort's chromosomes that the reference has."""
    spill = path.with_suffix(".unsorted")
    places: dict[int, tuple[int, int]] = {}
    with spill.open("wb") as file:
        for name, letters in fasta_records(reference):
            if (number := chromosomes.number(name)) >= 0:
                start = file.tell()
                for first in range(0, len(letters), BASES_AT_ONCE):
                    bases = np.frombuffer(letters[first : first + BASES_AT_ONCE + 1].upper(), np.uint8)
                    found = np.flatnonzero((bases[:-1] == ord("C")) & (bases[1:] == ord("G")))
                    file.write((found + (number << 32) + first + 1).tobytes())
                places[number] = start, file.tell()
    with path.open("wb") as file:
        for number in sorted(places):
            file.write(map_bytes(spill)[slice(*places[number])].data)
    return CpgMap(path, reference), len(places)


def map_from_cohort(
    path: Path, store: Store, unlabelled: Bools, model: SavedModel | None, window_bytes: int, workers: Workers
) -> tuple[CpgMap, int]:
    """The map, and the number of Gs. A cytosine is a G if it follows a C, and no file knows it for a C."""
    last_c, gs = -2, 0
    windows = cut(store.tile_bytes, window_bytes)
    with path.open("wb") as file:
        for keys, known in workers.map(partial(_cytosines, store, unlabelled, model), windows):
            keys, known = np.append(last_c, keys[keys > last_c]), np.append(True, known[keys > last_c])
            place = np.arange(len(keys))
            begins_run = known | (np.diff(keys, prepend=-9) != 1)
            cs = keys[(place - np.maximum.accumulate(place * begins_run)) % 2 == 0]
            file.write(cs[1:].tobytes())
            last_c, gs = cs[-1], gs + len(keys) - len(cs)
    return CpgMap(path, None), gs


def _cytosines(
    store: Store, unlabelled: Bools, model: SavedModel | None, window: Window
) -> tuple[I64, Bools]:
    sites = store.sites(window)
    keys = sites.key
    known = (
        keys[:0]
        if unlabelled.all()
        else keys[~np.logical_and.reduceat(unlabelled[sites.sample], sites.start[:-1])]
    )
    if model:
        near = np.union1d(keys - 1, keys)
        known = np.union1d(known, near[among(near, model.keys)])
        keys = np.union1d(keys, known)
    return keys, among(keys, known)


class Settling(NamedTuple):
    sample: int
    reading: Reading  # where the new counts go
    stored: Stored
    numbers: I64  # the cohort's number for each of the sample's chromosomes


def settle_strands(store: Store, cpgs: CpgMap, task: Settling) -> tuple[Stored, int]:
    """Write the sample again with its Gs moved down. Returns the number of rows that were on no CpG too."""
    stored, dropped, absent = task.stored, 0, 0
    own_numbers = np.zeros(task.numbers.max() + 1, np.int64)
    own_numbers[task.numbers] = np.arange(len(task.numbers))

    def moved() -> Iterator[Rows]:
        nonlocal dropped, absent
        for rows in filter(lambda rows: len(rows.key), store.chunks(task.sample)):
            everywhere = map_numbers(cpgs.path)
            cs = everywhere[slice(*np.searchsorted(everywhere, [rows.key[0] - 1, rows.key[-1] + 1]))]
            past_c = rows.key - np.append(-2, cs)[np.searchsorted(cs, rows.key, side="right")]
            on_cpg = past_c <= (stored.strands == "unlabelled")
            rows = rows._replace(key=rows.key - past_c * on_cpg)
            if not on_cpg.all():
                # Is it on a contig that the reference lacks, such as a spike-in?
                stray = rows.key[~on_cpg] >> 32 << 32
                absent += np.sum(
                    np.diff(np.searchsorted(everywhere, [stray, stray + (1 << 32)]), axis=0) == 0
                )
                dropped += len(stray)
                rows = take_rows(rows, on_cpg)
            yield rows._replace(key=renumber(rows.key, own_numbers))

    settled = write_sample(moved(), task.reading, stored.chromosomes, stored.format, stored.strands)
    judged = stored.sites - absent
    if cpgs.reference and (not settled.sites or dropped - absent > (1 - LEAST_ON_CPGS) * judged):
        share = 1 - min((dropped - absent) / judged, 1) if judged > 0 else 0
        raise DataError(
            task.reading.paths[0],
            f"only {share:.0%} of its rows lie on a CpG of {cpgs.reference}; it is on another build, is "
            "shifted by one base, or holds other cytosines; give the right reference, and CpG rows only",
        )
    return settled, dropped


def strand_sentence(stored: Sequence[Stored], cpgs: CpgMap, gs: int) -> list[str]:
    """How the strands were settled, where there was anything to settle."""
    files = sum(own.strands == "unlabelled" for own in stored)
    if not files or not gs:
        return []
    how = (
        "by the reference"
        if cpgs.reference
        else "by pairing the cohort's adjacent rows; --reference is exact"
    )
    return [
        f"The rows of {files:,} of the files name no strand. Each CpG's two strands were made one site {how}."
    ]
