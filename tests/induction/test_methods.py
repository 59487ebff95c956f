"""The registry of stages and methods, and a user's stage that the config names."""

import subprocess
import sys
from pkgutil import resolve_name
from types import SimpleNamespace

import pytest

from config_files import merge_configs
from sif.errors import SifError
from sif.induction.methods import build_methods
from sif.snakemake_integration.code_hash import get_code_hash
from workspace import JOB, count_jobs

USER_MODULE = """
from sif.registry import Stage

def truncate_scripts(scripts):
    return [script.with_events(script.events[:3]) for script in scripts]

SHORTEN = Stage("shorten", "shortened", truncate_scripts)
"""


def test_user_stage_gets_rule_scores_and_report_rows(grid):
    module_path = grid.directory / "user_stages.py"
    module_path.write_text(USER_MODULE)
    grid.configure(folds=[1], prompts=["direct"], methods=["paper", "brief"])
    grid.configure(method_stages={"brief": ["dedup", "user_stages:SHORTEN"]})

    job_counts = count_jobs(grid.run("induction"))
    assert job_counts["shorten"] == 1
    assert not {"finetune", "sample", "train_judge"} & job_counts.keys()
    assert max(int(row["step"]) for row in grid.read_table(f"{JOB}/brief/shortened.tsv")) == 3
    table4 = [row for row in grid.read_table("induction/table4.tsv") if row["method"] == "brief"]
    assert [row["stage"] for row in table4] == ["generated", "deduplicated", "shortened"]
    assert "brief" in {row["postprocessing"] for row in grid.read_table("induction/table3.tsv")}
    assert ("brief", "shortened") in {
        (row["method"], row["stage"]) for row in grid.read_table("induction/manual/key.tsv")
    }
    assert "<td>shortened" in (grid.results / "induction/report.html").read_text()
    assert "brief" in (grid.results / "induction/plots/spread.svg").read_text()
    repaired = grid.run_command(
        f"sif repair results/tiny/{JOB}/brief/deduplicated.tsv --steps user_stages:SHORTEN"
    )
    assert (grid.results / JOB / "brief/shortened.tsv").read_text() in repaired

    module_path.write_text(USER_MODULE.replace("[:3]", "[:2]"))
    assert grid.count_planned_jobs(f"results/tiny/{JOB}/brief/shortened.tsv")["shorten"] == 1


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"methods": ["mine"]}, "`methods` lists `mine`"),
        ({"method_stages": {"mine": ["dedupe"]}}, "There is no stage `dedupe`"),
        ({"method_stages": {"mine": ["dedup", "dedup"]}}, "two stages write `deduplicated.tsv`"),
        ({"method_stages": {"paper": []}}, "`paper` is reserved"),
    ],
)
def test_invalid_method_error_names_cause(overrides, message):
    with pytest.raises(SifError, match=message):
        build_methods(merge_configs(**overrides))


def test_stage_cannot_overwrite_workflow_table(monkeypatch):
    monkeypatch.setitem(sys.modules, "user_stages", SimpleNamespace(scores=list))
    with pytest.raises(SifError, match=r"writes `scores\.tsv` itself"):
        build_methods(merge_configs(method_stages={"mine": ["user_stages:scores"]}))


@pytest.mark.parametrize("edited_module", ["__init__", "helper"])
def test_code_hash_covers_package_and_relative_imports(tmp_path, monkeypatch, edited_module):
    def hash_package(name, edited_source):
        package_directory = tmp_path / name / name
        package_directory.mkdir(parents=True)
        sources = {"__init__": "", "helper": "", "stage": "from . import helper\ndef run(): ...\n"}
        for module, source in (sources | {edited_module: edited_source}).items():
            (package_directory / f"{module}.py").write_text(source)
        monkeypatch.syspath_prepend(package_directory.parent)
        return get_code_hash("partial_order", resolve_name(f"{name}.stage:run"))

    original_hash = hash_package(f"original_{edited_module}", "")
    assert hash_package(f"copied_{edited_module}", "") == original_hash
    assert hash_package(f"edited_{edited_module}", "# an edit\n") != original_hash


def test_registry_import_loads_no_slow_library():
    code = "import sys, sif.induction.methods; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "sacrebleu", "scipy", "snakemake", "torch", "transformers"} & set(modules)
