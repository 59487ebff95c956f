from sif.snakemake_integration.job_runner import run_job
from sif.snakemake_integration.shared_jobs import write_device_check

run_job(snakemake, write_device_check)
