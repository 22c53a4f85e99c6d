"""The default scan, on simulated genomes with known truth and on real reads."""

import csv

import numpy as np
import pytest

import pacbio
from commands import refuse, succeed
from fastmotif import open_result
from fastmotif.engine.simulate.reads import Organism, simulate_reads
from pacbio import found_motifs

TYPE_I = ["CCACNNNNNNNNTGAY:3", "RTCANNNNNNNNGTGG:4"]
CROWDED = """CATG:2 GATC:2 GANTC:2 GAGG:2 GTAC:3 TCGA:4 GTSAC:4 GCCTA:5 ATTAAT:5 TCNNGA:6 GGWTAA:6
    RTAYNNNNNRTAY:3 TCANNNNNNTRG:3 CYANNNNNNTGA:3 AAGNNNNNNCTC:2 GAGNNNNNNCTT:2 CCGG:1 CCNNGG:1 CGWCG:4"""


def scan(folder, out, *options, reference=True):
    succeed(
        "scan",
        folder / "reads.bam",
        *(["--reference", folder / "reference.fa"] * reference),
        *options,
        "--out",
        out,
    )
    return found_motifs(out)


def simulated(folder, motifs, coverage, length=1_000_000, gc=0.5, **options):
    return simulate_reads(
        Organism(motifs, coverage=coverage, length=length, gc=gc), out=folder, **options
    ).folder


@pytest.mark.parametrize(
    ("motifs", "coverage", "options"),
    [
        (["GATC:2", "ACCACC:4", "CTGCAG:5", *TYPE_I], 2, {}),
        (["GGATC:3", "GATCC:2", "TCCAGG:4"], 0.5, {}),
        (["RGATCY:3", "ACGGC:2", "GCCGT:2"], 0.5, {"hifi": True, "gc": 0.65}),
        (["GATC:2", "GGATCC:5"], 10, {"chemistry": 1}),
        (CROWDED.split(), 2, {"gc": 0.4, "chemistry": 2}),
        ([], 30, {"chemistry": 3}),
    ],
)
def test_motifs_are_exact_and_nothing_else_is_called(tmp_path, motifs, coverage, options):
    assert set(scan(simulated(tmp_path / "in", motifs, coverage, **options), tmp_path / "out")) == set(motifs)


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deep")
    simulated(
        folder / "in", ["GATC:2", "CTGCAG:5:0.35", "CCGG:1:0.8", *TYPE_I], 30, 500_000, contig_length=100_000
    )
    known = "--motif", "gatc:2", "--motif", "GANTC:2", "--motif", "CCWGG:2", "--motif", "ACGTACGTACGTACGTAC:1"
    scan(folder / "in", folder / "out", *known)
    return open_result(folder / "in"), open_result(folder / "out")


def test_each_motif_has_its_type_partner_sites_and_fraction(deep):
    truth, result = deep
    found = found_motifs(result.folder)
    assert len(found) == 5
    for motif in truth.table("true_motifs").to_pylist():
        row = found[f"{motif['motif']}:{motif['position']}"]
        assert (row["type"], int(row["sites"])) == (motif["type"], motif["sites"])
        assert float(row["fraction"]) == pytest.approx(motif["fraction"], abs=0.08)
        assert float(row["fraction_low"]) <= float(row["fraction"]) <= float(row["fraction_high"])
    assert [found[motif]["partner"] for motif in ["GATC:2", *TYPE_I]] == [
        "GATC",
        "RTCANNNNNNNNGTGG",
        "CCACNNNNNNNNTGAY",
    ]
    ratio = next(row["ipd_ratio"] for row in truth.table("true_motifs").to_pylist() if row["motif"] == "GATC")
    assert float(found["GATC:2"]["ipd_ratio"]) == pytest.approx(ratio, rel=0.2)
    with (result.folder / "motif_summary.csv").open() as file:
        rows = {f"{row['motifString']}:{row['centerPos']}": row["nGenome"] for row in csv.DictReader(file)}
    assert rows == {motif: row["sites"] for motif, row in found.items()}


def test_sites_are_listed_and_called_rightly(deep):
    truth, result = deep

    def by_site(table):
        return {(row["contig"], row["pos"], row["strand"], row["motif"]): row for row in table.to_pylist()}

    true_sites, sites = by_site(truth.table("true_sites")), by_site(result.table("sites"))
    assert {site for site in sites if site[3] not in ("GANTC", "CCWGG")} == set(true_sites)
    partial = [
        (row["call"], true_sites[site]["methylated"]) for site, row in sites.items() if site[3] == "CTGCAG"
    ]
    decided = [(call == "methylated") == marked for call, marked in partial if call != "undecided"]
    assert len(decided) > 0.8 * len(partial)
    assert np.mean(decided) > 0.97


