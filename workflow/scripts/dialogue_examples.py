from sif.connectives.jobs.data import write_dialogue_examples
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, write_dialogue_examples)
