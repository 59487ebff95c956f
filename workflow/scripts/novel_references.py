from job import running
from sif.induction.data.corpus import read_corpus
from sif.induction.data.novel import read_novel, references_for
from sif.induction.script import write_scripts

with running(snakemake) as job:
    source = job.run.source(job.settings.novel_references, "scripts.tsv", "omics")
    corpus = read_corpus(source) if snakemake.input.corpus else []
    write_scripts(snakemake.output[0], references_for(read_novel(snakemake.input.novel), corpus))
