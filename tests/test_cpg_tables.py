import gzip
import random
from collections import Counter

import pysam
import pytest

from count_files import WRITERS, count_text, random_cpgs
from fastmotif.engine.errors import DataError, UsageError
from fastmotif.engine.formats import delimited
from fastmotif.engine.formats.cpg_tables import FORMATS, open_cpg_table
from fastmotif.engine.formats.names import chromosome_key, sample_name

CPGS = random_cpgs(300)
EXPECTED = {(cpg.chrom, cpg.pos): cpg.both for cpg in CPGS}
DSS = count_text("dss", CPGS)
COV = count_text("bismark-merged", CPGS)


def rows_of(table):
    return [
        (batch.chroms[chrom], *rest)
        for batch in table.batches()
        for chrom, *rest in zip(*(c.tolist() for c in (batch.chrom, batch.pos, *batch[4:])), strict=True)
    ]


def counts_by_cpg(path, format=None):
    table, methylated, depth = open_cpg_table(path, format), Counter(), Counter()
    for chrom, pos, *counts in rows_of(table):
        site = chrom, pos - (table.strands == "unlabelled" and (chrom, pos) not in EXPECTED)
        methylated[site] += counts[0]
        depth[site] += counts[1]
    return {site: (methylated[site], depth[site]) for site in depth}


@pytest.fixture
def write(tmp_path):
    def save(content):
        path = tmp_path / "a sample.bed"  # the extension means nothing
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def refusal(path, format=None):
    with pytest.raises(DataError) as caught:
        rows_of(open_cpg_table(path, format))
    message = str(caught.value)
    assert message.startswith(str(path)) and "\n" not in message
    return message


def test_every_format_is_written_by_the_tests():
    assert {variety.split()[0] for variety in WRITERS} == set(FORMATS)


@pytest.mark.parametrize("variety", WRITERS)
def test_the_same_counts_read_alike_in_every_format(variety, write):
    path, name = write(gzip.compress(count_text(variety, CPGS).encode())), variety.split()[0]
    assert open_cpg_table(path).format == name
    assert counts_by_cpg(path) == counts_by_cpg(path, name) == EXPECTED


def test_labelled_rows_keep_their_strand(write):
    table = open_cpg_table(write(count_text("methylkit", CPGS)))
    (batch,) = table.batches()
    assert table.strands == "labelled"
    assert batch.depth[batch.minus].tolist() == [cpg.minus[1] for cpg in CPGS if cpg.minus[1]]


def edit_lines(change):
    return lambda text: "".join(change(line.split("\t")) + "\n" for line in text.splitlines())


def halves(text):
    lines = text.splitlines(keepends=True)
    return "".join(lines[:100]), "".join(lines[100:])


SAVED_AS = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last line break": lambda text: text.rstrip("\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "blank lines": lambda text: "\n \n" + text.replace("\n", "\n\t\t\n\n"),
    "comments": lambda text: "# made on 1 2 3\n" + "#\tmore\n".join(halves(text)),
    "title": lambda text: "Run 7\t\t\n\n" + text,
    "joined gzip": lambda text: b"".join(gzip.compress(half.encode()) for half in halves(text)),
    "joined marks": lambda text: "".join("\ufeff" + half for half in halves(text)),
    "quoted CSV": edit_lines(lambda row: ",".join(f'"{field}"' for field in row)),
    "semicolons": edit_lines(lambda row: ";".join(f.replace(".", ",") if f[0].isdigit() else f for f in row)),
    "aligned with spaces": edit_lines(lambda row: "".join(f"{field:>30}" for field in row)),
    "padded": edit_lines(lambda row: " \t ".join(row) + "\t\t"),
}


@pytest.mark.parametrize("variety", ["bismark-merged", "modkit", "methylkit", "dss"])
@pytest.mark.parametrize("manner", SAVED_AS)
def test_ordinary_variation_gives_the_clean_answer(variety, manner, write):
    assert counts_by_cpg(write(SAVED_AS[manner](count_text(variety, CPGS)))) == EXPECTED


def numbered(text, header):
    return header + "".join(f'"{number}"\t{line}\n' for number, line in enumerate(text.splitlines()[1:], 1))


@pytest.mark.parametrize(
    "text",
    [
        "chrom\tstart\tend\tpercent\tmeth\tunmeth\n" + COV,
        "0\t1\t2\t3\t4\t5\n" + COV,
        "#" + DSS,
        "chr\tpos\tN\tX\n".join(halves(DSS)),
        numbered(DSS, "chr\tpos\tN\tX\n"),
        numbered(DSS, '""\tchr\tpos\tN\tX\n'),
        edit_lines(lambda row: "\t".join([*row[::-1], "note"]))(DSS),
    ],
    ids=["header", "pandas", "hash", "repeated", "write.table", "write.csv", "reordered"],
)
def test_headers(text, write):
    assert counts_by_cpg(write(text)) == EXPECTED


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("6e+05", 600_000),
        ("1.2e+07", 12_000_000),
        ("1.23456789e+08", 123_456_789),
        ("17.0", 17),
        ("24,780,133", 24_780_133),
        ("2147483646", 2_147_483_646),
        ("+007", 7),
    ],
)
def test_positions_are_read_as_meant(written, meant, write):
    assert rows_of(open_cpg_table(write(f"1\t{written}\t{written}\t.\t3\t4\n"))) == [("1", meant, 3, 7)]


