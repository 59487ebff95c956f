from sif.connectives.jobs.training import train_generator
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, train_generator)
