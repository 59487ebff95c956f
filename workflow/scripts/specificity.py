from sif.connectives.jobs.data import write_specificity_levels
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, write_specificity_levels)
