from sif.induction.jobs.stages import apply_stage
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, apply_stage)
