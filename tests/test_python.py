"""What `import fastmotif` gives."""

import ast
import inspect
import subprocess
import sys
import typing
from pathlib import Path

import pyarrow as pa
import pytest

import fastmotif


def test_importing_is_quiet_and_loads_no_library():
    program = "import sys; before = set(sys.modules); import fastmotif; print(*set(sys.modules) - before)"
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert process.stderr == ""
    assert {name.partition(".")[0] for name in process.stdout.split()} - sys.stdlib_module_names == {
        "fastmotif"
    }


def test_each_name_is_what_type_checkers_are_told_and_is_documented():
    declared = {}
    for node in ast.walk(ast.parse(Path(fastmotif.__file__).read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("fastmotif"):
            exec(ast.unparse(node), {}, declared)
    assert declared == {name: getattr(fastmotif, name) for name in fastmotif.__all__}
    for name, value in declared.items():
        assert value.__doc__, name
        if inspect.isfunction(value):
            assert typing.get_type_hints(value).keys() == {"return", *inspect.signature(value).parameters}, (
                name
            )
    assert not hasattr(fastmotif, "scna")


def test_functions_give_the_tables_of_their_commands_and_print_nothing(demo, tmp_path, capfd):
    reads, counts = demo / "reads", demo / "counts"
    scan = fastmotif.scan(
        str(reads / "reads.bam"), reference=str(reads / "reference.fa"), out=str(tmp_path / "scan")
    )
    cohort = fastmotif.find_outliers(
        str(counts / "samples"), annotation=str(counts / "genes.bed"), out=tmp_path / "cohort"
    )
    for result, name in ((scan, "motifs"), (scan, "sites"), (cohort, "regions"), (cohort, "outliers")):
        assert isinstance(result.table(name), pa.Table) and len(result.table(name))
        assert result.table(name) == fastmotif.open_result(demo / result.folder.name).table(name)
    assert capfd.readouterr() == ("", "")


def test_a_missing_table_lists_those_there_are(demo):
    with pytest.raises(fastmotif.DataError, match=r"no table named regions; it has .*motifs"):
        fastmotif.open_result(demo / "scan").table("regions")
