"""A stage and a metric from a module outside the package, in a run with a mock LM server."""

import html
import json
import random

import pytest

import tiny
from loopback import run_http_server
from mock_server import make_stream_response
from workspace import Workspace, count_jobs

pytestmark = pytest.mark.workflow

STAGE_SOURCE = """
def truncate(scripts):
    return [script.with_events(script.events[:3]) for script in scripts]
"""
METRIC_SOURCE = """
def scaled_length(script, references):
    assert references
    return 10 * len(script.events)
"""


def handle_request(request):
    """Respond with five distinct events."""
    body = json.loads(request.body)
    verbs = random.Random(repr([body["prompt"], body["seed"]])).choices(tiny.VERBS, k=5)
    text = " ".join(f"{step}. {verb} pan {'abcde'[step - 1]}" for step, verb in enumerate(verbs, 1))
    return make_stream_response(text.removeprefix("1.") + "\n")


@pytest.fixture
def workspace(tmp_path):
    with run_http_server(handle_request) as url:
        workspace = Workspace.with_server(tmp_path / "project", f"{url}/v1")
        (workspace.directory / "lab_stages.py").write_text(STAGE_SOURCE)
        (workspace.directory / "lab_metrics.py").write_text(METRIC_SOURCE)
        workspace.configure(
            studies=["induction"],
            method_stages={"plain": ["dedup", "lab_stages:truncate"]},
            metrics=["lab_metrics:scaled_length"],
        )
        yield workspace


def get_scaled_lengths(workspace, table):
    rows = workspace.read_table(f"induction/{table}.tsv")
    return {row["stage"]: row["scaled_length"] for row in rows if row["method"] == "plain"}


def test_user_stage_and_metric_get_rules_columns_report_rows_and_reruns(workspace):
    assert count_jobs(workspace.run())["truncate"] == 1
    expected = {"generated": "50", "deduplicated": "50", "truncate": "30"}
    for table in ("scenario_scores", "scores", "table4"):
        assert get_scaled_lengths(workspace, table) == expected
    for table in ("table3", "table4"):
        for row in workspace.read_table(f"induction/{table}.tsv"):
            assert row.get_number("scaled_length") == pytest.approx(
                10 * row.get_number("events"), rel=1e-4
            )
            assert {"scaled_length_low", "scaled_length_high", "scaled_length_sd"} <= row.keys()
    differences = {
        (row["against_stage"], row["stage"]): row["difference"]
        for row in workspace.read_table("induction/comparisons.tsv")
        if row["metric"] == "scaled_length"
    }
    assert differences["deduplicated", "truncate"] == "-20"
    report = html.unescape((workspace.results / "report.html").read_text())
    assert "truncate" in report and "scaled length" in report.lower().replace("_", " ")

    (workspace.directory / "lab_metrics.py").write_text(METRIC_SOURCE.replace("10 *", "100 *"))
    assert count_jobs(workspace.run("induction_tables")) == {"score": 1, "induction_tables": 1}
    assert get_scaled_lengths(workspace, "table4")["truncate"] == "300"

    (workspace.directory / "lab_stages.py").write_text(STAGE_SOURCE.replace("[:3]", "[:-3]"))
    expected_jobs = {"truncate": 1, "score": 1, "induction_tables": 1}
    assert count_jobs(workspace.run("induction_tables")) == expected_jobs
    assert get_scaled_lengths(workspace, "table4")["truncate"] == "200"


def test_conflicting_metric_name_fails_before_any_job(workspace):
    (workspace.directory / "lab_metrics.py").write_text(
        METRIC_SOURCE.replace("scaled_length", "bleu")
    )
    workspace.configure(metrics=["lab_metrics:bleu"])
    output = workspace.run("--dry-run", succeeds=False)
    assert "metrics: The metric `bleu` needs the column `bleu`" in output
    assert "Traceback" not in output
