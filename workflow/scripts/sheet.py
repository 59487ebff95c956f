from sif.connectives.jobs.summaries import write_relation_sheet
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, write_relation_sheet)
