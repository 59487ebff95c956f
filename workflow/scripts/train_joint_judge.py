from sif.induction.jobs.training import train_fold_joint_classifier
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, train_fold_joint_classifier)
