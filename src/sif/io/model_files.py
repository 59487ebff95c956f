"""Selecting a model's files. A repository often also has other formats and precisions."""

import json
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from typing import Any

lazy from safetensors import SafetensorError, safe_open

from sif.errors import SifError

CONFIG_FILE, ADAPTER_CONFIG_FILE, MODULES_FILE = (
    "config.json",
    "adapter_config.json",
    "modules.json",
)
WEIGHT_FILES = (  # in the lookup order of transformers
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
ADAPTER_WEIGHT_FILES = ("adapter_model.safetensors", "adapter_model.bin")
INDEX_FILES = (MODULES_FILE, *(name for name in WEIGHT_FILES if name.endswith(".json")))
"""The files that list other files."""
LOADED_JSON_FILES = (
    *(CONFIG_FILE, ADAPTER_CONFIG_FILE, "generation_config.json", *INDEX_FILES),
    *("tokenizer.json", "tokenizer_config.json", "vocab.json", "special_tokens_map.json"),
)
"""A model directory can have other JSON files, such as logs with one object per line."""
METADATA_SUFFIXES = (".json", ".txt", ".model", ".spm", ".tiktoken", ".jinja")
VOCABULARY_PATTERNS = ("tokenizer.json", "tekken.json", "vocab.*", "*.model", "*.tiktoken")


def select_required_files(directory: Path, names: Collection[str]) -> list[str]:
    """Return those of `names` that loading needs. `directory` must contain its `INDEX_FILES`."""
    subdirectories = {""}
    if MODULES_FILE in names:  # a sentence encoder has subdirectories for pooling and projections
        subdirectories |= {module["path"] for module in read_json(directory / MODULES_FILE)}
    required_files = []
    for subdirectory in map(PurePosixPath, subdirectories):
        file_names = [
            path.name for path in map(PurePosixPath, names) if path.parent == subdirectory
        ]
        metadata_files = [name for name in file_names if name.endswith(METADATA_SUFFIXES)]
        required_files += [
            str(subdirectory / name)
            for name in (
                *metadata_files,
                *_select_weight_files(directory / subdirectory, file_names),
            )
        ]
    return sorted(required_files)


def list_model_files(directory: Path) -> list[Path]:
    """Return the paths of the model's files, including indexed shards that are missing."""
    names = [
        str(file.relative_to(directory)) for file in (*directory.glob("*"), *directory.glob("*/*"))
    ]
    return sorted(directory / name for name in select_required_files(directory, names))


def list_weight_files(directory: Path) -> list[Path]:
    return [
        directory / name
        for name in _select_weight_files(directory, [file.name for file in directory.glob("*")])
    ]


def is_adapter(directory: Path) -> bool:
    """Whether `directory` contains only an adapter, without the weights of its base model."""
    has_full_weights = any((directory / name).exists() for name in WEIGHT_FILES)
    return (directory / ADAPTER_CONFIG_FILE).exists() and not has_full_weights


def has_tokenizer(directory: Path) -> bool:
    """Check for tokenizer files. Without them, transformers encodes every text as no tokens."""
    if any(file for pattern in VOCABULARY_PATTERNS for file in directory.glob(pattern)):
        return True
    config_path = directory / "tokenizer_config.json"
    return config_path.exists() and read_json(config_path).get("tokenizer_class") == "ByT5Tokenizer"


def check_model_complete(directory: Path, model: str) -> None:
    weight_files = list_weight_files(directory)
    if not weight_files or not (is_adapter(directory) or (directory / CONFIG_FILE).exists()):
        raise SifError(f"`{model}` lacks config.json or weights. Save it with `save_pretrained`.")
    if missing_shards := [file.name for file in weight_files if not file.exists()]:
        raise SifError(
            f"`{model}` lacks {missing_shards[0]}, a shard of its weights. Copy it again."
        )
    if not is_adapter(directory) and not has_tokenizer(directory):
        raise make_tokenizer_error(model)
    check_files_intact(directory)


def check_files_intact(directory: Path) -> None:
    """Raise `SifError` for the first truncated file of the model. Tensors are not read."""
    for name in LOADED_JSON_FILES:
        if (directory / name).exists():
            read_json(directory / name)
    for path in directory.glob("*.safetensors"):
        try:
            with safe_open(path, "numpy"):
                pass
        except SafetensorError as error:
            raise SifError(f"{path} is truncated or corrupt ({error}).") from None


def make_tokenizer_error(model: str) -> SifError:
    return SifError(f"`{model}` has no tokenizer. Add one with `tokenizer.save_pretrained`.")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise SifError(f"{path} is not valid JSON ({error}).") from None


def _select_weight_files(directory: Path, names: Collection[str]) -> list[str]:
    for name in (*WEIGHT_FILES, *ADAPTER_WEIGHT_FILES):
        if name in names and name in INDEX_FILES:
            shards = sorted(set(read_json(directory / name)["weight_map"].values()))
            if any(shard in names for shard in shards):  # a stale index has no shards
                return shards
        elif name in names:
            return [name]
    return []
