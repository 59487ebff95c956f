from sif.connectives.jobs.data import write_generator_prompts
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, write_generator_prompts)
