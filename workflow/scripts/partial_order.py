from sif.induction.partial_order.jobs import write_partial_orders
from sif.snakemake_integration.job_runner import run_job

run_job(snakemake, write_partial_orders)
