from sif.connectives.jobs.data import write_test_examples
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, write_test_examples)
