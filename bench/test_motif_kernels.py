"""The steps of a scan, each alone, on one thread and with the reads already in memory."""

import time

import pytest

from fastmotif.engine.formats.fasta import read_genome
from fastmotif.engine.formats.reads import ReadChoice, ReadCounts, Reader
from fastmotif.engine.motifs.kmers import KmerTable
from fastmotif.engine.motifs.medians import pile_medians
from fastmotif.engine.motifs.pattern import Motif
from fastmotif.engine.motifs.pileup import pile_aligned
from fastmotif.engine.motifs.sample import sample_sites
from fastmotif.engine.progress import SILENT
from fastmotif.engine.workers import INLINE, thread_workers
from motif_inputs import reads

pytestmark = pytest.mark.benchmark(group="motif kernels", min_rounds=3, max_time=0.5, timer=time.process_time)


@pytest.fixture(scope="module")
def reader():
    with thread_workers(1) as workers:
        yield Reader(read_genome(reads("10x") / "reference.fa"), ReadChoice(), workers, SILENT)


@pytest.fixture(scope="module")
def streams(reader):
    with reader.open(reads("10x") / "reads.bam") as stream:
        batches = list(stream.batches())
    stream.batches = lambda: iter(batches)
    return [stream]


@pytest.fixture
def per(benchmark, record):
    """`per(count, unit, function)` records the time of a function for each unit of its work."""

    def run(count, unit, function):
        function()
        benchmark(function)
        record("Kernels", ns=f"{1e9 * benchmark.stats['min'] / count:.3g}", per=unit)

    return run


@pytest.fixture(scope="module")
def pileup_and_bases(streams, reader):
    counts = ReadCounts()
    return pile_aligned(streams, reader, counts, footprints=True), counts.bases


def test_pile_sums(per, streams, reader, pileup_and_bases):
    per(
        pileup_and_bases[1],
        "aligned base",
        lambda: pile_aligned(streams, reader, ReadCounts(), footprints=True),
    )


def test_pile_medians(per, streams, reader, pileup_and_bases):
    per(pileup_and_bases[1], "aligned base", lambda: pile_medians(streams, reader, ReadCounts()))


def test_kmer_table(per, streams, reader):
    genome, medians = reader.genome, pile_medians(streams, reader, ReadCounts())
    per(
        len(genome.codes),
        "position",
        lambda: KmerTable().moments(genome, medians.values, genome.ranges(), reader.workers),
    )


def test_pack_sites(per, pileup_and_bases, reader):
    per(len(reader.genome.codes), "position", lambda: sample_sites(pileup_and_bases[0], INLINE))


def test_match_sites(per, pileup_and_bases):
    sites, motif = sample_sites(pileup_and_bases[0], INLINE)["A"], Motif.parse("CAYNNNNNRTG:2")
    per(len(sites), "site", lambda: sites.match(motif.flanks, sites.everything))


def test_find_motif(per, reader):
    genome, motif = reader.genome, Motif.parse("CAYNNNNNRTG:2")
    per(len(genome.codes), "position", lambda: motif.find(genome.planes, minus=False))
