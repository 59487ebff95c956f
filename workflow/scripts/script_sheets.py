from sif.induction.jobs.annotation import write_script_sheets
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, write_script_sheets)
