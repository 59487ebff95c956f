"""Jobs that write annotation sheets and score the filled ones."""

from sif.induction.config import InductionConfig
from sif.induction.evaluation.manual_sheets import sample_strata, write_sheets
from sif.induction.script import read_scripts
from sif.io.sheets import read_answered_items
from sif.runs.annotation_keys import select_key
from sif.runs.job import Job
lazy from sif.induction.evaluation.manual_scores import (
    CHOICES,
    Annotations,
    map_items_to_sheets,
    write_manual_tables,
)
lazy from sif.induction.loaders import load_embedder


def write_script_sheets(job: Job[InductionConfig]) -> None:
    scripts = (script for path in job.input for script in read_scripts(path))
    write_sheets(sample_strata(scripts, job.params.samples, job.params.last_tables), job.output)


def score_annotations(job: Job[InductionConfig]) -> None:
    key_path, key_label = select_key(
        job.run,
        job.input.key,
        read_answered_items(job.input.sheets, CHOICES),
        lambda path: map_items_to_sheets(read_scripts(path)),
    )
    scripts = read_scripts(key_path)
    write_manual_tables(
        scripts,
        Annotations(scripts, job.input.sheets),
        read_scripts(job.input.corpus),
        load_embedder(job.input.embedder) if job.input.embedder else None,
        published_paths=job.input,
        output_paths=job.output,
        key_label=key_label,
    )
