from sif.connectives.jobs.predictors import predict_test_examples
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, predict_test_examples)
