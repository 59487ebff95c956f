"""The job that typesets Tables 3 and 4."""

from sif.induction.config import InductionConfig
from sif.induction.report.paper_tables import RunMetadata, write_paper_tables
from sif.runs.job import Job


def typeset_tables(job: Job[InductionConfig]) -> None:
    metadata = RunMetadata(**job.params.facts)
    write_paper_tables(job.input.table3, job.input.table4, metadata, job.output)
