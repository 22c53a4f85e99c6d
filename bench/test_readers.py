"""Each reader alone, in this process. Text readers use one thread, as `gzip -dc` does."""

import gzip
from collections import deque

import pytest

from count_files import WRITERS, count_text, random_cpgs
from fastmotif.engine.formats.annotation import read_features
from fastmotif.engine.formats.cpg_tables import open_cpg_table
from fastmotif.engine.formats.fasta import read_genome
from fastmotif.engine.formats.reads import ReadChoice, ReadCounts, Reader
from fastmotif.engine.formats.sheets import read_bin_table
from fastmotif.engine.formats.site_calls import read_site_calls
from fastmotif.engine.progress import SILENT
from fastmotif.engine.workers import thread_workers
from inputs import cached
from measure import THREADS, Call, gunzip, samtools_count
from motif_inputs import SITE_CALLS, reads, site_calls

CPGS = 300_000
CONTIGS = [f"k141_{number}" for number in range(100_000)]


def packed(name, make_text):
    def make(folder):
        (folder / "table.gz").write_bytes(gzip.compress(make_text().encode(), compresslevel=6))

    return cached(f"table {name}", make) / "table.gz"


def drain(batches):
    deque(batches, maxlen=0)


@pytest.mark.parametrize("variety", [name for name in WRITERS if " " not in name])
def test_read_counts(variety, race):
    path = packed(variety, lambda: count_text(variety, random_cpgs(CPGS)))
    race(Call("read", lambda: drain(open_cpg_table(path).batches())), gunzip(path))


def test_read_1000_small_files(race):
    paths = [packed("small", lambda: count_text("bismark", random_cpgs(1000)))] * 1000
    race(Call("read", lambda: [drain(open_cpg_table(path).batches()) for path in paths]), gunzip(*paths))


@pytest.mark.parametrize("kind", SITE_CALLS)
def test_read_calls(kind, race):
    path = site_calls(kind)
    race(Call("read", lambda: drain(read_site_calls(path))), gunzip(path))


def gtf_lines():
    """In GENCODE's proportions: four transcripts a gene, and twelve rows a transcript."""
    for gene in range(10_000):
        names = f'gene_id "ENSG{gene:011}.5"; gene_type "protein_coding"; gene_name "G{gene}"; level 2;'
        rows = [("gene", names)]
        for transcript in range(4 * gene, 4 * gene + 4):
            more = (
                f'{names} transcript_id "ENST{transcript:011}.2"; tag "basic"; havana_gene "OTT{gene:011}";'
            )
            rows += [("transcript", more), *(("exon", f"{more} exon_number {exon};") for exon in range(11))]
        for place, (kind, attributes) in enumerate(rows):
            yield f"chr1\tx\t{kind}\t{gene * 9000 + place + 1}\t{gene * 9000 + 8000}\t.\t+\t.\t{attributes}\n"


def test_read_gtf(race):
    path = packed("genes", lambda: "".join(gtf_lines()))
    race(Call("read", lambda: read_features(path)), gunzip(path))


@pytest.mark.parametrize("names", ["named", "unnamed"])
def test_read_bed(names, race):
    path = packed(
        "SNPs",
        lambda: "".join(f"{c.chrom}\t{c.pos}\t{c.pos + 1}\trs{c.pos * 7}\n" for c in random_cpgs(CPGS)),
    )
    race(Call("read", lambda: read_features(path, named=names == "named")), gunzip(path))


def test_read_bins(race):
    path = packed("bins", lambda: "".join(f"{name}\tbin.{int(name[5:]) % 199}\n" for name in CONTIGS))
    race(Call("read", lambda: read_bin_table(path, CONTIGS)), gunzip(path))


def test_read_fasta(race):
    path = packed("assembly", (reads("7 organisms") / "reference.fa").read_text)
    race(Call("read", lambda: read_genome(path)), gunzip(path))


@pytest.mark.parametrize("name", ["50x", "short reads"])
def test_read_bam(name, race):
    def walk():
        with thread_workers(THREADS) as workers:
            reader = Reader(None, ReadChoice(), workers, SILENT)
            with reader.open(reads(name) / "reads.bam") as stream:
                drain(reader.process(stream, lambda batch: None, ReadCounts()))

    race(Call("read", walk), samtools_count(reads(name) / "reads.bam"))
