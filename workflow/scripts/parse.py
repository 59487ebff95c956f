from sif.induction.jobs.prompts import parse_completions
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, parse_completions)
