from sif.connectives.jobs.summaries import write_study_tables
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, write_study_tables)
