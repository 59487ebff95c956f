from sif.connectives.jobs.data import write_dialogue_pairs
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, write_dialogue_pairs)
