import gzip

import pytest

from fastmotif.engine.errors import DataError
from fastmotif.engine.formats.annotation import read_features, same_build


def gff(*rows):
    return "".join(
        f"chr1\tsource\t{kind}\t{start}\t{end}\t.\t-\t.\t{rest}\n" for kind, start, end, rest in rows
    )


NAMES = 'gene_id "G1"; transcript_id "T1"; gene_name "AB;C";'
EXONS = ("exon", 120, 200, NAMES), ("exon", 700, 800, NAMES)
GTF = gff(
    ("gene", 100, 900, 'gene_id "G1"; gene_name "AB;C"; level 2;'), ("transcript", 120, 800, NAMES), *EXONS
)
GFF3 = "##gff-version 3\n" + gff(
    ("chromosome", 1, 9000, "ID=chromosome:1"),
    ("ncRNA_gene", 100, 900, "ID=gene:G1;Name=AB%3BC;description=a gene [x]"),
    ("lnc_RNA", 120, 800, "ID=transcript:T1;Parent=gene:G1;Name=ABC-201"),
    ("exon", 120, 200, "Parent=transcript:T1"),
)
GENE, TRANSCRIPT = ("chr1", 100, 900, "-", "gene", "AB;C"), ("chr1", 120, 800, "-", "transcript", "AB;C")
REGIONS = [("chr1", 1000, 2000, ".", "region", "H19"), ("2", 1, 24_780_133, ".", "region", "")]


@pytest.fixture
def read(tmp_path):
    def features(text, **options):
        (tmp_path / "features").write_bytes(gzip.compress(text.encode()))
        return read_features(tmp_path / "features", **options)

    return features


def rows(features):
    return [tuple(row.values()) for row in features.table.to_pylist()]


@pytest.mark.parametrize(
    "text",
    [GTF, GTF.replace("\n", "\r\n\n"), "".join(GTF.splitlines(True)[::-1]), GFF3, GFF3 + "##FASTA\n>a\nAC\n"],
    ids=["GTF", "CRLF", "reversed", "GFF3", "with sequence"],
)
def test_genes_and_their_transcripts(text, read):
    assert rows(read(text)) == [GENE, TRANSCRIPT]


def test_exons_alone_span_their_gene(read):
    assert rows(read(gff(*EXONS))) == [("chr1", 120, 800, "-", "gene", "AB;C")]


def test_other_features_keep_their_type(read):
    assert rows(read(gff(("enhancer", 5, 9, "ID=E1")))) == [("chr1", 5, 9, "-", "enhancer", "E1")]


@pytest.mark.parametrize(
    "text",
    [
        "chr1\t999\t2000\tH19\n2\t0\t24780133",
        "browser position chr1\ntrack name=panel\nchr1  999 2000\tH19\n\n2 0 24,780,133\n".replace("\t", " "),
        "\ufeffPanel,,,\r\nchrom,start,end,name\r\nchr1,999,2000,H19\r\n2,0,24780133,\r\n,,,\r\n",
        "Gene;Chromosome;Start;End\nH19;chr1;999;2e3\n;2;0;24780133\n",
        "#chrom\tchromStart\tchromEnd\nchr1\t999\t2000\tH19\t0\t.\t1\t2\n2\t0\t24780133\n",
    ],
    ids=["plain", "typed", "Excel", "reordered", "longer than its header"],
)
def test_bed_as_people_save_it(text, read):
    assert rows(read(text)) == REGIONS
    assert [row[:3] for row in rows(read(text, named=False))] == [row[:3] for row in REGIONS]


def test_bed_strands_and_rows_of_no_width(read):
    assert rows(read("1\t7\t7\trs 1\t0\t-\n")) == [("1", 7, 8, "-", "region", "rs 1")]


@pytest.mark.parametrize(
    ("remark", "build"),
    [
        ("#!genome-build GRCh38.p14", "GRCh38.p14"),
        ("##genome-build NCBI GRCh37", "GRCh37"),
        ("##description: annotation of the human genome (GRCh38), mapped to GRCh37", "GRCh37"),
        ("track name=genes db=hg19", "hg19"),
        ("# my genes", None),
    ],
)
def test_the_stated_build(remark, build, read):
    assert read(f"{remark}\n{GTF}").build == build


def test_builds_go_by_several_names():
    assert same_build("hg38", "GRCh38.p14") and same_build("b37", "HG19") and same_build("TAIR10", "tair10")
    assert not same_build("hg19", "GRCh38") and not same_build("mm10", "GRCm39")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "has no features"),
        ("1\t9\t5\n", "ends before it starts"),
        ("1\tn/a\t5\n1\t2\t5\n", "line 1 has 'n/a' in column 2"),
        ("chr1\t2\t\nchr1\t2\t5\n", "line 1 has '' in column 3"),
        ("1\t2\t5\n1\t2\n", "line 2 has 2 columns"),
        ("BRCA1\nBRCA2\n", "not a table of positions"),
        (GTF + "chr1\tsource\tgene\t5", "line 5"),
        (gff(("gene", 9, 5, "ID=a")), "start before end"),
    ],
)
def test_wrong_annotation_is_refused(text, cause, read):
    with pytest.raises(DataError, match=cause):
        read(text)
