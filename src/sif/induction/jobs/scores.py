"""Jobs that score one method's scripts."""

from sif.induction.config import InductionConfig
from sif.induction.corpus.folds import FOLD_ALL, read_test_scenarios
from sif.induction.corpus.novel import filter_scorable_scripts
from sif.induction.evaluation.merging import write_score_tables
from sif.induction.loaders import load_critic, load_embedder
from sif.induction.metrics.definitions import BUILT_IN_METRICS, METRICS
from sif.induction.metrics.embeddings import add_embedding_cache, write_embeddings
from sif.induction.metrics.scores import REPETITION_KEYS, score_scenarios
from sif.induction.script import GROUP_KEYS, read_scripts, read_stage_tables, write_scripts
from sif.runs.job import Job


def embed_references(job: Job[InductionConfig]) -> None:
    references = read_scripts(job.input.corpus)
    if job.wildcards.fold != FOLD_ALL:
        test_scenarios = read_test_scenarios(job.input.folds, int(job.wildcards.fold))
        references = [script for script in references if script.scenario in test_scenarios]
    write_embeddings(job.output[0], references, load_embedder(job.input.embedder))


def score_method(job: Job[InductionConfig]) -> None:
    embed = None
    if job.input.embedder:
        embed = add_embedding_cache(job.input.embeddings[0], load_embedder(job.input.embedder))
    critic = load_critic(job.input.critic) if job.input.critic else None
    tables = {table: job.input[table] for table in job.params.tables}
    scripts = read_stage_tables(tables, dict(job.wildcards.items()))
    corpus = read_scripts(job.input.corpus)
    scorable_scripts = (
        filter_scorable_scripts(scripts, corpus) if job.wildcards.fold == FOLD_ALL else scripts
    )
    metrics = [*BUILT_IN_METRICS, *map(METRICS.resolve_entry, job.params.metrics)]
    rows = score_scenarios(
        scorable_scripts, corpus, GROUP_KEYS, embed, REPETITION_KEYS, critic, metrics
    )
    write_scripts(job.output.scripts, scripts, GROUP_KEYS)
    write_score_tables(rows, job.output, metrics)
