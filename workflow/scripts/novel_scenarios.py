from job import running
from sif.induction.data.novel import NOVEL_COLUMNS, listed, read_novel, unseen
from sif.induction.script import by_scenario, read_scripts
from sif.io.tables import write_table

with running(snakemake):
    table = snakemake.input.table
    novel = read_novel(table) if table else listed(snakemake.params.names["listed"] or [])
    novel = unseen(novel, by_scenario(read_scripts(snakemake.input.corpus)))
    rows = (dict(zip(NOVEL_COLUMNS, names, strict=True)) for names in novel.items())
    write_table(snakemake.output[0], NOVEL_COLUMNS, rows)
