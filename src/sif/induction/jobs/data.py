"""Jobs that prepare the corpus, its folds and the classifiers' examples."""

from sif.induction.config import InductionConfig
from sif.induction.corpus.folds import FOLD_COLUMNS, read_fold, split_scenarios
from sif.induction.corpus.novel import (
    NOVEL_COLUMNS,
    index_scenarios,
    read_novel_scenarios,
    remove_corpus_scenarios,
    select_references,
)
from sif.induction.corpus.reading import read_corpus
from sif.induction.script import group_by_scenario, read_scripts, write_scripts
from sif.induction.stages.joint.examples import write_joint_examples
from sif.induction.stages.paper.examples import EXAMPLE_COLUMNS, write_examples
from sif.io.columns import ColumnMapping
from sif.io.tables import write_table
from sif.runs.job import Job


def write_corpus(job: Job[InductionConfig]) -> None:
    source = job.run.get_source_path(job.config.corpus, "scripts.tsv", "descript")
    mapping = ColumnMapping.from_string(job.params.columns, "corpus_columns")
    write_scripts(job.output[0], read_corpus(source, mapping))


def write_folds(job: Job[InductionConfig]) -> None:
    scenarios = {script.scenario for script in read_scripts(job.input.corpus)}
    rows = split_scenarios(scenarios, job.params.split["count"], job.params.split["seed"])
    write_table(job.output[0], FOLD_COLUMNS, rows)


def write_classifier_examples(job: Job[InductionConfig]) -> None:
    fold = read_fold(job.input.corpus, job.input.folds, job.wildcards.fold)
    write_examples(job.wildcards.judge, fold, "train", job.seed, job.output.train)
    write_examples(job.wildcards.judge, fold, "valid", job.seed, job.output.validation)


def write_joint_classifier_examples(job: Job[InductionConfig]) -> None:
    fold = read_fold(job.input.corpus, job.input.folds, job.wildcards.fold)
    write_joint_examples(fold, job.seed, job.output.train)
    for task in EXAMPLE_COLUMNS:
        write_examples(task, fold, "valid", job.seed, job.output[task])


def write_novel_scenarios(job: Job[InductionConfig]) -> None:
    table, names = job.input.table, job.params.names["listed"]
    scenarios = read_novel_scenarios(table) if table else index_scenarios(names or [])
    scenarios = remove_corpus_scenarios(
        scenarios, group_by_scenario(read_scripts(job.input.corpus))
    )
    rows = (dict(zip(NOVEL_COLUMNS, names, strict=True)) for names in scenarios.items())
    write_table(job.output[0], NOVEL_COLUMNS, rows)


def write_novel_references(job: Job[InductionConfig]) -> None:
    source = job.run.get_source_path(job.config.novel_references, "scripts.tsv", "omics")
    corpus = read_corpus(source) if job.input.corpus else []
    write_scripts(job.output[0], select_references(read_novel_scenarios(job.input.novel), corpus))
