"""Writing the jobs of a dry run, each with its estimated workload, for `sif plan`."""

import math
import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from snakemake.dag import DAG
from snakemake.jobs import Job

from sif.config.models import TrainingConfig
from sif.config.root import WorkflowConfig
from sif.connectives import methods as connective_methods
from sif.induction import methods as induction_methods
from sif.io.files import write_json
from sif.io.tables import read_table
from sif.models.hub.sizes import estimate_million_parameters
from sif.runs.paths import RunDirectory
from sif.runs.plan import PLAN_FILE_VARIABLE, PlannedJob, Workload
from sif.snakemake_integration.job_properties import has_deletable_model, is_model_job
from sif.snakemake_integration.preflight import CHECK_RULE, is_check_required

SCRIPT_TOKENS, TEST_SCENARIO_COUNT, PROBE_PROMPT_COUNT = 70, 5, 16
TRAINING_SET_SIZES = {  # examples, and tokens per example, in the papers' data
    "finetune": (3_400, SCRIPT_TOKENS),
    "relevance": (55_000, 14),
    "order": (114_000, 21),
    "train_joint_judge": (3_300, 110),
    "train_edge_judge": (2_800, 45),
    "finetune_generator": (122_000, 30),
    "posts": (1_200_000, 20),
    "dialogues": (25_000, 20),
    "refined": (30_000, 35),
}
INFERENCE_TOKENS = {
    "calibrate": 100_000,
    **dict.fromkeys(("predict", "audit", "relabel_refined"), 80_000),
}
RESPONSE_TOKENS, RESPONSE_COUNT = 20, 14_600
STARTER_EXAMPLE_COUNT = 500
DEFAULT_BATCH_SIZE = TrainingConfig.model_fields["batch_size"].default  # params omit defaults
DECODING_BATCH_ROWS, INFERENCE_BATCH_TOKENS = 64, 2048
PEAK_FRACTIONS = {"training": 0.5, "inference": 0.7, "sampling": 0.25}
WEIGHT_BYTES = 2  # per parameter, in half precision
OPTIMIZER_BYTES = 28  # per parameter: AdamW reads four fp32 values, and writes three


def write_plan_if_requested(dag: DAG, run: RunDirectory, config: WorkflowConfig) -> None:
    if not (path := os.environ.get(PLAN_FILE_VARIABLE)):
        return
    models = (*induction_methods.list_models(config), *connective_methods.list_models(config))
    model_by_record = {str(run.get_record_path(model)): model for model in models}
    jobs = [
        _plan_job(job, config, model_by_record)
        for level in dag.toposorted()
        for job in level
        if job.log
    ]
    if is_check_required(dag, config):
        remaining_jobs = (job for job in jobs if job.rule != CHECK_RULE)
        jobs = [PlannedJob(CHECK_RULE, submissions=1), *remaining_jobs]
    write_json(path, {"jobs": list(map(asdict, jobs)), "needs_gpu": not config.allow_cpu})


def _plan_job(job: Job, config: WorkflowConfig, model_by_record: Mapping[str, str]) -> PlannedJob:
    group = job.dag.get_job_group(job)
    is_submitted = job is next(iter(group)) if group else is_model_job(job)
    model = _find_largest_model(job, model_by_record) if is_model_job(job) else None
    parameter_count = 1e6 * estimate_million_parameters(model) if model else 0
    benchmark_path = Path(job.benchmark)
    benchmark = next(read_table(benchmark_path, ["s"]), None) if benchmark_path.exists() else None
    return PlannedJob(
        job.rule.name,
        job.dag.needrun(job),
        int(is_submitted),
        _estimate_stored_bytes(job, parameter_count, config) / 1e9,
        benchmark.get_number("s") if benchmark else None,
        _estimate_workload(job, parameter_count, config) if model else Workload(),
    )


