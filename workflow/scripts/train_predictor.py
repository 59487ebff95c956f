from sif.connectives.jobs.training import train_predictor
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, train_predictor)
