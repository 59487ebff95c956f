from sif.connectives.jobs.generation import relabel_responses
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, relabel_responses)
