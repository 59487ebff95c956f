from sif.connectives.jobs.predictors import audit_predictor
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, audit_predictor)
