from sif.induction.partial_order.jobs import score_edge_model
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, score_edge_model)
