import csv
import gzip

import numpy as np
import pytest

from fastmotif.engine.errors import DataError
from fastmotif.engine.formats.site_calls import M4C, M5C, M6A, UNKNOWN, read_site_calls, site_call_format

CSV = 'refName,tpl,strand,base,score,pvalue,ipdRatio,coverage,frac\n"a, b",7,1,A,30,1e-3,2.5,9,\n'
GFF = f"a b\tkinModCall\tm4C\t7\t7\t30\t-\t.\tcontext={'A' * 20}C{'T' * 20};coverage=9;IPDRatio=2.5\n"
BED = "a\t6\t7\t{}\t8\t{}\t6\t7\t255,0,0\t8\t25.00\t{}\t6\t0\t0\t0\t0\t0\n"


def calls(path, step=1):
    batches = list(read_site_calls(path))
    names = [batch.contigs[contig] for batch in batches for contig in batch.contig.tolist()]
    columns = [np.concatenate(parts)[::step].tolist() for parts in list(zip(*batches, strict=True))[2:]]
    return [
        (name, pos, "+-"[minus], code, round(value, 4), coverage, chr(base))
        for name, pos, minus, code, value, coverage, base in zip(names[::step], *columns, strict=True)
    ]


@pytest.fixture
def write(tmp_path):
    def save(text):
        (tmp_path / "calls").write_text(text, newline="")
        return tmp_path / "calls"

    return save


def test_real_csv(public_data):
    path = public_data / "pacbio/soil/ipdSummary.csv.gz"
    with gzip.open(path, "rt") as file:
        expected = [
            (
                r["refName"],
                int(r["tpl"]),
                "+-"[int(r["strand"])],
                UNKNOWN,
                float(r["ipdRatio"]),
                int(r["coverage"]),
                r["base"],
            )
            for r in csv.DictReader(file)
        ]
    assert site_call_format(path) == "ipdsummary-csv"
    assert calls(path) == expected


@pytest.mark.parametrize("name", ["pacbio/soil/ipdSummary.gff", "calls/geobacter/modifications.gff.gz"])
def test_real_gff(name, public_data):
    expected, codes = [], {"m6A": M6A, "m4C": M4C, "modified_base": UNKNOWN}
    with (gzip.open if name.endswith(".gz") else open)(public_data / name, "rt") as file:
        for row in (line.split() for line in file if line[0] != "#"):
            tags = dict(pair.split("=") for pair in row[8].split(";"))
            evidence = float(tags["IPDRatio"]), int(tags["coverage"]), tags["context"][20]
            expected.append((row[0], int(row[3]), row[6], codes[row[2]], *evidence))
    assert site_call_format(public_data / name) == "ipdsummary-gff"
    assert calls(public_data / name) == expected


def test_real_bedmethyl(public_data):
    path = public_data / "calls/geobacillus/pileup.bed.gz"
    with gzip.open(path, "rt") as file:
        rows = [line.split() for line in file.readlines()[::20]]
    found, codes = calls(path, step=20), {"a": (M6A, "A"), "m": (M5C, "C")}
    assert site_call_format(path) == "bedmethyl"
    assert [(*c[:4], c[6], c[5]) for c in found] == [
        (r[0], int(r[2]), r[5], *codes[r[3]], int(r[9])) for r in rows
    ]
    assert max(abs(100 * call[4] - float(row[10])) for call, row in zip(found, rows, strict=True)) < 0.02


def test_reads_and_other_tables_are_no_site_calls(public_data):
    for name in ("pacbio/soil/aligned.bam", "pacbio/soil/ref.fa", "cpg/formats/dss.txt", "pacbio"):
        assert site_call_format(public_data / name) is None


@pytest.mark.parametrize("ending", ["\n", "\r\n\r\n"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (CSV + "a,8,0,C,0,1,nan,3,\na,9,0,C,0,1,1.0,0,\n", [("a, b", 7, "-", UNKNOWN, 2.5, 9, "A")]),
        (GFF + "a\t.\t.\t9\t9\t.\t+\t.\tmotif=GATC\n", [("a b", 7, "-", M4C, 2.5, 9, "C")]),
        ("##gff-version 3\n##source ipdSummary v2.0\n", []),
        (
            "".join(BED.format(code, "+", 2) for code in ("h", "21839", "a,GATC,1")),
            [("a", 7, "+", M4C, 0.25, 8, "C"), ("a", 7, "+", M6A, 0.25, 8, "A")],
        ),
    ],
    ids=["with a control", "from MotifMaker", "nothing called", "other codes"],
)
def test_other_forms(text, expected, ending, write):
    assert calls(write("\ufeff" + text.replace("\n", ending))) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CSV.replace(",7,", ",0,"), "counts from 1"),
        (CSV.replace(",1,A", ",2,A"), "strand other than"),
        (CSV.replace("2.5", "-2.5"), "negative"),
        (CSV + "a,8,0", "line 3 has 3 columns"),
        (GFF * 5 + GFF.replace("a b", "odd").replace("coverage", "depth") + GFF * 2, "the line 'odd"),
        (GFF + GFF[:20], "is not a site"),
        (GFF.replace("\t7\t7", "\t0\t0"), "is not a site"),
        (BED.format("m", ".", 2), "without --combine-strands"),
        (BED.format("m", "+", 9), "exceed its depth"),
    ],
)
def test_wrong_calls_are_refused(text, cause, write):
    with pytest.raises(DataError, match=cause):
        calls(write(text))