def test_numbers_and_names_match_python(write):
    rng = random.Random(1)
    names = ["".join(rng.choices("ab_1", k=rng.randint(1, 90))) + "z" for _ in range(9000)]
    rows = [
        (rng.choice(names), int(2 ** rng.uniform(0, 30.9)), 0, int(10 ** rng.uniform(0, 8)))
        for _ in range(20_000)
    ]
    text = "".join(f"{chrom}\t{pos}\t{depth}\t{methylated}\n" for chrom, pos, methylated, depth in rows)
    assert rows_of(open_cpg_table(write(text), "dss")) == rows


@pytest.mark.parametrize("size", [1, 7, 100, 4096])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_blocks_leave_no_trace(size, ending, write, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", size)
    text = ("#\n\n" + count_text("methylkit", CPGS[:30])).replace("\n", ending)
    assert counts_by_cpg(write(text)) == dict(list(EXPECTED.items())[:30])
    assert f"line {text.count(ending) + 1} has 'x'" in refusal(write(text + "1.5\t1\tx\tF\t1\t0\t100"))


def test_bgzip_is_read_unless_cut_between_blocks(write, tmp_path):
    pysam.tabix_compress(str(write(COV)), str(packed := tmp_path / "packed"))
    assert counts_by_cpg(packed) == EXPECTED
    assert "cut short" in refusal(write(packed.read_bytes()[:-28]))


PACKED = gzip.compress(COV.encode())
MODKIT_ROW = "1\t9\t10\t{}\t5\t+\t9\t10\t255,0,0\t5\t20.00\t{}\t4\t0\t0\t0\t0\t0\n"
FAULTS = {
    "empty": ("", "has no rows"),
    "only a header": ("chr\tpos\tN\tX\n", "has no rows"),
    "no reads": ("1\t5\t+\t0\t0\tCG\tCGA\n", "no CpG has a read"),
    "no CpG": (MODKIT_ROW.format("a", 1), "'a' rows do not count"),
    "too deep together": (COV + "chrY\t5\t6\t50\t2000000000\t2000000000\n", "more than 100,000,000 reads"),
    "truncated gzip": (PACKED[:-200], "cut short"),
    "damaged gzip": (PACKED[:-8] + b"oops" + PACKED[-4:], "damaged"),
    "truncated text": (COV + "chrX\t999999\t1000000\t5", "line 301 has 4 columns"),
    "lost line break": (COV.replace("\nchr2", "\tchr2", 1), "line 100 has 12 columns"),
    "negative": (COV + "chrY\t5\t6\t0\t-1\t4\n", "line 301 has '-1' in column 5, but no count"),
    "negative at first": ("chrY\t5\t6\t0\t-1\t4\n" + COV, "line 1 has '-1'"),
    "bad first row": ("chrY\t5\tNA\tNA\tNA\tNA\n" + COV, "chrY 5 NA"),
    "fraction of a read": (DSS + "chrY\t5\t2.5\t1\n", "'2.5' in column 3"),
    "a thousand or one": (DSS + "chrY\t5\t1.000\t1\n", "'1.000' in column 3"),
    "rounded by Excel": (DSS + "chrY\t1.23E+08\t2\t1\n", "lost digits"),
    "rounded by awk": (DSS + "chrY\t1.23457e+08\t2\t1\n", "lost digits"),
    "over depth": (DSS + "chrY\t5\t2\t3\n", "'chrY:5' has counts that exceed its depth"),
    "modkit over depth": (MODKIT_ROW.format("m", 2), "exceed its depth"),
    "over 100%": (count_text("methylkit", CPGS) + "Y.5\tY\t5\tF\t9\t101\t0\n", "no percentage from 0 to 100"),
    "too deep": (DSS + "chrY\t5\t100000001\t3\n", "more than 100,000,000 reads"),
    "too far": (DSS + "chrY\t2147483648\t4\t3\n", "above the limit"),
    "position 0": (DSS + "chrY\t0\t4\t3\n", "counts from 1"),
    "no chromosome": (DSS + "\t5\t4\t3\n", "names no chromosome"),
    "totals": (DSS + "Total\t5\t4\t3\n", "totals"),
    "zeroed sector": (DSS + "\0" * 512 + "X\t5\t4\t3\n", "damaged"),
    "long line": (COV + "x" * 3_000_000, "a line of over"),
    "bedGraph": ("track type=bedGraph\nchr1\t9\t10\t75.5\n", "without read counts"),
    "no header": (DSS.partition("\n")[2], "--format dss"),
    "swapped counts": (edit_lines(lambda r: "\t".join([*r[:4], r[5], r[4]]))(COV), "do not match"),
    "two formats": (COV + count_text("bismark", CPGS), "two formats"),
    "strands apart, late": (COV * 9 + "chrY\t5\t6\t0\t0\t4\nchrY\t6\t7\t0\t0\t4\n", "--format methyldackel"),
    "hemi": (MODKIT_ROW.format("m,m,C", 1), "hemi-methylation"),
    "FASTA": (">a\nACGT\nACGT\n", "not a table"),
    "binary": (b"PK\3\4\x14\0\0\0" * 9, "not text"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_wrong_input_is_refused_with_its_cause(fault, write):
    content, cause = FAULTS[fault]
    assert cause in refusal(write(content))


@pytest.mark.parametrize("levels", [("0.5", "0.2"), ("0.005", "0.002"), ("0", "0")])
def test_percentages_under_one_are_not_mistaken(levels, write):
    path = write("1\t5\t5\t{}\t5\t995\n1\t9\t9\t{}\t2\t998\n".format(*levels))
    assert rows_of(open_cpg_table(path)) == [("1", 5, 5, 1000), ("1", 9, 2, 1000)]


def test_missing_files_and_folders_are_refused(tmp_path):
    assert "No such file" in refusal(tmp_path / "absent.cov")
    assert "folder" in refusal(tmp_path)


def test_format_settles_what_the_columns_cannot(write):
    path = write("chr1\t9\t10\t25\t1\t3\n")
    assert rows_of(open_cpg_table(path)) == [("chr1", 9, 1, 4)]
    assert rows_of(open_cpg_table(path, "methyldackel")) == [("chr1", 10, 1, 4)]
    assert "is not modkit" in refusal(path, "modkit")
    with pytest.raises(UsageError, match="choose from bismark"):
        open_cpg_table(path, "bigwig")


def share(percent, depth):
    return round(float(percent) * int(depth) / 100), int(depth)


def six(r, shift=0):
    return r[0], int(r[1]) + shift, int(r[4]), int(r[4]) + int(r[5])


def report(r):
    return r[5] == "CG" and (r[0], int(r[1]) - (r[2] == "-"), int(r[3]), int(r[3]) + int(r[4]))


def modkit(r):
    return r[3] != "h" and (r[0], int(r[2]), int(r[11]) + int(r[13]), int(r[9]))


PUBLIC = {
    "allc.tsv.gz": (
        "allc",
        lambda r: r[3][1] == "G" and (r[0], int(r[1]) - (r[2] == "-"), int(r[4]), int(r[5])),
    ),
    "bismark.CX_report.txt.gz": ("bismark-report", report),
    "bismark.CpG_report.txt.gz": ("bismark-report", report),
    "bismark_named_bed.bed": ("bismark", six),
    "bismark_per_cytosine.cov.gz": ("bismark", six),
    "dss.txt": ("dss", lambda r: (r[0], int(r[1]), int(r[3]), int(r[2]))),
    "encode.bed.gz": ("encode", lambda r: (r[0], int(r[2]) - (r[5] == "-"), *share(r[10], r[9]))),
    "methyldackel_CpG.bedGraph": ("methyldackel", lambda r: six(r, shift=1)),
    "methylkit.txt": ("methylkit", lambda r: (r[1], int(r[2]) - (r[3] == "R"), *share(r[5], r[4]))),
    "modbam2bed.bed.gz": ("modbam2bed", lambda r: (r[0], int(r[1]) + 1, int(r[12]), int(r[11]) + int(r[12]))),
    "modkit_combined.bed.gz": ("modkit", modkit),
    "modkit_h_and_m.bed": ("modkit", modkit),
}


@pytest.mark.parametrize("name", PUBLIC)
def test_real_files_match_a_plain_reading(name, public_data):
    path, (format, parse) = public_data / "cpg/formats" / name, PUBLIC[name]
    with (gzip.open if name.endswith(".gz") else open)(path, "rt") as file:
        lines = [line.split() for line in file if not line.startswith(("track", "chrBase", "chr\t"))]
    table = open_cpg_table(path)
    assert table.format == format
    assert rows_of(table) == [row for row in map(parse, lines) if row and row[3]]


def test_the_one_other_real_file_is_refused(public_data):
    (path,) = [path for path in (public_data / "cpg/formats").iterdir() if path.name not in PUBLIC]
    assert "no known format" in refusal(path)


@pytest.mark.parametrize(
    ("file", "sample"),
    [
        ("s01.cov.gz", "s01"),
        ("s01.bismark.cov.gz", "s01"),
        ("s01.CpG_report.merged_CpG_evidence.cov", "s01"),
        ("s01_CpG.bedGraph", "s01"),
        ("HG002.combined.bed.gz", "HG002"),
        ("patient 1.2.TSV", "patient 1.2"),
        ("dss.txt", "dss"),
        (".cov", ".cov"),
    ],
)
def test_a_sample_is_named_after_its_file(file, sample, tmp_path):
    assert sample_name(tmp_path / file) == sample


def test_spellings_of_a_chromosome_share_a_key():
    groups = [("1", "chr1", "Chr1", "NC_000001.11"), ("X", "chrX", "x"), ("MT", "chrM"), ("10",), ("chr",)]
    keys = [{chromosome_key(name) for name in group} for group in groups]
    assert keys == [{group[0]} for group in groups]
