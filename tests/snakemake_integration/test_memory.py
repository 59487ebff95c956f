"""Memory estimates, and the scheduling of local jobs within the machine's memory."""

import re
import shutil
import subprocess
import sys
from itertools import accumulate
from types import SimpleNamespace

import psutil
import pytest

from sif.bundle import ROOT
from sif.snakemake_integration.memory import get_machine_memory_mb

# Each job appends its assumed peak memory in MB to `usage`, and the negative when it ends.
SNAKEFILE = """
from sif.bundle import ROOT

configfile: "{root}/config/config.yaml"

include: "{root}/workflow/rules/common.smk"

from types import SimpleNamespace

COMMAND = "echo {{params.mb}} >> usage; sleep 0.3; echo -{{params.mb}} >> usage; touch {{output}}"

rule all:
    input: expand("sample{{n}}", n=range(3)), expand("light{{n}}", n=range(12))

rule sample:
    output: "sample{{n}}"
    resources: **get_model_resources(lambda _: settings.lms["smollm2-1.7b-instruct"], minutes=5)
    params: mb=8400
    shell: COMMAND

rule light:
    output: "light{{n}}"
    params: mb=400
    shell: COMMAND

rule lora:
    output: "adapter"
    resources: **get_model_resources(SimpleNamespace(model="a/b-7B", lora=True), 5, True)
    shell: "true"
"""


@pytest.fixture
def run_snakemake(tmp_path):
    (tmp_path / "Snakefile").write_text(SNAKEFILE.format(root=ROOT))
    shutil.copytree(ROOT / "config", tmp_path / "config")

    def run_command(*arguments):
        command = sys.executable, "-m", "snakemake", "--scheduler=greedy", *arguments
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert process.returncode == 0, process.stdout + process.stderr
        return process.stdout + process.stderr

    return run_command


@pytest.mark.slow
def test_demo_fits_in_12_gb_on_64_cores(run_snakemake, tmp_path):
    options = re.search(r"snakemake (--configfile .*)", (ROOT / "Makefile").read_text())[1]
    run_snakemake(*options.replace("--cores all", "--cores 64").split())
    usage_mb = list(accumulate(map(int, (tmp_path / "usage").read_text().split())))
    assert len(usage_mb) == 2 * (3 + 12)
    assert 8400 <= max(usage_mb) <= 11_500


@pytest.mark.slow
def test_7b_lora_requests_memory_for_frozen_weights(run_snakemake):
    output = run_snakemake("adapter", "--dry-run", "--profile", str(ROOT / "slurm"))
    assert 28_000 < int(re.search(r"mem_mb=(\d+)", output)[1]) < 48_000


@pytest.mark.parametrize(
    ("cgroup_file_text", "limits", "expected_mb"),
    [
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": 8 * 10**9}, 8000),
        ("0::/a/b", {"a/b/memory.max": "max"}, 64_000),
        ("0::/host/path", {"memory.max": 4 * 10**9}, 4000),
        ("4:memory:/a\n3:cpu:/\n0::/", {"memory/a/memory.limit_in_bytes": 6 * 10**9}, 6000),
        ("4:memory:/", {"memory/memory.limit_in_bytes": 2**63 - 4096}, 64_000),
        (None, {}, 64_000),
    ],
)
def test_machine_memory_is_the_lowest_limit(
    tmp_path, monkeypatch, cgroup_file_text, limits, expected_mb
):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=64 * 10**9))
    files = {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()}
    if cgroup_file_text:
        files["proc/self/cgroup"] = cgroup_file_text
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert get_machine_memory_mb(tmp_path) == expected_mb
