from sif.connectives.jobs.summaries import score_annotations
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, score_annotations)
