"""The BAM reader and both pileups, against slow twins that read through pysam."""

import array
import gzip
from collections import defaultdict

import numpy as np
import pysam
import pytest

import pacbio
from fastmotif.engine.formats import bgzf
from fastmotif.engine.formats.fasta import GAP, read_genome
from fastmotif.engine.formats.reads import ReadChoice, ReadCounts, Reader
from fastmotif.engine.motifs.medians import pile_medians
from fastmotif.engine.motifs.own_contigs import pile_own_contigs
from fastmotif.engine.motifs.pileup import pile_aligned
from fastmotif.engine.progress import SILENT
from fastmotif.engine.workers import thread_workers
from fastmotif.kernels.pileup import LEVEL_STEPS
from fuzz_inputs import bgzf as in_blocks


def pile(method, bam, reference, *options, threads=2):
    with thread_workers(threads) as workers:
        reader = Reader(reference and read_genome(reference), ReadChoice(), workers, SILENT)
        return method(reader.each([bam]), reader, ReadCounts(), *options)


def case(folder, seed, reads, length=1500):
    rng = np.random.default_rng(seed)
    bases = pacbio.random_bases(rng, length)
    bases = bases[:200] + "NN" + bases[202:]
    header = pacbio.header_of({"one": bases})
    records = [pacbio.random_read(rng, header, bases) for _ in range(reads)]
    return (
        bases,
        records,
        pacbio.write_bam(folder / "reads.bam", header, records),
        pacbio.write_fasta(folder / "ref.fa", {"one": bases}),
    )


@pytest.mark.parametrize(("seed", "reads", "length"), [(1, 300, 1500), (2, 5, 1500), (3, 1500, 450)])
def test_medians_match_the_twin(tmp_path, seed, reads, length):
    bases, records, bam, reference = case(tmp_path, seed, reads, length)
    logs = pile(pile_medians, bam, reference).logs
    ours = {(int(at) - GAP, "+-"[minus]): logs[minus, at] for minus, at in np.argwhere(np.isfinite(logs))}
    assert ours == pytest.approx(pacbio.slow_medians(records, bases), abs=1e-5)


def test_mean_levels_match_the_twin(tmp_path):
    bases, records, bam, reference = case(tmp_path, 4, 400)
    seen = defaultdict(list)
    for read in records:
        for strand, passes, frames in pacbio.tracks(read):
            typical = np.exp(np.nanmean(np.log(frames + 1))) - 0.5
            levels = np.log(np.minimum(frames, 32 * typical) + max(typical / passes, 0.5))
            for i, at, same in pacbio.columns(read, bases):
                if same and frames[i] >= 0:
                    seen[at, strand].append((levels[i] - np.nanmean(levels), round(passes**0.7)))
    pileup = pile(pile_aligned, bam, reference, True)
    for (at, strand), own in seen.items():
        site = (pileup.sites if (bases[at] in "AC") == (strand == "+") else pileup.opposite)[GAP + at]
        levels, weights = np.array(own).T
        assert (site["reads"], site["weight"]) == (len(own), weights.sum())
        # The kernel's log is linear between powers of two, and stored in steps of 1/32.
        assert site["level"] / LEVEL_STEPS == pytest.approx(np.average(levels, weights=weights), abs=0.08)
    assert pileup.sites["reads"].sum() + pileup.opposite["reads"].sum() == sum(map(len, seen.values()))


def test_sums_stay_exact_past_the_size_of_a_field(tmp_path):
    _, (read,), bam, reference = case(tmp_path, 5, 1)
    once = pile(pile_aligned, bam, reference, False).sites
    deep = pacbio.write_bam(tmp_path / "deep.bam", read.header, [read] * 70_000)
    sites = pile(pile_aligned, deep, reference, False).sites
    assert once["reads"].any()
    assert (sites["reads"] == 70_000 * once["reads"]).all()
    assert (sites["level"] == once["level"]).all()


@pytest.mark.parametrize(("block_size", "read_bytes"), [(7, 1 << 20), (1000, 100), (60_000, 4096)])
def test_records_may_span_blocks_and_tasks(tmp_path, monkeypatch, block_size, read_bytes):
    _, _, bam, reference = case(tmp_path, 6, 200)
    expected = pile(pile_aligned, bam, reference, True)
    bam.write_bytes(in_blocks(gzip.decompress(bam.read_bytes()), block_size))
    monkeypatch.setattr(bgzf, "READ_BYTES", read_bytes)
    monkeypatch.setattr(bgzf, "MOST_INFLATED", 500)
    assert (pile(pile_aligned, bam, reference, True, threads=64).sites == expected.sites).all()


def test_a_read_longer_than_a_task_with_its_cigar_in_a_tag(tmp_path):
    rng = np.random.default_rng(7)
    bases = pacbio.random_bases(rng, 1_500_000)
    read = pysam.AlignedSegment(pacbio.header_of({"one": bases}))
    read.query_name, read.reference_id, read.reference_start, read.mapping_quality = "long", 0, 0, 60
    read.query_sequence = "".join(bases[at : at + 29] for at in range(0, len(bases), 30))
    read.cigartuples = [(0, 29), (2, 1)] * 50_000
    read.set_tag("ip", array.array("H", rng.integers(0, 900, read.query_length)))
    bam = pacbio.write_bam(tmp_path / "long.bam", read.header, [read])
    pileup = pile(pile_aligned, bam, pacbio.write_fasta(tmp_path / "ref.fa", {"one": bases}), False)
    expected = [at % 30 < 29 and base in "GT" for at, base in enumerate(bases)]
    assert pileup.sites["reads"][GAP:-GAP].tolist() == expected


@pytest.mark.parametrize("name", ["two_two.bam", "revio.bam"])
def test_real_hifi_reads_are_slow_at_their_own_m6a_calls(public_data, tmp_path, name):
    _, reads = pacbio.load_bam(public_data / "pacbio" / "human-hifi" / name)
    pileup = pile(pile_own_contigs, public_data / "pacbio" / "human-hifi" / name, None, 10**9)
    genome, slowings = pileup.genome, defaultdict(list)
    for read in reads:
        if genome.names.count(read.query_name) == 1:
            contig = genome.index[read.query_name]
            for (_, _, code), calls in read.modified_bases.items():
                for at in (
                    at - pileup.offsets[contig] for at, quality in calls if code == "a" and quality > 200
                ):
                    if 0 <= at < genome.lengths[contig]:
                        site = genome.starts[contig] + at
                        slowings[read.is_reverse, genome.codes[site]].append(
                            pileup.sites["level"][site] / LEVEL_STEPS
                        )
    assert {base for _, base in slowings} == {0, 3}
    assert all(np.mean(own) > 0.9 for own in slowings.values())


def test_real_reads_by_strand_pile_up_like_the_same_reads_whole(public_data):
    whole, by_strand = (
        pile(pile_own_contigs, public_data / "pacbio" / "human-hifi" / name, None, 10**9)
        for name in ("two_two.bam", "two_two.bystrand.bam")
    )
    slow = [np.count_nonzero(pileup.sites["level"] > 1.5 * LEVEL_STEPS) for pileup in (whole, by_strand)]
    assert by_strand.genome.lengths.sum() == pytest.approx(whole.genome.lengths.sum(), rel=0.02)
    assert slow[1] == pytest.approx(slow[0], rel=0.03)
