"""The reports, in a real browser."""

import gzip
import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

import fastmotif
from commands import read_rows, refuse, succeed

SCRIPT, FORMULA = "<script>alert(1)<!--", "=1+1"


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@contextmanager
def opened(browser, path):
    """The page with all its figures drawn. It must ask for nothing, and complain of nothing."""
    page, trouble = browser.new_page(offline=True), []
    page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.goto(path.as_uri())
    page.wait_for_selector("body[data-drawn]", timeout=120_000)
    assert page.locator("figure svg").count() == page.locator("figure").count()
    assert "NaN" not in page.inner_html("main")
    yield page
    page.close()
    assert trouble == []


def section(page, title):
    return page.locator("section").filter(has=page.get_by_role("heading", name=title, exact=True))


def column(part, heading):
    index = part.locator("th").all_inner_texts().index(heading) + 1
    return [
        text.strip() for text in part.locator(f"tbody tr:visible td:nth-child({index})").all_inner_texts()
    ]


@pytest.fixture(scope="module")
def cohort(demo, tmp_path_factory):
    """The demo's cohort, in which two siblings with awkward names have some stretches turned over."""
    folder = tmp_path_factory.mktemp("cohort")
    for number, path in enumerate(sorted((demo / "counts" / "samples").iterdir())):
        rows = [line.split("\t") for line in gzip.decompress(path.read_bytes()).decode().splitlines()]
        name = {0: SCRIPT, 1: FORMULA}.get(number, f"person{number}x")
        for row in rows[100:160] + rows[3000:3040] if name in (SCRIPT, FORMULA) else []:
            row[3:] = str(100 - float(row[3])), row[5], row[4]
        (folder / f"{name}.cov").write_text("".join("\t".join(row) + "\n" for row in rows))
    genes = demo / "counts" / "genes.bed"
    out = folder / "result"
    succeed("cohort", *folder.glob("*.cov"), "--annotation", genes, "--targets", genes, "--out", out)
    return out


def test_a_scan_opens_with_its_answer_and_draws_each_motif(browser, demo):
    motifs = read_rows(demo / "scan" / "motifs.tsv")
    with opened(browser, demo / "scan" / "report.html") as page:
        assert page.locator("main p").first.inner_text() == fastmotif.open_result(demo / "scan").summary[0]
        table = section(page, "Motifs")
        assert column(table, "Motif") == [row["motif"] for row in motifs]
        before_the_mark = table.locator("mark").evaluate_all(
            "all => all.map(mark => mark.previousSibling?.data ?? '')"
        )
        assert before_the_mark == [row["motif"][: int(row["position"]) - 1] for row in motifs]
        figures = section(page, "Evidence").locator("figure svg").all()
        for row, figure in zip(motifs, figures, strict=True):
            assert f"{row['motif']}:{row['position']}" in figure.text_content()
            neighbours = 3 * (len(row["motif"].replace("N", "")) - 1) - row["motif"].count("W")
            assert (
                figure.locator(".mark-text.role-mark text", has_text=re.compile("^[ACGT]$")).count()
                == neighbours
            )
        assert section(page, "Coverage").locator(".mark-rect path").count() > 2


def test_an_empty_scan_says_so(browser, demo, tmp_path):
    reads = demo / "reads"
    succeed("scan", reads / "control.bam", "--reference", reads / "reference.fa", "--out", tmp_path / "out")
    with opened(browser, tmp_path / "out" / "report.html") as page:
        assert page.locator("main p").first.inner_text().startswith("No methylated motif")


def test_regions_sort_and_filter_and_names_stay_text(browser, cohort):
    regions = fastmotif.open_result(cohort).table("regions").to_pylist()
    with opened(browser, cohort / "report.html") as page:
        table = section(page, "Regions")
        assert column(table, "Sample") == [row["sample"] for row in regions]
        assert {SCRIPT, FORMULA} <= set(column(table, "Sample"))
        assert SCRIPT in section(page, "Top regions").locator("svg text").all_text_contents()

        for heading, field in (("CpGs", "cpgs"), ("q", "q")):
            for descending in (False, True):
                table.get_by_role("button", name=re.compile(rf"^{heading}\b")).click()
                expected = sorted((row[field] for row in regions), reverse=descending)
                assert list(map(float, column(table, heading))) == pytest.approx(expected, rel=0.01, abs=0)

        table.get_by_role("combobox").select_option(SCRIPT)
        assert column(table, "Sample") == [row["sample"] for row in regions if row["sample"] == SCRIPT]
        table.get_by_role("combobox").select_option("")
        gene = max((row["genes"] or "" for row in regions), key=len).split(",")[0]
        table.get_by_role("searchbox").fill(gene.upper())
        assert 0 < len(column(table, "Genes")) < len(regions)
        assert all(gene in genes for genes in column(table, "Genes"))

        assert len(column(section(page, "Samples"), "Sample")) == 12
        assert section(page, "Calibration").locator(".mark-symbol path").count() > 10


def test_a_table_that_is_cut_short_keeps_each_samples_best_and_says_so(
    browser, cohort, tmp_path, monkeypatch
):
    monkeypatch.setattr("fastmotif.engine.report.pages.cohorts.MOST_ROWS", 1)
    samples = fastmotif.open_result(cohort).table("regions")["sample"].to_pylist()
    with opened(browser, fastmotif.report(cohort, out=tmp_path / "page.html")) as page:
        table = section(page, "Regions")
        assert column(table, "Sample") == list(dict.fromkeys(samples))
        assert f"These are {len(set(samples))} of {len(samples)} rows" in table.inner_text()


