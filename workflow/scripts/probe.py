from sif.induction.jobs.sampling import sample_probes
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, sample_probes, echo_warnings=True)
