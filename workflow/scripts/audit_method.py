from sif.induction.jobs.stages import audit_method
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, audit_method)
