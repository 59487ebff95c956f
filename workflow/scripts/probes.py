from sif.induction.jobs.prompts import write_probes
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, write_probes)
