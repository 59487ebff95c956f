"""Jobs that write an LM's prompts and parse its completions."""

from dataclasses import replace

from sif.config.models import LanguageModelConfig
from sif.induction.config import InductionConfig, PromptConfig
from sif.induction.corpus.folds import read_fold
from sif.induction.corpus.novel import read_novel_scenarios
from sif.induction.generation.parsing import parse_samples
from sif.induction.generation.probing import PROBE_COLUMNS, build_probes
from sif.induction.generation.prompts import PROMPT_COLUMNS, read_plain_forms, write_lm_texts
from sif.induction.script import read_scenarios, write_scripts
from sif.io.tables import write_table
from sif.runs.job import Job
lazy from sif.induction.generation.few_shot import format_few_shot_prompt, select_examples


def write_fold_texts(job: Job[InductionConfig]) -> None:
    fold = read_fold(job.input.corpus, job.input.folds, job.wildcards.fold)
    if job.input.novel:
        fold = replace(fold, test_scenarios=list(read_novel_scenarios(job.input.novel)))
    prompt, plain_forms = PromptConfig(**job.params.prompt), read_plain_forms(job.input.plain_forms)
    write_lm_texts(fold, prompt, plain_forms, job.output.train, job.output.test)


def write_few_shot_prompts(job: Job[InductionConfig]) -> None:
    lm = LanguageModelConfig(model="", **job.params.lm)
    prompt, plain_forms = PromptConfig(**job.params.prompt), read_plain_forms(job.input.plain_forms)
    fold = read_fold(job.input.corpus, job.input.folds, job.wildcards.fold)
    examples = select_examples(fold.train, lm.examples)
    rows = (
        {
            "scenario": name,
            "opening": format_few_shot_prompt(lm, prompt, examples, name, plain_forms),
        }
        for name in read_scenarios([job.input.test])
    )
    write_scripts(job.output.examples, examples)
    write_table(job.output.prompts, PROMPT_COLUMNS, rows)


def write_probes(job: Job[InductionConfig]) -> None:
    prompts = {name: PromptConfig(**prompt) for name, prompt in job.params.prompts.items()}
    rows = build_probes(job.input.events, prompts, read_plain_forms(job.input.plain_forms))
    write_table(job.output[0], PROBE_COLUMNS, rows)


def parse_completions(job: Job[InductionConfig]) -> None:
    prompt = PromptConfig(**job.params.prompt)
    repair = parse_samples(job.input[0], prompt, job.params.samples, job.params.tuned)
    repair.write_tables(job.output.scripts, job.output.changes)
