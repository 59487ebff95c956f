"""Jobs that sample from an LM."""

from pathlib import Path

from sif.config.models import LanguageModelConfig, SamplingConfig
from sif.induction.config import InductionConfig
from sif.induction.corpus.folds import FOLD_ALL
from sif.induction.generation.probing import OUTPUT_COLUMNS, PROBE_COLUMNS
from sif.induction.generation.prompts import PROMPT_COLUMNS
from sif.induction.generation.sampling import SAMPLE_COLUMNS, ScriptSampler
from sif.io.files import remove_path
from sif.io.tables import read_table, write_table
from sif.models.hub.loading import get_model_directory
from sif.runs.job import Job
from sif.runs.paths import MODEL
lazy from sif.models.generation import Sampler


def sample_scripts(job: Job[InductionConfig]) -> None:
    # `api_key_env` and `concurrency` cannot affect a sample, so they are not params.
    options = job.config.lms[job.wildcards.lm].model_dump(include={"api_key_env", "concurrency"})
    lm = LanguageModelConfig(**{"model": "", **job.params.lm, **options})
    sampling = SamplingConfig(**job.params.sampling)
    sampler = ScriptSampler.from_config(lm, job.input.get("model"), sampling, job.scratch_directory)
    prompts = read_table(job.input.prompts, PROMPT_COLUMNS)
    samples = sampler.generate_samples(prompts, job.params.samples, job.seed)
    write_table(job.output[0], SAMPLE_COLUMNS, samples)
    if not job.config.keep_lms and job.wildcards.fold != FOLD_ALL:
        remove_path(Path(job.output[0]).with_name(MODEL))


def sample_probes(job: Job[InductionConfig]) -> None:
    sampler = Sampler(get_model_directory(job.input.model), SamplingConfig(**job.params.sampling))
    probes = read_table(job.input.probes, PROBE_COLUMNS)
    samples = ScriptSampler(sampler).generate_samples(probes, job.params.samples, job.seed)
    write_table(job.output[0], OUTPUT_COLUMNS, samples)
