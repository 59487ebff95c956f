from sif.connectives.jobs.data import mine_posts
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, mine_posts)