def _find_largest_model(job: Job, model_by_record: Mapping[str, str]) -> str | None:
    """The largest pretrained model that the job reads, directly or as a trained model's base."""
    training_jobs = (
        dependency for dependency in job.dag.dependencies[job] if dependency.output.get("card")
    )
    base_models = (
        _find_largest_model(training_job, model_by_record) for training_job in training_jobs
    )
    models = filter(None, [*map(model_by_record.get, job.input), *base_models])
    return max(models, key=estimate_million_parameters, default=None)


def _estimate_workload(job: Job, parameter_count: float, config: WorkflowConfig) -> Workload:
    """A token takes 2 operations per parameter in inference, and 6 in training."""
    model_bytes = step_bytes = WEIGHT_BYTES * parameter_count
    if (training_params := job.params.get("training")) is not None:
        example_count, example_tokens = _estimate_training_set_size(job, config)
        epochs = training_params.get("epochs", 1)
        is_partly_frozen = training_params.get("train_layers") or "lora" in training_params
        token_count = epochs * example_count * example_tokens
        token_operations = (4 if is_partly_frozen else 6) / PEAK_FRACTIONS["training"]
        step_count = epochs * math.ceil(
            example_count / training_params.get("batch_size", DEFAULT_BATCH_SIZE)
        )
        step_bytes += 0 if is_partly_frozen else OPTIMIZER_BYTES * parameter_count
    elif sampling_size := _estimate_sampling_size(job, config):
        row_count, row_tokens = sampling_size
        token_count, token_operations = row_count * row_tokens, 2 / PEAK_FRACTIONS["sampling"]
        step_count = row_tokens * math.ceil(row_count / DECODING_BATCH_ROWS)
    else:
        pool_tokens = TEST_SCENARIO_COUNT * config.refined.pool * SCRIPT_TOKENS
        token_count = INFERENCE_TOKENS.get(job.rule.name, pool_tokens)
        token_operations = 2 / PEAK_FRACTIONS["inference"]
        step_count = math.ceil(token_count / INFERENCE_BATCH_TOKENS)
    operations = parameter_count * token_count * token_operations
    return Workload(operations, step_count, step_bytes, model_bytes)


def _estimate_training_set_size(job: Job, config: WorkflowConfig) -> tuple[int, int]:
    """The number of examples, and of tokens per example."""
    example_count, example_tokens = (
        TRAINING_SET_SIZES.get(job.rule.name)
        or TRAINING_SET_SIZES[job.wildcards.get("judge") or job.wildcards.predictor]
    )
    if "starter" in (config.corpus, config.train_dialogues):
        example_count = min(example_count, STARTER_EXAMPLE_COUNT)
    max_examples = job.params.training.get("max_examples") or example_count
    return min(example_count, max_examples), example_tokens


def _estimate_sampling_size(job: Job, config: WorkflowConfig) -> tuple[int, int] | None:
    """The number of sampled texts, and of tokens per text. None for a job that samples nothing."""
    prompt_count_by_rule = {"sample": TEST_SCENARIO_COUNT, "probe": PROBE_PROMPT_COUNT}
    if prompt_count := prompt_count_by_rule.get(job.rule.name):
        return prompt_count * job.params.samples, SCRIPT_TOKENS
    if job.rule.name == "respond":
        return config.connectives.responses or RESPONSE_COUNT, RESPONSE_TOKENS
    return None


def _estimate_stored_bytes(job: Job, parameter_count: float, config: WorkflowConfig) -> float:
    if job.rule.name == "fetch_model":  # large models are published in half precision
        parameter_count = 1e6 * estimate_million_parameters(job.params.model)
        return 0 if job.input else parameter_count * (2 if parameter_count > 1e9 else 4)
    training_params = job.params.get("training")
    if (
        training_params is None
        or "lora" in training_params
        or (has_deletable_model(job) and not config.keep_lms)
    ):
        return 0
    return WEIGHT_BYTES * parameter_count
