"""Composing a page from the studies' sections, without a browser."""

import re
import subprocess
import sys

import pytest

from config_files import merge_configs
from report_run import SyntheticRun
from sif.connectives.report import spec as connective_spec
from sif.induction.report import spec as induction_spec
from sif.io.tables import read_table, write_table
from sif.report.page_spec import PageSpec
from sif.snakemake_integration import code_hash


def compare_with_papers(config):
    return induction_spec.compare_with_paper(config) + connective_spec.compare_with_paper(config)


def test_unlisted_metric_is_shown_under_its_name(tmp_path):
    run = SyntheticRun(tmp_path, [("1", "darning")], is_annotated=False)
    table4, comparisons = (tmp_path / f"induction/{name}.tsv" for name in ("table4", "comparisons"))
    scores = {"wordCount": 1234.5, "wordCount_low": 0.00125, "wordCount_high": 2000}
    rows = [row | scores for row in read_table(table4, ())]
    write_table(table4, list(rows[0]), rows)
    rows = list(read_table(comparisons, ()))
    comparison = rows[0] | {"metric": "wordCount", "difference": 0.125}
    write_table(comparisons, list(comparison), [*rows, comparison])
    html = run.write_report({"induction": []}).html_path.read_text()
    assert '<th class="number">wordCount' in html
    assert re.search(r">1234\s*<small>0.00125 to 2000<", html)
    assert '<td class="number">+0.125' in html
    assert "Connective relabeling" not in html


def test_page_inputs_exclude_other_study(tmp_path):
    section = connective_spec.declare_section(merge_configs(), tmp_path, ["refined"])
    spec = PageSpec("connective_report", tmp_path, [section])
    inputs = spec.get_inputs(tmp_path)
    assert any(path.endswith("connectives/browser.js") for path in inputs["templates"])
    assert not any("/report/induction/" in path for path in inputs["templates"])
    assert str(tmp_path) not in str(spec.to_params())
    restored_spec = PageSpec.from_params(spec.rule, tmp_path, spec.to_params(), inputs)
    assert (restored_spec.builders, restored_spec.plots) == (spec.builders, spec.plots)


@pytest.mark.parametrize(
    ("module", "other_study"), [(induction_spec, "connectives"), (connective_spec, "induction")]
)
def test_code_hash_covers_only_the_pages_study(monkeypatch, module, other_study):
    hashed_paths = []
    monkeypatch.setattr(code_hash, "_hash_file", lambda path: hashed_paths.append(path) or b"")
    code_hash.get_code_hash("report", module.build_section)
    assert any(path.match(f"sif/{module.STUDY}/report/plots.py") for path in hashed_paths)
    assert not [path for path in hashed_paths if path.full_match(f"**/src/sif/{other_study}/**")]


@pytest.mark.slow
def test_startup_imports_no_plotting_or_statistics_library():
    code = (
        "import sys, sif.report.page_spec, sif.induction.report.spec, sif.connectives.report.spec\n"
        "print(*{'matplotlib', 'scipy.stats'} & sys.modules.keys())"
    )
    assert not subprocess.check_output([sys.executable, "-c", code], text=True).strip()


def test_full_config_differs_from_papers_in_posts_and_one_lm():
    differing_parts = [
        row["part"] for row in compare_with_papers(merge_configs()) if row["differs"]
    ]
    assert differing_parts == ["LM smollm3-3b", "Posts"]
    assert all(
        row["differs"] for row in compare_with_papers(merge_configs("cpu")) if "LM" in row["part"]
    )


def test_setup_lists_only_models_of_selected_methods():
    parts = {row["part"] for row in compare_with_papers(merge_configs(methods=["refined"]))}
    assert "Critic" in parts
    assert "Order classifier" not in parts


def test_snakemake_report_has_captions(study):
    study.run("--report", "snakemake.html")
    html = (study.directory / "snakemake.html").read_text()
    assert "The training loss of each job." in html
    assert "finetune" in html
