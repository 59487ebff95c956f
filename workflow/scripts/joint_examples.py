from sif.induction.jobs.data import write_joint_classifier_examples
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, write_joint_classifier_examples)
