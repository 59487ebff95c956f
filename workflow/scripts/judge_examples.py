from sif.induction.jobs.data import write_classifier_examples
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, write_classifier_examples)
