from job import running
from sif.induction import loaders
from sif.induction.evaluate.manual_scores import (
    CHOICES,
    Judgments,
    map_items_to_sheets,
    write_manual_tables,
)
from sif.induction.script import read_scripts
from sif.io.sheets import read_answered_items
from sif.runs.annotation_keys import select_key

with running(snakemake) as job:
    key, key_label = select_key(
        job.run,
        snakemake.input.key,
        read_answered_items(snakemake.input.sheets, CHOICES),
        lambda path: map_items_to_sheets(read_scripts(path)),
    )
    scripts = read_scripts(key)
    write_manual_tables(
        scripts,
        Judgments(scripts, snakemake.input.sheets),
        read_scripts(snakemake.input.corpus),
        loaders.embedder(snakemake.input.embedder) if snakemake.input.embedder else None,
        published=snakemake.input,
        paths=snakemake.output,
        key_label=key_label,
    )