def test_known_motifs_get_a_verdict(deep):
    verdicts = [row["verdict"] for row in found_motifs(deep[1].folder, "known_motifs.tsv").values()]
    assert verdicts == ["methylated", "unmethylated", "no m4C", "too little data"]


def test_low_depth_tells_no_fraction_and_calls_no_site_without_reads(tmp_path):
    found = scan(simulated(tmp_path / "in", ["GATC:2"], 0.1), tmp_path / "out")
    assert found["GATC:2"]["fraction"] == ""
    sites = open_result(tmp_path / "out").table("sites").to_pylist()
    assert {(row["call"], row["ipd_ratio"]) for row in sites if row["coverage"] == 0} == {("undecided", None)}
    kmers = open_result(tmp_path / "out").table("kmers").drop_null().sort_by([("llr", "descending")])
    assert kmers.select(["kmer", "position"]).to_pylist()[0] == {"kmer": "GATC", "position": 2}


def test_finding_nothing_says_what_could_have_shown(tmp_path):
    assert not scan(simulated(tmp_path / "in", [], 0.5, 10_000, read_length=500), tmp_path / "out")
    result = open_result(tmp_path / "out")
    assert len(result.table("sites")) == 0
    assert "too few to rule out any m6A" in " ".join(result.summary)


def test_a_control_brings_a_diluted_motif_within_reach(tmp_path):
    folder = simulated(tmp_path / "in", ["GATC:2", "CAGAG:4"], 15, unmethylated=0.9, control=1)
    assert not scan(folder, tmp_path / "alone")
    assert set(scan(folder, tmp_path / "out", "--control", folder / "control.bam")) == {"GATC:2", "CAGAG:4"}
    succeed(
        "scan", folder / "control.bam", "--reference", folder / "reference.fa", "--out", tmp_path / "stored"
    )
    scan(folder, tmp_path / "again", "--control", tmp_path / "stored")
    assert (tmp_path / "again" / "motifs.tsv").read_text() == (tmp_path / "out" / "motifs.tsv").read_text()


@pytest.mark.parametrize("other", [{}, {"aligned": False, "hifi": True}, {"seed": 9, "length": 600_000}])
def test_a_knockout_leaves_the_motifs_that_differ(tmp_path, other):
    wild = simulated(tmp_path / "wild", ["GATC:2", "CAGAG:4", *TYPE_I], 3)
    knockout = simulated(tmp_path / "knockout", ["GATC:2", *TYPE_I], 3, **other)
    if "seed" in other:  # another genome, whose contigs have the same names
        scan(knockout, tmp_path / "stored")
        assert set(scan(wild, tmp_path / "reused", "--control", tmp_path / "stored")) == {"CAGAG:4"}
    assert set(scan(wild, tmp_path / "out", "--control", knockout / "reads.bam")) == {"CAGAG:4"}


@pytest.mark.parametrize("aligned", [True, False])
def test_reads_are_their_own_contigs(tmp_path, aligned):
    motifs = ["GATC:2", "CAGAG:4", *TYPE_I]
    folder = simulated(tmp_path / "in", motifs, 1, hifi=True, aligned=aligned)
    assert set(scan(folder, tmp_path / "out", reference=False)) == set(motifs)
    reads = {read.query_name: read.query_sequence for read in pacbio.load_bam(folder / "reads.bam")[1]}
    for site in open_result(tmp_path / "out").table("sites").to_pylist()[::50]:
        assert reads[site["contig"]][site["pos"] - 1] == {"+": "A", "-": "T"}[site["strand"]]
    scan(folder, tmp_path / "short", "--max-bases", 100_000, reference=False)
    assert "--max-bases" in " ".join(open_result(tmp_path / "short").summary)
    assert open_result(tmp_path / "short").run["used"]["bases"] < 130_000


@pytest.mark.parametrize(("aligned", "reference"), [(True, True), (True, False), (False, False)])
@pytest.mark.parametrize("motifs", [["GATC:2"], []])
def test_a_few_molecules_at_many_passes_count_once(tmp_path, aligned, reference, motifs):
    folder = simulated(
        tmp_path / "in", motifs, 12 * 600 * 200 / 1e6, read_length=600, passes=200, aligned=aligned
    )
    assert 6 < len({read.get_tag("zm") for read in pacbio.load_bam(folder / "reads.bam")[1]}) < 20
    assert list(scan(folder, tmp_path / "out", reference=reference)) == motifs


@pytest.mark.parametrize("text", ["GATC", "GATC:0", "GATC:5", "GATC:1", "GAXC:2", "A" * 40 + ":1"])
def test_a_malformed_motif_is_refused(demo, tmp_path, text):
    assert text in refuse(
        "scan", demo / "reads" / "reads.bam", "--motif", text, "--out", tmp_path / "out", code=2
    )


