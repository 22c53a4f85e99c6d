import pytest

from fastmotif.engine.errors import DataError
from fastmotif.engine.formats.sheets import SheetRow, read_bin_table, read_sample_sheet

SHEET = [
    ["sample", "file", "sex", "group"],
    ["007", "a b/p1.cov", "female", "skin biopsy"],
    ["René", "p2.cov", "male", "skin biopsy"],
    ["P3", "p3.cov", "", ""],
]
CONTIGS = ["k_1", "k_2", "-k|3", "k_4"]
BINS = [["k_1", "bin.1"], ["k_2", "bin.1"], ["-k|3", "2"]]


def text(rows, delimiter="\t", ending="\n"):
    return "".join(delimiter.join(row) + ending for row in rows)


SAVED_AS = {
    "TSV": text,
    "Excel's CSV": lambda rows: "\ufeff" + text([[*row, "", ""] for row in [*rows, [""]]], ",", "\r\n"),
    "Excel's Unicode text": lambda rows: text(rows, ending="\r\n").encode("utf-16"),
    "Excel for Mac": lambda rows: text(rows, ",", "\r"),
    "semicolons": lambda rows: "sep=;\n" + text(rows, ";"),
    "quoted": lambda rows: text([[f'"{cell}"' for cell in row] for row in rows], ", "),
    "padded": lambda rows: text([[f" {cell}\xa0" for cell in row] for row in rows], ending="\n\n"),
    "title and comment": lambda rows: "Sample sheet, 2024\n\n" + text(rows) + "# withdrawn\tx\n",
    "export details": lambda rows: "File\tstudy.xlsx\nName\tAda\n\n" + text(rows),
    "reversed": lambda rows: text([row[::-1] for row in rows]),
}


@pytest.fixture
def write(tmp_path):
    def save(content):
        (tmp_path / "table").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "table"

    return save


def clean_sheet(folder):
    return [
        SheetRow("007", folder / "a b/p1.cov", "female", "skin biopsy"),
        SheetRow("René", folder / "p2.cov", "male", "skin biopsy"),
        SheetRow("P3", folder / "p3.cov", None, None),
    ]


@pytest.mark.parametrize("manner", SAVED_AS)
def test_a_sheet_reads_alike_however_it_was_saved(manner, write, tmp_path):
    assert read_sample_sheet(write(SAVED_AS[manner](SHEET))) == clean_sheet(tmp_path)


def test_a_sheet_reads_alike_however_it_was_typed(write, tmp_path):
    (tmp_path / "a b").mkdir()
    (tmp_path / "a b/p1.cov").touch()
    typed = (
        b'Sample ID,Notes,File name,Gender,Group\n007,"caf\xe9,\ntwo lines",a b\\p1.cov,F,skin biopsy\n'
        b'Rene\xcc\x81,5" tall,p2.cov,MALE,Skin  Biopsy\nP3,,p3.cov,NA\n'
    )
    assert read_sample_sheet(write(typed)) == clean_sheet(tmp_path)


def test_a_sheet_needs_only_samples_or_files(write, tmp_path):
    assert read_sample_sheet(write("sample sex\ns1 M\n")) == [SheetRow("s1", None, "male", None)]
    assert read_sample_sheet(write("file\nmy s1.cov.gz\n")) == [
        ("my s1", tmp_path / "my s1.cov.gz", None, None)
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("s1,s1.cov,male\n", "no header"),
        ("sample,tissue\ns1,blood\n", "with sex or group"),
        ("sample,sex\n", "lists no samples"),
        ("sample,sex\ns1,1\n", "line 2 gives the sex as '1'"),
        ("sample,sex\ns1,M\ns1,F\n", "line 3 lists sample 's1' again"),
        ("sample,sex\n,M\n", "line 2 names no sample"),
        ("sample,sex,sex\ns1,M,F\n", "two sex columns"),
        ("sample,group\ns1,blood,frozen\n", "more cells than the header"),
        ("sample,group\n#REF!,blood\n", "spreadsheet error"),
        ('sample,group\ns1,"blood\ns2,skin\n', "never closed"),
        (b"sample,sex\nRen\xe9,M\n", "save it as CSV UTF-8"),
        (b"PK\3\4\x14\0\0\0", "save it as CSV"),
    ],
)
def test_a_wrong_sheet_is_refused(content, cause, write):
    with pytest.raises(DataError, match=cause):
        read_sample_sheet(write(content))


@pytest.mark.parametrize("header", [[], [["Contig ID", "Bin"]], [["V1", "V2"]]])
@pytest.mark.parametrize("manner", SAVED_AS)
def test_bins_read_alike_however_they_were_saved(manner, header, write):
    assert read_bin_table(write(SAVED_AS[manner](header + BINS)), CONTIGS) == dict(BINS)


@pytest.mark.parametrize(
    "content",
    [
        "contig\tlength\tbin\nk_1\t9\tbin.1\nk_2\t9\tbin.1\n'-k|3\t9\t2\nk_4\t9\t\n",
        "@Version:0.9.1\n@SampleID:a\n\n@@SEQUENCEID\tBINID\n" + text(BINS),
        "k_1 flag=1 len=9\tbin.1\n" + text([*BINS, ["k_4", "bin.unbinned"]]),
        text(BINS, " "),
    ],
    ids=["our own", "CAMI", "descriptions", "spaces"],
)
def test_bins_from_other_tools(content, write):
    assert read_bin_table(write(content), CONTIGS) == dict(BINS)


def test_numbered_contigs_are_told_from_numbered_bins(write):
    assert read_bin_table(write("1,1\n1,2\n2,3\n"), ["1", "2", "3"]) == {"1": "1", "2": "1", "3": "2"}


def test_bins_from_a_folder_of_fasta_files(tmp_path):
    files = {
        "bin.1.fa": f">k_1 x\n{'A' * 3_000_000}\n>k_2\nGT\n",
        "2.fasta": ">-k|3\r\nA\r\n",
        "unbinned.fa": ">k_4\nA\n",
    }
    for name, content in {**files, "log.txt": ">done"}.items():
        (tmp_path / name).write_text(content)
    assert read_bin_table(tmp_path, CONTIGS) == dict(BINS)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("c1\t1\nc2\t2\n", "names no contig of the reference"),
        (text([*BINS, ["k_9", "2"]]), "line 4 names contig 'k_9'"),
        (text([["k_9", "2"], *BINS]), "line 1 names contig 'k_9'"),
        (text([["contig", "bin"], ["k_8", "8"], *BINS]), "line 2 names contig 'k_8'"),
        (text([*BINS, ["k_1", "2"]]), "in both 'bin.1' and '2'"),
        ("k_1\t900\t1\n", "which column is the bin"),
        ("contig,bin\nk_1,\n", "no contig in a bin"),
    ],
)
def test_wrong_bins_are_refused(content, cause, write):
    with pytest.raises(DataError, match=cause):
        read_bin_table(write(content), CONTIGS)
