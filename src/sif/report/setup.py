"""The rows of setup.tsv, which compares a run's data and models with the published ones."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from sif.config.models import TrainingConfig
from sif.io.tables import Record
from sif.runs.pretrained import get_short_name

SETUP_COLUMNS = ("study", "part", "ours", "published", "differs")
STARTER_DATA = "the model-written starter data"
REPORTED_TRAINING_KEYS = ("max_examples", "train_layers", "train_embeddings", "dropout")


class SetupItem(NamedTuple):
    label: str
    value: str
    published: str
    """Alternatives are joined by " or ". It is empty if the paper has no such item."""
    model_name: str = ""


def build_setup_rows(study: str, items: Iterable[SetupItem]) -> list[Record]:
    """Rows of `SETUP_COLUMNS`, with `model` as an additional key for the page's summary."""
    return [
        {
            "study": study,
            "part": item.label,
            "ours": item.value,
            "published": item.published,
            "differs": bool(item.published) and item.value not in item.published.split(" or "),
            "model": item.model_name,
        }
        for item in items
    ]


def describe_data(label: str, setting: str | None, default: str, published: str) -> SetupItem:
    """`setting` is a path, `starter`, or empty for the download that `default` names."""
    if setting == "starter":
        return SetupItem(label, STARTER_DATA, published)
    return SetupItem(label, f"local data: {Path(setting).name}" if setting else default, published)


def describe_model(label: str, model: str | TrainingConfig, published: str) -> SetupItem:
    """The model's short name, and each of `REPORTED_TRAINING_KEYS` that its config sets."""
    name = get_short_name(model if isinstance(model, str) else model.model)
    params = {} if isinstance(model, str) else model.to_params()
    overrides = [
        f"{key} {str(params[key]).lower()}" for key in REPORTED_TRAINING_KEYS if key in params
    ]
    return SetupItem(label, ", ".join([name, *overrides]), published, name)
