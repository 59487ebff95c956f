"""Fetching pretrained models and resolving the revision that every job loads."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

from sif.errors import SifError
from sif.io import model_files
from sif.io.files import StrPath, hash_file
from sif.io.model_files import ADAPTER_CONFIG_FILE, CONFIG_FILE, is_adapter, read_json
from sif.runs.model_cards import is_card
from sif.runs.paths import MODEL
from sif.runs.pretrained import ModelRevision, is_local_model, split_revision
lazy from sif.models.hub.snapshots import download_snapshot, find_cached_snapshot

BYTES_PER_PARAMETER = {"float16": 2, "bfloat16": 2}


def fetch_model(model: str) -> ModelRevision:
    """Resolve a local directory, or download `name` or `name@revision` into the Hugging Face cache.

    An adapter's base model is fetched too.
    """
    directory = Path(model).expanduser()
    if directory.is_dir():
        model_files.check_model_complete(directory, model)
        hashes = "".join(hash_file(file) for file in list_local_files(model))
        revision = hashlib.sha256(hashes.encode()).hexdigest()
    else:
        directory = download_snapshot(*split_revision(model))
        model_files.check_model_complete(directory, model)
        revision = directory.name
    if is_adapter(directory):
        return ModelRevision(
            model, revision, _fetch_base_model(directory, model).million_parameters
        )
    return ModelRevision(model, revision, count_million_parameters(directory))


def count_million_parameters(directory: Path) -> int:
    config = read_model_config(directory)
    bytes_per_parameter = BYTES_PER_PARAMETER.get(
        config.get("dtype") or config.get("torch_dtype", ""), 4
    )
    byte_count = sum(file.stat().st_size for file in model_files.list_weight_files(directory))
    return round(byte_count / bytes_per_parameter / 1e6)


def find_base_directory(directory: StrPath) -> Path | None:
    """Return the directory of an adapter's base model, or None for a full model."""
    return (
        _resolve_directory(*get_base_model(Path(directory)))
        if is_adapter(Path(directory))
        else None
    )


def find_tokenizer_directory(directory: StrPath) -> Path:
    """Return the tokenizer's directory. An adapter without one uses that of its base model."""
    if model_files.has_tokenizer(Path(directory)):
        return Path(directory)
    if base_directory := find_base_directory(directory):
        return find_tokenizer_directory(base_directory)
    raise model_files.make_tokenizer_error(str(directory))


def read_model_config(directory: StrPath) -> dict[str, Any]:
    """Read config.json. For an adapter, read that of its base model."""
    if base_directory := find_base_directory(directory):
        return read_model_config(base_directory)
    if not Path(directory, CONFIG_FILE).exists():
        raise SifError(f"There is no model in {directory}: it has no config.json.")
    config: dict[str, Any] = read_json(Path(directory, CONFIG_FILE))
    return config


def is_encoder_decoder(directory: StrPath) -> bool:
    return bool(read_model_config(directory).get("is_encoder_decoder"))


def has_chat_template(directory: StrPath) -> bool:
    tokenizer_directory = find_tokenizer_directory(directory)
    configs = (
        json.loads(file.read_bytes()) for file in tokenizer_directory.glob("tokenizer_config.json")
    )
    return (tokenizer_directory / "chat_template.jinja").exists() or any(
        config.get("chat_template") for config in configs
    )


def list_local_files(model: str) -> list[Path]:
    """Return the files of a local model, or an empty list for a model on the hub."""
    return model_files.list_model_files(Path(model).expanduser())


def _resolve_directory(name: str, revision: str) -> Path:
    """Return the model's directory. Download it only if it is neither local nor cached."""
    if is_local_model(name):
        return Path(name).expanduser()
    return find_cached_snapshot(name, revision) or download_snapshot(name, revision)


def get_base_model(adapter_directory: Path) -> tuple[str, str]:
    """Return the name and revision of an adapter's base model."""
    config = read_json(adapter_directory / ADAPTER_CONFIG_FILE)
    name = config.get("base_model_name_or_path")
    if not name or Path(name).expanduser().resolve() == adapter_directory.resolve():
        raise SifError(
            f"{adapter_directory / ADAPTER_CONFIG_FILE} names no base model. "
            "Set its `base_model_name_or_path`."
        )
    return name, config.get("revision") or "main"


def _fetch_base_model(adapter_directory: Path, model: str) -> ModelRevision:
    name, revision = get_base_model(adapter_directory)
    try:
        base = fetch_model(
            name if is_local_model(name) or revision == "main" else f"{name}@{revision}"
        )
    except SifError as error:
        raise SifError(f"`{model}` is an adapter, and needs its base model. {error}") from None
    if re.fullmatch("[0-9a-f]{64}", revision) and revision != base.revision:
        raise SifError(
            f"The files of `{name}` have changed since the adapter `{model}` was trained on it. "
            f"Restore them, or remove `revision` from {adapter_directory / ADAPTER_CONFIG_FILE}."
        )
    return base


ModelSource = StrPath | ModelRevision
"""The path of a model card, a `ModelRevision`, or the path of a stored `ModelRevision`."""


def get_model_directory(source: ModelSource) -> str:
    """Return the model's local directory. A revision missing from the cache is downloaded."""
    if is_card(source):
        return str(Path(str(source)).with_name(MODEL))
    model = source if isinstance(source, ModelRevision) else ModelRevision.from_path(source)
    try:
        return str(_resolve_directory(model.name, model.revision))
    except SifError as error:
        raise SifError(
            f"{error} If compute nodes are offline, set HF_HOME to a directory that all nodes "
            "share, and run again with --forcerun fetch_model. No model is retrained."
        ) from None
