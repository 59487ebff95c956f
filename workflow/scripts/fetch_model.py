from sif.snakemake_integration.job_runner import run_job
from sif.snakemake_integration.shared_jobs import record_pretrained_model

run_job(snakemake, record_pretrained_model)
