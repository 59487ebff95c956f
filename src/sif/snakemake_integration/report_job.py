"""The job that composes an HTML report from the sections of one study or both.

The sections' builders come from the rule's params. This module imports no study, so an edit to one
study's code does not change the code hash of the other study's page.
"""

from pathlib import Path

from sif.config.run import RunConfig
from sif.report.page import write_report
from sif.report.page_spec import PageSpec
from sif.runs.job import Job


def write_report_page(job: Job[RunConfig]) -> None:
    directory = Path(job.output.page).parent
    spec = PageSpec.from_params(job.rule, directory, job.params.sections, job.input)
    write_report(spec, job.run.root, job.params.edited_tables)
