"""Feed damaged inputs to the readers. Each must give a sound result or a one-line error.

    NUMBA_BOUNDSCHECK=1 python tests/fuzz.py FIRST_SEED COUNT

A seed decides the reader and the input. After a crash or a hang, the last line names the seed.
"""

import faulthandler
import gzip
import json
import random
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

import fuzz_inputs as inputs
from fastmotif.engine.errors import FastmotifError
from fastmotif.engine.formats.annotation import read_features
from fastmotif.engine.formats.cpg_tables import open_cpg_table
from fastmotif.engine.formats.fasta import read_genome
from fastmotif.engine.formats.reads import ReadChoice, ReadCounts, Reader
from fastmotif.engine.formats.sheets import read_bin_table, read_sample_sheet
from fastmotif.engine.formats.site_calls import read_site_calls
from fastmotif.engine.motifs.medians import pile_medians
from fastmotif.engine.motifs.own_contigs import pile_own_contigs
from fastmotif.engine.motifs.pileup import pile_aligned
from fastmotif.engine.progress import SILENT
from fastmotif.engine.workers import thread_workers

HANG_SECONDS = 120  # the first inputs wait for the compiler


def check_counts(path):
    for batch in open_cpg_table(path).batches():
        assert ((batch.methylated >= 0) & (batch.methylated <= batch.depth) & (batch.depth > 0)).all()
        assert batch.pos.min() > 0 and all(batch.chroms[chrom] for chrom in batch.chrom)


def check_calls(path):
    for calls in read_site_calls(path):
        assert ((calls.pos > 0) & (calls.coverage > 0) & (calls.value >= 0) & np.isfinite(calls.value)).all()
        assert calls.contig.min() >= 0 and calls.contig.max() < len(calls.contigs)


def check_sheet(path):
    assert all(row.sample for row in read_sample_sheet(path))


def check_bins(path):
    assert set(read_bin_table(path, inputs.REFERENCE)) <= set(inputs.REFERENCE)


def check_features(path):
    assert all(0 < row["start"] <= row["end"] for row in read_features(path).table.to_pylist())


TABLES = {
    "counts": (inputs.COUNTS, check_counts),
    "calls": (inputs.CALLS, check_calls),
    "sheet": (inputs.SHEETS, check_sheet),
    "bins": (inputs.BINS, check_bins),
    "features": (inputs.FEATURES, check_features),
}
PILEUPS = {
    "aligned": lambda *source: pile_aligned(*source, footprints=True),
    "medians": pile_medians,
    "no reference": lambda *source: pile_own_contigs(*source, max_bases=10**6),
}
SHARES = {
    "counts": 5,
    "calls": 2,
    "sheet": 1,
    "bins": 1,
    "features": 2,
    "aligned": 5,
    "medians": 2,
    "no reference": 2,
}


def read_damaged(kind, rng, path, genome, workers):
    if kind in PILEUPS:
        path.write_bytes(inputs.damaged_bam(rng))
        reader = Reader(None if kind == "no reference" else genome, ReadChoice(), workers, SILENT)
        PILEUPS[kind](reader.each([path]), reader, ReadCounts())
    else:
        samples, check = TABLES[kind]
        text = rng.choice(samples).encode()
        path.write_bytes(inputs.damaged(gzip.compress(text, mtime=0) if rng.random() < 0.05 else text, rng))
        check(path)


def fuzz(seeds, folder):
    """How often each reader accepted, refused and failed."""
    (folder / "reference.fa").write_text("".join(f">{n}\n{bases}\n" for n, bases in inputs.REFERENCE.items()))
    genome, outcomes = read_genome(folder / "reference.fa"), Counter()
    with thread_workers(1) as workers:
        for seed in seeds:
            rng = random.Random(seed)
            (kind,) = rng.choices(list(SHARES), list(SHARES.values()))
            print(seed, kind, flush=True)
            faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
            try:
                read_damaged(kind, rng, folder / "input", genome, workers)
                outcome = "accepted"
            except Exception as error:
                outcome = "refused" if isinstance(error, FastmotifError) else "failed"
                if outcome == "failed":
                    print(f"Seed {seed}, {kind}: {traceback.format_exc(-2)}", file=sys.stderr)
            outcomes[f"{kind} {outcome}"] += 1
    return outcomes


if __name__ == "__main__":
    warnings.simplefilter("error", RuntimeWarning)  # users would see NumPy's on the terminal
    faulthandler.enable()
    first, count = map(int, sys.argv[1:])
    with tempfile.TemporaryDirectory() as name:
        outcomes = fuzz(range(first, first + count), Path(name))
    print(json.dumps(outcomes, sort_keys=True))
    sys.exit(any(outcome.endswith("failed") for outcome in outcomes))
