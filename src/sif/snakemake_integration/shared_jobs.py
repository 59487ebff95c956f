"""Jobs that both studies share."""

import sys
from pathlib import Path

from sif.config.root import WorkflowConfig
from sif.io.tables import write_table
from sif.runs.job import Job
lazy from sif.induction.selftest import get_check_cases
lazy from sif.io.downloads import download_dataset
lazy from sif.models.hub.loading import fetch_model, get_model_directory
lazy from sif.models.selftest.comparison import COLUMNS, check_device


def download_files(job: Job[WorkflowConfig]) -> None:
    base_url = getattr(job.config.urls, job.wildcards.dataset)
    download_dataset(job.input[0], base_url, job.scratch_directory, job.output[0])


def record_pretrained_model(job: Job[WorkflowConfig]) -> None:
    record_path = Path(job.output[0])
    if record_path.exists() and not job.input:
        # The recorded revision stays pinned, even if the hub has a newer one.
        print(f"The model is in {get_model_directory(record_path)}")
    else:
        fetch_model(job.params.model).write_record(record_path)


def write_device_check(job: Job[WorkflowConfig]) -> None:
    write_table(job.output[0], COLUMNS, check_device(sys.stderr, get_check_cases()))
