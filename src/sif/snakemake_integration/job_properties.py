"""Properties of Snakemake's jobs that several modules need."""

from pathlib import Path

from snakemake.jobs import AbstractJob, Job

from sif.induction.corpus.folds import FOLD_ALL


def describe_job(job: Job) -> str:
    wildcards = ", ".join(f"{name}={value}" for name, value in job.wildcards_dict.items())
    return f"{job.rule.name} ({wildcards})" if wildcards else job.rule.name


def get_member_jobs(job: AbstractJob) -> list[Job]:
    """The jobs that share one allocation."""
    return list(job) if job.is_group() else [job]


def is_model_job(job: Job) -> bool:
    return bool(job.resources.get("gpu"))


def get_training_directory(job: Job) -> Path | None:
    card_path = job.output.get("card")
    return Path(card_path).parent if card_path else None


def has_deletable_model(job: Job) -> bool:
    """Whether `keep_lms: false` deletes the job's model after sampling."""
    return bool(job.rule.name == "finetune" and job.wildcards.fold != FOLD_ALL)
