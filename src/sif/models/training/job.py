"""The steps common to all training jobs: checkpoints, the model card and model promotion."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sif.io.files import remove_path
from sif.io.tables import Record, write_table
from sif.models.hub.loading import read_model_config
from sif.models.training.checkpoints import CheckpointStore
from sif.models.training.loop import CURVE_COLUMNS
from sif.runs.job import Job
from sif.runs.model_cards import ModelCard, promote_model, write_fingerprint
from sif.runs.paths import NEW_MODEL, PREVIOUS_MODEL
from sif.runs.receipts import hash_content


def open_checkpoints(job: Job[Any]) -> CheckpointStore:
    directory = job.scratch_directory / f"recipe_{job.params.recipe}"
    return CheckpointStore(directory, job.config.checkpoint_minutes)


@contextmanager
def create_model_version(job: Job[Any], **card_fields: Any) -> Iterator[Path]:
    """Yield a directory for the model and its tables. Once complete, it replaces the old model."""
    job_directory = Path(job.output.card).parent
    remove_path(model_directory := job_directory / NEW_MODEL)
    yield model_directory
    precision = read_model_config(model_directory).get("dtype", "float32")
    card = ModelCard(
        job.signature.params["training"], precision, hash_content(model_directory), **card_fields
    )
    card.write_json(model_directory)
    write_fingerprint(model_directory, job.signature.fingerprint)
    promote_model(job_directory, job.signature.fingerprint, job.output)
    if not job.config.keep_lms:
        remove_path(job_directory / PREVIOUS_MODEL)


def write_curve(model_directory: Path, curve: Iterable[Record]) -> None:
    write_table(model_directory / "curve.tsv", CURVE_COLUMNS, curve)
