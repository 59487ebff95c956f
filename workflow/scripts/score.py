from sif.induction.jobs.scores import score_method
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, score_method)
