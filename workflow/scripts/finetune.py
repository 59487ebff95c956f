from sif.induction.jobs.training import train_script_lm
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, train_script_lm)
