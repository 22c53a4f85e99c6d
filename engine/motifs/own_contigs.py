"""A pileup without a reference: the reads are their own contigs."""

import zlib
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from fastmotif.engine.formats.bam import BamStream
from fastmotif.engine.formats.fasta import GAP, Genome
from fastmotif.engine.formats.reads import Batch, ReadCounts, Reader
from fastmotif.engine.motifs.pileup import Pileup, finish, new_tally
from fastmotif.engine.workers import Workers
from fastmotif.kernels.bam import USABLE
from fastmotif.kernels.overlaps import SHORTEST_NEW, UNKNOWN, ReadPool, fold_reads, unpack_reads

MOST_SEED_SLOTS = 1 << 23


def pile_own_contigs(
    streams: Iterable[BamStream], reader: Reader, counts: ReadCounts, max_bases: int
) -> Pileup:
    """Use the reads up to the one that reaches `max_bases`."""
    pools, names = [], []
    for pool, batch_names in (part for stream in streams for part in reader.process(stream, _unpack, counts)):
        pools.append(pool)
        names += batch_names
        if counts.bases > max_bases:
            counts.stopped_early = True
            break
    bounds = np.concatenate([[0], *(np.diff(pool.bounds) for pool in pools)]).cumsum()
    counts.reads = min(int(np.searchsorted(bounds, max_bases)), len(names))
    counts.bases = int(bounds[counts.reads])
    _, bases, levels, passes = zip(*pools, strict=True)
    pool = ReadPool(bounds[: counts.reads + 1], np.concatenate(bases), np.hstack(levels), np.hstack(passes))
    del pools, bases, levels
    reader.progress.stage("Joining reads that overlap")
    return _fold(pool, names, reader.workers)


def _unpack(batch: Batch) -> tuple[ReadPool, list[str]]:
    reads = batch.reads[batch.reads["state"] == USABLE]
    bounds = np.concatenate([[0], reads["length"]]).cumsum()
    levels, passes = np.zeros((2, bounds[-1]), np.uint8), np.zeros((2, len(reads)), np.int64)
    unpack_reads(batch.data, reads, pool := ReadPool(bounds, np.empty(bounds[-1], np.uint8), levels, passes))
    return pool, [
        str(batch.data[at:end].data, "utf-8", "replace") for at, end in reads[["name_at", "name_end"]]
    ]


def _fold(pool: ReadPool, names: list[str], workers: Workers) -> Pileup:
    lengths, total = np.diff(pool.bounds), int(pool.bounds[-1])
    # The best reads go first, and become the contigs. Checksums break ties, so the file's order is moot.
    checksums = [
        zlib.crc32(pool.levels[:, start:end].tobytes()) for start, end in pairwise(pool.bounds.tolist())
    ]
    order = np.lexsort((np.array(checksums), -lengths, -pool.passes[:, : len(lengths)].sum(axis=0)))
    contigs = np.empty((len(lengths) + total // SHORTEST_NEW, 4), np.int64)
    tally = new_tally(np.full(total + GAP * (len(contigs) + 1), UNKNOWN, np.uint8), footprints=True)
    seeds = np.zeros(min(1 << total.bit_length(), MOST_SEED_SLOTS), np.int64)
    starts, sizes, reads, offsets = contigs[: fold_reads(pool, order, GAP, seeds, tally, contigs)].T.copy()
    genome = Genome(
        [names[read] for read in reads], starts, sizes, tally.genome[: starts[-1] + sizes[-1] + GAP]
    )
    return replace(
        finish(genome, tally, workers), offsets=offsets, noisy=bool(np.median(pool.passes.max(axis=0)) < 2)
    )
