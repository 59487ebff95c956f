from sif.snakemake_integration.job_runner import run_job
from sif.snakemake_integration.shared_jobs import download_files

run_job(snakemake, download_files)
