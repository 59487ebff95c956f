from sif.induction.jobs.sampling import sample_scripts
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, sample_scripts, echo_warnings=True)
