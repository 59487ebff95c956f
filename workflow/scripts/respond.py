from sif.connectives.jobs.generation import sample_responses
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, sample_responses, echo_warnings=True)
