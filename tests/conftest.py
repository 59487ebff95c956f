import os
import pickle
import shutil
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from hypothesis import settings

import tiny
from sif.models import device
from workspace import Workspace

settings.register_profile(
    "seeded", derandomize=True, max_examples=100, deadline=None, database=None
)
settings.load_profile("seeded")


# Tests run in two processes, so each uses one core.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)

WORKFLOW_FIXTURES = {"finished_grid", "fresh"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if WORKFLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.workflow)
        if "slurm" in item.fixturenames:  # the test cluster has fixed ports
            item.add_marker(pytest.mark.slurm)
            item.add_marker(pytest.mark.xdist_group("slurm"))


@pytest.fixture
def fp32_on_the_cpu(monkeypatch):
    """For tests that compare results with tight tolerances."""
    for name, value in (("device", torch.device("cpu")), ("dtype", torch.float32)):
        monkeypatch.setitem(device.get_device_config().__dict__, name, value)


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("SIF_TEST_DATA"):
        pytest.skip("set SIF_TEST_DATA to the directory with DeScript and the other public data")
    return Path(os.environ["SIF_TEST_DATA"])


@pytest.fixture(scope="session")
def build_once(tmp_path_factory):
    """`build_once(name, build)` calls `build(directory)` in one of the test processes only."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if os.environ.get("PYTEST_XDIST_WORKER") else root

    def get_or_build(name, build):
        result_path = root / f"{name}.pickle"
        with FileLock(root / f"{name}.lock"):
            if not result_path.exists():
                shutil.rmtree(root / name, ignore_errors=True)  # left by a failed build
                result_path.write_bytes(pickle.dumps(build(root / name)))
        return pickle.loads(result_path.read_bytes())

    return get_or_build


@pytest.fixture(scope="session")
def models(build_once):
    """Tiny real models, in a directory whose name needs shell quoting."""
    return build_once("tiny's models", tiny.build_models)


@pytest.fixture(scope="session")
def finished_grid(build_once, models):
    """A project in which 2 folds and 2 prompts of script induction have run. Read-only."""

    def run_grid(directory):
        workspace = Workspace(directory, models)
        workspace.run("induction")
        return workspace

    return build_once("grid", run_grid)


@pytest.fixture(scope="session")
def finished_with_both(build_once, models, finished_grid):
    """One experiment of the grid with both methods, and novel scenarios. Read-only."""

    def run_both_methods(directory):
        workspace = finished_grid.copy_to(directory)
        novel = (
            "scenario,reference_scenario\nCooking at sea,sea\nfixing at sea,\ncooking at home,\n"
        )
        (directory / "novel.csv").write_text(novel)
        (directory / "sea.csv").write_text("scenario,text\nsea,1. find the pan 2. use the pan")
        workspace.configure(folds=[1], prompts=["direct"], methods=["paper", "refined"])
        workspace.configure(novel_scenarios="novel.csv", novel_references="sea.csv")
        workspace.configure(metrics_model=models.encoder, audit_scripts=12)
        stages = ["calibrated_relevance", "verified_dedup", "probable_order", "select_by_sense"]
        workspace.configure(method_stages={"refined": stages})
        workspace.run("induction")
        return workspace

    return build_once("both", run_both_methods)


@pytest.fixture(scope="session")
def finished_study(build_once, finished_with_both):
    """The same, with the connective study and the report. Read-only."""

    def run_both_studies(directory):
        workspace = finished_with_both.copy_to(directory)
        workspace.run()
        return workspace

    return build_once("study", run_both_studies)


@pytest.fixture
def grid(finished_grid, tmp_path):
    return finished_grid.copy_to(tmp_path / "grid")


@pytest.fixture
def both(finished_with_both, tmp_path):
    return finished_with_both.copy_to(tmp_path / "both")


@pytest.fixture
def study(finished_study, tmp_path):
    return finished_study.copy_to(tmp_path / "study")


@pytest.fixture
def fresh(tmp_path, models):
    return Workspace(tmp_path / "project", models)
