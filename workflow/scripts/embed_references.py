from sif.induction.jobs.scores import embed_references
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, embed_references)
