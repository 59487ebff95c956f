"""Recording a run's command, config, package versions, inputs and outputs."""

import platform
import sys
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import distributions
from pathlib import Path

from snakemake.workflow import Workflow

from sif.config.root import WorkflowConfig
from sif.io.files import write_json
from sif.runs.edits import find_edited_tables
from sif.runs.paths import PRETRAINED, RunDirectory
from sif.runs.pretrained import ModelRevision
from sif.runs.receipts import hash_content, read_receipt
from sif.snakemake_integration.preflight import is_preflight_process

FORMAT_VERSION = 2


def write_provenance(
    workflow: Workflow, config: WorkflowConfig, run: RunDirectory, succeeded: bool
) -> None:
    if is_preflight_process():
        return
    now = datetime.now(UTC)
    jobs = list(workflow.dag.jobs)
    outputs = sorted({Path(file) for job in jobs for file in job.output if Path(file).is_file()})
    source_paths = {file for job in jobs if job.rule.name != "fetch_model" for file in job.input}
    source_paths -= {file for job in jobs for file in job.output}
    provenance = {
        "format": FORMAT_VERSION,
        "finished": now.isoformat(timespec="seconds"),
        "succeeded": succeeded,
        "command": sys.argv,
        "config": config.model_dump(),
        "versions": {
            "python": platform.python_version(),
            **dict(sorted((package.name, package.version) for package in distributions())),
        },
        "models": [
            asdict(ModelRevision.from_path(path))
            for path in outputs
            if path.parent == run.root / PRETRAINED
        ],
        "data": {file: hash_content(file) for file in sorted(source_paths) if Path(file).is_file()},
        "edited": find_edited_tables(run),
        "outputs": {
            str(file.relative_to(run.root)): _read_output_metadata(run, file) for file in outputs
        },
    }
    write_json(run.provenance / f"{now:%Y%m%dT%H%M%SZ}.json", provenance)


def _read_output_metadata(run: RunDirectory, output: Path) -> dict[str, object]:
    receipt = read_receipt(run, output)
    return {key: receipt[key] for key in receipt if key not in ("params", "inputs", "size")}
