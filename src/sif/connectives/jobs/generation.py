"""Jobs that generate responses and correct their connectives."""

from functools import cache, partial

from sif.config.models import SamplingConfig
from sif.connectives.config import ConnectivesConfig
from sif.connectives.generation.responses import (
    EXTRA_COLUMN,
    PROMPT_COLUMNS,
    RESPONSE_COLUMNS,
    generate_required_responses,
    generate_responses,
)
from sif.connectives.methods import STAGES, load_predictor
from sif.connectives.stages.correction import CORRECTED_COLUMNS, correct_responses
from sif.connectives.stages.prediction import build_ensemble
from sif.io.tables import read_table, write_table
from sif.models.completion_checks import check_completions, warn_if_incomplete
from sif.models.generation import Sampler
from sif.models.hub.loading import get_model_directory
from sif.models.interfaces import Completion
from sif.runs.job import Job


def sample_responses(job: Job[ConnectivesConfig]) -> None:
    prompts = list(read_table(job.input.prompts, PROMPT_COLUMNS))
    rows = generate_required_responses(
        prompts, job.seed, _load_sampler(job), job.params.with_connective
    )
    completions = [
        Completion(row["text"].removeprefix(row["opening"].strip()), row["cut_off"] == "1")
        for row in rows
    ]
    check_completions(completions)
    warn_if_incomplete(completions)
    write_table(job.output[0], (*RESPONSE_COLUMNS, EXTRA_COLUMN), rows)


def relabel_responses(job: Job[ConnectivesConfig]) -> None:
    predictor = build_ensemble(list(map(load_predictor, job.input.predictors)))
    get_sampler = cache(partial(_load_sampler, job))  # often no response is resampled
    rows = correct_responses(
        list(read_table(job.input.responses, RESPONSE_COLUMNS)),
        partial(STAGES[job.rule].function, predictor=predictor, **job.params.settings),
        lambda responses, attempt: generate_responses(responses, job.seed, get_sampler(), attempt),
        job.params.max_resamples,
    )
    write_table(job.output[0], CORRECTED_COLUMNS, rows)


def _load_sampler(job: Job[ConnectivesConfig]) -> Sampler:
    return Sampler(get_model_directory(job.input.generator), SamplingConfig(**job.params.sampling))
