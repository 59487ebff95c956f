from sif.snakemake_integration.job_runner import run_job
from sif.snakemake_integration.report_job import write_report_page

run_job(snakemake, write_report_page)