ECOLI = {"GATC:2", "AACNNNNNNGTGC:2", "GCACNNNNNNGTT:3"}


@pytest.mark.parametrize(
    ("reads", "reference", "motifs"),
    [
        ("pacbio/ecoli/aligned.bam", "genomes/Escherichia_coli.fa.gz", ECOLI),
        ("pacbio/ecoli/unaligned.bam", None, {"GATC:2"}),
        ("pacbio/soil/aligned.bam", "pacbio/soil/ref.fa", {"GATC:2", "SAGCTS:4"}),
        ("pacbio/soil/aligned.bam", None, {"GATC:2", "SAGCTS:4"}),
        ("pacbio/soil/ipdSummary.csv.gz", "pacbio/soil/ref.fa", {"GATC:2", "SAGCTS:4"}),
        ("pacbio/soil/ipdSummary.gff", "pacbio/soil/ref.fa", {"GATC:2", "SAGCTS:4"}),
        ("pacbio/lambda/aligned.bam", "pacbio/lambda/ref.fa", set()),
        ("pacbio/lambda/aligned.bam", None, set()),
        ("pacbio/plasmid/control.bam", "pacbio/plasmid/ref.fa", set()),
        ("pacbio/human-hifi/two_two.bam", None, set()),
        ("pacbio/human-hifi/two_two.bystrand.bam", None, set()),
        ("pacbio/human-hifi/revio.bam", None, set()),
        ("pacbio/human-hifi/empty_ri.bam", None, set()),
        (
            "calls/geobacter/modifications.gff.gz",
            "genomes/Geobacter_metallireducens.fa.gz",
            {"GGATC:3", "GATCC:2", "TCCAGG:4"},
        ),
        (
            "calls/geobacillus/pileup.bed.gz",
            "calls/geobacillus/ref.fa",
            {"GATC:2", "ACCCA:5", "CCAAAT:5", "GRNGAAGY:6"},
        ),
    ],
)
def test_real_data_give_their_known_motifs(public_data, tmp_path, reads, reference, motifs):
    succeed(
        "scan",
        public_data / reads,
        *(["--reference", public_data / reference] if reference else []),
        "--out",
        tmp_path / "out",
    )
    assert set(found_motifs(tmp_path / "out")) == motifs


def test_a_real_plasmid_gives_gatc_apart_from_its_weaker_neighbours(public_data, tmp_path):
    folder = public_data / "pacbio" / "plasmid"
    succeed(
        "scan",
        folder / "native.bam",
        "--control",
        folder / "control.bam",
        "-r",
        folder / "ref.fa",
        "-o",
        tmp_path / "out",
    )
    first, *others = found_motifs(tmp_path / "out")
    assert first == "GATC:2"
    assert set(others) <= {"GACC:2", "TATC:2", "CATC:2"}


def test_nanopore_calls_name_m5c(tmp_path):
    rng = np.random.default_rng(1)
    bases = pacbio.random_bases(rng, 60_000)
    marked = {
        "m": pacbio.motif_sites(bases, "CCWGG", 2),
        "21839": pacbio.motif_sites(bases, "GCGC", 2),
        "a": set(),
    }
    with (tmp_path / "calls.bed").open("w") as file:
        for at, base in enumerate(bases):
            strand = "+" if base in "AC" else "-"
            for code in ["a"] if base in "AT" else ["m", "21839"]:
                n = rng.binomial(30, 0.9 if (at, strand) in marked[code] else 0.02)
                print(
                    "one",
                    at,
                    at + 1,
                    code,
                    30,
                    strand,
                    at,
                    at + 1,
                    "255,0,0",
                    30,
                    n / 0.3,
                    n,
                    30 - n,
                    0,
                    0,
                    0,
                    0,
                    0,
                    sep="\t",
                    file=file,
                )
    succeed(
        "scan",
        tmp_path / "calls.bed",
        "-r",
        pacbio.write_fasta(tmp_path / "ref.fa", {"one": bases}),
        "-o",
        tmp_path / "out",
    )
    assert {motif: row["type"] for motif, row in found_motifs(tmp_path / "out").items()} == {
        "CCWGG:2": "m5C",
        "GCGC:2": "m4C",
    }
    shifted = pacbio.write_fasta(tmp_path / "shifted.fa", {"one": bases[1:] + "A"})
    assert "another base" in refuse("scan", tmp_path / "calls.bed", "-r", shifted, "-o", tmp_path / "wrong")


def test_partners_whose_letters_together_spell_a_palindrome_stay_a_pair(tmp_path):
    motifs = ["TAAGNNNNNNNTGG:3", "CCANNNNNNNCTTA:3"]
    assert set(scan(simulated(tmp_path / "in", motifs, 20, gc=0.35), tmp_path / "out")) == set(motifs)
