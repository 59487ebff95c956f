"""After any sequence of changes and faults, a successful run equals a fresh one.

The LM is a loopback server, so no job needs torch. SIF_TEST_SEQUENCES sets the sequence count.
"""

import json
import os
import random
import shutil
import signal
import threading
from collections import Counter
from functools import cache

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

import tiny
from loopback import run_http_server
from workspace import Workspace

SEQUENCE_COUNT = int(os.environ.get("SIF_TEST_SEQUENCES", 8))
TARGET = "induction_tables"
DEFAULTS = {"temperature": 1.0, "max_distance": 0, "split_seed": 1}
ALTERNATIVES = {"temperature": 0.5, "max_distance": 5, "split_seed": 2}
STATE_FILES = ("induction/**/*.tsv", ".receipts/**/*.json*", "provenance/*")


class MockLM:
    """Its scripts depend on the request alone. `on_request` may fail or interrupt the job."""

    on_request = None

    def handle_request(self, request):
        if self.on_request:
            self.on_request()
            return 404, {}, {"error": "unavailable"}
        body = json.loads(request.body)
        rng = random.Random(repr([body["prompt"], body["seed"], body["temperature"]]))
        verbs = rng.choices(tiny.VERBS, k=4)
        text = " ".join(f"{step}. {verb} the pan" for step, verb in enumerate(verbs, 1))
        choice = {"text": text.removeprefix("1.") + "\n", "finish_reason": "stop"}
        events = f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n"
        return 200, {"Content-Type": "text/event-stream"}, events.encode()


def apply_settings(workspace, values):
    workspace.configure(
        sampling={"temperature": values["temperature"]},
        dedup={"max_distance": values["max_distance"]},
        split_seed=values["split_seed"],
    )


def read_tables(results):
    paths = (results / "induction").rglob("*.tsv")
    return {str(path.relative_to(results)): path.read_bytes() for path in paths}


@pytest.mark.workflow
@pytest.mark.parametrize("job_startup", ["worker", "process"])
def test_successful_run_equals_fresh_run(tmp_path, job_startup):
    lm = MockLM()
    with run_http_server(lm.handle_request) as url:
        workspace = Workspace.with_server(tmp_path / "project", f"{url}/v1")
        action_counts = Counter()

        @cache
        def build_fresh_run(**values):
            results = tmp_path / f"fresh_{'_'.join(map(str, values.values()))}"
            apply_settings(workspace, values)
            workspace.run(TARGET, "--config", f"results={results}")
            return results

        class RerunStateMachine(RuleBasedStateMachine):
            def __init__(self):
                super().__init__()
                self.values, self.results = dict(DEFAULTS), tmp_path / "run_0"
                for earlier_run in tmp_path.glob("run_*"):
                    shutil.rmtree(earlier_run)
                shutil.copytree(build_fresh_run(**DEFAULTS), self.results)

            def run_workflow(self, on_request=None):
                """The exit status and the output. `on_request` gets Snakemake's process ID."""
                apply_settings(workspace, self.values)
                options = "--config", f"results={self.results}", f"job_startup={job_startup}"
                with workspace.start(TARGET, *options) as process:
                    lm.on_request = on_request and (lambda: on_request(process.pid))
                    status = process.wait()
                    lm.on_request = None
                action_counts["success" if status == 0 else "failure"] += 1
                if status == 0:
                    assert read_tables(self.results) == read_tables(build_fresh_run(**self.values))
                return status, process.output

            def select_file(self, pattern, index):
                paths = sorted(self.results.glob(pattern))
                return paths[index % len(paths)] if paths else None

            @rule(key=st.sampled_from(sorted(DEFAULTS)))
            def change_setting(self, key):
                is_default = self.values[key] == DEFAULTS[key]
                self.values[key] = (ALTERNATIVES if is_default else DEFAULTS)[key]

            @rule(key=st.sampled_from(["temperature", "split_seed"]))
            def fail_job(self, key):
                self.change_setting(key)
                self.run_workflow(on_request=lambda _: None)

            @rule(signal_number=st.sampled_from([signal.SIGINT, signal.SIGKILL]))
            def interrupt_run(self, signal_number):
                self.change_setting("temperature")
                is_first_request = threading.Lock()
                self.run_workflow(
                    lambda pid: is_first_request.acquire(False) and os.killpg(pid, signal_number)
                )

            @rule(pattern=st.sampled_from(STATE_FILES), index=st.integers(0, 99))
            def delete_file(self, pattern, index):
                if path := self.select_file(pattern, index):
                    path.unlink()

            @rule(
                pattern=st.sampled_from(STATE_FILES),
                index=st.integers(0, 99),
                quarter_count=st.integers(0, 3),
            )
            def truncate_file(self, pattern, index, quarter_count):
                if path := self.select_file(pattern, index):
                    content = path.read_bytes()
                    # A table that ends with a complete row counts as edited.
                    path.write_bytes(content[: len(content) * quarter_count // 4].rstrip(b"\n"))

            @rule()
            def copy_run(self):
                copy_path = self.results.with_name(f"{self.results.name}0")
                self.results = shutil.copytree(self.results, copy_path, copy_function=shutil.copy)

            @rule()
            def run_until_success(self):
                """Only a truncated table may stop the run, which names it. It is then deleted."""
                while (result := self.run_workflow())[0]:
                    tables = self.results.rglob("*.tsv")
                    truncated_tables = [
                        table for table in tables if f"{table} is truncated" in result[1]
                    ]
                    assert truncated_tables, result[1]
                    truncated_tables[0].unlink()

            def teardown(self):
                action_counts["sequence"] += 1
                self.run_until_success()

        is_worker = job_startup == "worker"
        run_state_machine_as_test(
            RerunStateMachine,
            settings=settings(
                max_examples=SEQUENCE_COUNT if is_worker else 2,
                stateful_step_count=5,
                phases=[Phase.generate],
                suppress_health_check=list(HealthCheck),
            ),
        )
    print(action_counts)
    assert action_counts["success"] >= action_counts["sequence"] > 0
