"""The manual's examples.

Blocks fenced `sh` or `python` run in order, in a folder that holds the demo's output as demo/. Blocks fenced
`bash` or `py` need the user's own files or machines; their fastmotif commands are checked, but not run.
"""

import glob
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import fastmotif
from commands import COMMAND, check_usage, succeed

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page):
    return re.findall(r"^ *```(\w*)\n(.*?)^ *```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def lines_of(block):
    return [line.strip() for line in block.replace("\\\n", " ").splitlines() if line.strip()]


def run_shell(block):
    """Plain commands run in this process, which is much quicker; anything else goes to a shell."""
    if all(re.fullmatch(r"fastmotif [^|<>&;$`{]*", line) for line in lines_of(block)):
        for line in lines_of(block):
            words = shlex.split(line, comments=True)[1:]
            succeed(*(path for word in words for path in sorted(glob.glob(word)) or [word]))  # noqa: PTH207
    else:
        script = f'fastmotif() {{ {shlex.join(COMMAND)} "$@"; }}\n{block}'
        subprocess.run(["bash", "-eu", "-c", script], check=True, stdin=subprocess.DEVNULL)


@each_page
def test_the_examples_run(page, demo, tmp_path, monkeypatch):
    shutil.copytree(demo, tmp_path / "demo")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, block in blocks(page):
        if language == "sh":
            assert not re.search(r"\b(pip|pytest)\b", block), "fence installs and test runs as bash"
            run_shell(block)
        elif language in ("python", "py"):
            code = compile(block, page.name, "exec")
            if language == "python":
                exec(code, names)


@each_page
def test_every_command_that_is_named_exists(page):
    shell = [line for language, block in blocks(page) if language == "bash" for line in lines_of(block)]
    quoted = re.findall(r"`(fastmotif [^`]+)`", page.read_text(encoding="utf-8"))
    for line in shell + quoted:
        if found := re.search(r"(?:^|[|&] *|bin/)(fastmotif [a-z-].*)", " ".join(line.split())):
            check_usage(found[1])


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_every_file_and_column_is_described(demo, tmp_path):
    reads, counts = demo / "reads" / "reads.bam", demo / "counts"
    given = {"reference": demo / "reads" / "reference.fa"}
    genes = {"annotation": counts / "genes.bed", "targets": counts / "genes.bed"}
    results = [
        fastmotif.open_result(demo / "cohort"),
        fastmotif.scan(reads, **given, motifs=["GANTC:2"], out=tmp_path / "known"),
        fastmotif.scan(
            reads, **given, control=reads.with_name("control.bam"), method="two-phase", out=tmp_path / "two"
        ),
        fastmotif.bin_contigs(reads, **given, out=tmp_path / "bins"),
        fastmotif.score_samples(
            demo / "cohort", counts / "samples" / "s01.cov.gz", **genes, out=tmp_path / "score"
        ),
        fastmotif.estimate_power(method="borealis", sizes=[5], depths=[10], runs=10, out=tmp_path / "power"),
    ]
    public, internal = (
        {name.strip("/") for name in re.findall("`([^`\n]+)`", part)} | set(re.findall("### (.*)", part))
        for part in (ROOT / "docs" / "outputs.md").read_text(encoding="utf-8").split("## Internal tables")
    )
    for result in results:
        assert {path.name for path in result.folder.iterdir()} <= public | internal
        for name in result.tables:
            assert f"{name}.parquet" in internal or set(result.table(name).column_names) <= public
