from sif.induction.jobs.prompts import write_fold_texts
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, write_fold_texts)
