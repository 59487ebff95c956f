from sif.induction.jobs.paper_tables import typeset_tables
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, typeset_tables)
