"""Trained models and their cards.

A training job's directory holds `model`, and at most one earlier version. Neither is an output of
the rule, since Snakemake deletes those before a job starts. The outputs are copies of the card and
the tables inside `model`.
"""

import shutil
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from sif.errors import SifError
from sif.io.files import StrPath, atomic_write, remove_path, write_json
from sif.io.model_files import check_model_complete
from sif.runs.paths import CARD, MODEL, NEW_MODEL, PREVIOUS_MODEL
from sif.runs.pretrained import ModelRevision
from sif.runs.receipts import read_record, warn_once

FINGERPRINT = ".fingerprint"


@dataclass(frozen=True)
class ModelCard:
    """A model card: how the model was trained, and on what."""

    settings: dict[str, Any]
    """The training settings that differ from the defaults."""
    precision: str
    weights: str | None = None
    """The hash of the weights."""
    scenarios: list[str] | None = None
    """The scenarios that it was trained or validated on, if they are known."""
    prompt: dict[str, Any] | None = None
    plain_forms: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_path(cls, model_directory: Path) -> Self:
        if not (fields := read_record(model_directory / CARD)):
            raise SifError(f"{model_directory / CARD} is missing or corrupt.")
        return cls(**fields)

    def write_json(self, model_directory: Path) -> None:
        write_json(model_directory / CARD, asdict(self))

    def has_possible_leakage(self, scenario: str) -> bool:
        """Whether `scenario` is in `scenarios`, or those are unknown."""
        return self.scenarios is None or scenario in self.scenarios


def is_card(path: StrPath | ModelRevision) -> bool:
    return not isinstance(path, ModelRevision) and Path(path).name == CARD


def write_fingerprint(model_directory: Path, fingerprint: str) -> None:
    """Mark a complete model as the result of the job with `fingerprint`."""
    with atomic_write(model_directory / FINGERPRINT) as temporary_path:
        temporary_path.write_text(fingerprint)


def remove_fingerprints(job_directory: Path) -> None:
    """Force the job to retrain. Its existing models stay usable until then."""
    for fingerprint_path in job_directory.glob(f"*/{FINGERPRINT}"):
        fingerprint_path.unlink()


def promote_model(job_directory: Path, fingerprint: str, outputs: Collection[StrPath]) -> bool:
    """If a version has `fingerprint`, make it `model` and copy the job's outputs from it."""
    current, previous, new = (job_directory / name for name in (MODEL, PREVIOUS_MODEL, NEW_MODEL))
    versions = (path for path in (new, current, previous) if _read_fingerprint(path) == fingerprint)
    selected = next((version for version in versions if is_model_usable(version, outputs)), None)
    if selected is None:
        return False
    if selected == previous:
        remove_path(new)
        selected = previous.rename(new)
    if selected == new:
        if current.exists():
            remove_path(previous)
            current.rename(previous)
        new.rename(current)
    for output in map(Path, outputs):
        with atomic_write(output) as temporary_path:
            shutil.copyfile(current / output.name, temporary_path)
    return True


def is_model_usable(model_directory: Path, outputs: Collection[StrPath]) -> bool:
    """Whether the model has its weights and a copy of each of `outputs`, and none is truncated."""
    try:
        check_model_complete(model_directory, str(model_directory))
        for table_path in (
            model_directory / Path(output).name for output in outputs if not is_card(output)
        ):
            if not (table_path.exists() and table_path.read_bytes().endswith(b"\n")):
                raise SifError(f"{table_path} is missing or truncated.")
        ModelCard.from_path(model_directory)
    except SifError as error:
        warn_once(f"The model {model_directory} must be retrained: {error}")
        return False
    return True


def _read_fingerprint(model_directory: Path) -> str | None:
    path = model_directory / FINGERPRINT
    return path.read_text() if path.exists() else None
