from job import running
from sif.induction.evaluate.summary import gather

with running(snakemake):
    gather(snakemake.input.scripts, snakemake.input.scores, snakemake.output)
