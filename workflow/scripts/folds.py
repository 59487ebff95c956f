from sif.induction.jobs.data import write_folds
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, write_folds)
