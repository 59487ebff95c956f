from sif.connectives.jobs.predictors import calibrate_predictor
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, calibrate_predictor)