def test_a_patients_page_names_no_other(browser, cohort, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    succeed("report", cohort, "--sample", FORMULA)
    (path,) = tmp_path.iterdir()
    assert not re.search(r"person\d|alert\(1\)", path.read_text(encoding="utf-8"))
    own = [
        row for row in fastmotif.open_result(cohort).table("regions").to_pylist() if row["sample"] == FORMULA
    ]
    with opened(browser, path) as page:
        assert page.locator("main p").first.inner_text().startswith(f"{FORMULA} departs from the cohort at")
        assert column(section(page, "Regions"), "Other samples with it")[0] == "1"
        assert section(page, "Top regions").locator("svg").count() == min(len(own), 12)


def test_a_new_patients_page_names_nobody_in_the_model(browser, demo, cohort, tmp_path):
    shutil.copy(cohort.parent / f"{FORMULA}.cov", tmp_path / "newcomer.cov")
    succeed("score", cohort, tmp_path / "newcomer.cov", "--out", tmp_path / "out")
    assert not re.search(
        r"person\d|alert\(1\)|=1\+1", (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    )
    with opened(browser, tmp_path / "out" / "report.html") as page:
        assert column(section(page, "Samples"), "Sample") == ["newcomer"]


def test_bins_are_drawn_and_a_misplaced_contig_is_explained(browser, tmp_path):
    members = [fastmotif.Organism([motif], 6, 150_000, plasmids=1) for motif in ("GATC:2", "GANTC:2")]
    sample = fastmotif.simulate_reads(members, out=tmp_path / "sample", contig_length=20_000)
    contigs = sample.table("true_contigs").to_pylist()
    given = {
        row["contig"]: {"organism_1": SCRIPT, "organism_2": FORMULA}[row["organism"]]
        for row in contigs
        if not row["plasmid"]
    }
    misplaced = max(
        (row for row in contigs if given.get(row["contig"]) == SCRIPT),
        key=lambda row: 10_000 < row["length"] < 30_000,
    )["contig"]
    (tmp_path / "bins.tsv").write_text(
        "".join(f"{contig}\t{name}\n" for contig, name in (given | {misplaced: FORMULA}).items())
    )
    inputs = sample.folder / "reads.bam", "--reference", sample.folder / "reference.fa"
    succeed("bin", *inputs, "--bins", tmp_path / "bins.tsv", "--out", tmp_path / "out")
    with opened(browser, tmp_path / "out" / "report.html") as page:
        scatter = section(page, "Contigs by methylation")
        assert scatter.locator(".mark-symbol.role-mark path").count() == len(contigs)
        assert {SCRIPT, FORMULA} <= set(scatter.locator("svg text").all_text_contents())
        assert section(page, "Motifs by bin").locator(".mark-rect.role-mark path").count() == 4
        suspects = section(page, "Suspect contigs")
        assert (column(suspects, "Contig"), column(suspects, "Host")) == ([misplaced], [SCRIPT])
        (of_host,), (of_bin,) = (
            column(suspects, "The host's motifs"),
            column(suspects, "Motifs of its bin alone"),
        )
        assert of_host.startswith("GATC") and float(of_host.split()[1]) > 3
        assert of_bin.startswith("GANTC") and float(of_bin.split()[1]) < 1.5
        assert set(column(section(page, "Hosts"), "Contig")) == {
            row["contig"] for row in contigs if row["plasmid"]
        }
    for figure in ("contigs", "profiles"):
        assert (
            "&lt;script&gt;"
            in fastmotif.plot(tmp_path / "out", figure, out=tmp_path / "figure.svg").read_text()
        )


def test_a_mixture_without_motifs_and_a_cohort_without_tests_make_clean_pages(browser, demo, tmp_path):
    reads = demo / "reads"
    succeed("bin", reads / "control.bam", "--reference", reads / "reference.fa", "--out", tmp_path / "bins")
    with opened(browser, tmp_path / "bins" / "report.html") as page:
        assert column(section(page, "Bins"), "Motifs") == ["none"]
    succeed(
        "cohort",
        demo / "counts" / "samples",
        "--method",
        "borealis",
        "--min-depth",
        10_000,
        "--out",
        tmp_path / "cohort",
    )
    with opened(browser, tmp_path / "cohort" / "report.html") as page:
        assert set(column(section(page, "Samples"), "Tested")) == {"0"}
    page = fastmotif.report(tmp_path / "cohort", sample="s01", out=tmp_path / "s01.html")
    assert "No CpG of s01 could be tested" in page.read_text(encoding="utf-8")


def test_power_draws_a_point_for_each_row(browser, tmp_path):
    result = fastmotif.estimate_power(
        out=tmp_path / "out", method="borealis", sizes=(5, 20), depths=(10, 30), runs=50
    )
    with opened(browser, result.folder / "report.html") as page:
        assert page.locator(".mark-symbol.role-mark path").count() == len(result.table("power"))


def test_a_page_that_cannot_be_made_is_refused(demo, tmp_path):
    out = ("--out", tmp_path / "page.html")
    assert "s01" in refuse("report", demo / "cohort", "--sample", "s1", *out, code=2)
    assert "leave out --sample" in refuse("report", demo / "scan", "--sample", "s01", *out, code=2)
    assert "no report" in refuse("report", demo / "reads", *out, code=2)
    assert ".html" in refuse("report", demo / "scan", "--out", tmp_path / "motifs.tsv", code=2)
    assert not list(tmp_path.iterdir())
