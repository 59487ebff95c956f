from sif.induction.jobs.data import write_corpus
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, write_corpus)
