"""The check that precedes each patch of Snakemake."""

from importlib.metadata import version
from types import SimpleNamespace

import pytest
from snakemake.exceptions import WorkflowError

from sif.snakemake_integration.patching import patch_attribute


def test_repeated_patch_returns_unpatched_attribute():
    owner = SimpleNamespace(run=lambda jobs, executor=None: "original")
    for replacement in (lambda *_: "first", lambda *_: "second"):
        original = patch_attribute(owner, "run", "jobs, executor", replacement)
    assert (original([]), owner.run([])) == ("original", "second")


@pytest.mark.parametrize(
    ("attributes", "message"),
    [({}, "is missing"), ({"run": lambda jobs: None}, r"\(jobs\) instead of \(jobs, executor\)")],
)
def test_mismatch_names_snakemake_version_and_patches_nothing(attributes, message):
    owner = SimpleNamespace(**attributes)
    with pytest.raises(WorkflowError, match=rf"snakemake {version('snakemake')}.*\.run.*{message}"):
        patch_attribute(owner, "run", "jobs, executor", print)
    assert vars(owner) == attributes
