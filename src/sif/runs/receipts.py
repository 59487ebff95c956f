"""Receipts: JSON records of the settings, code and inputs that produced each output.

A job is up to date if its outputs' receipts match the current settings and inputs.
"""

import hashlib
import json
import logging
import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

from sif.errors import SifError
from sif.io.files import StrPath, hash_file, list_files, write_json
from sif.runs.paths import PRETRAINED, RunDirectory
from sif.runs.pretrained import ModelRevision

log = logging.getLogger(__name__)

Receipt = dict[str, Any]
"""A `JobSignature`'s fields, the output's `sha256`, and metadata such as the `hardware`."""


@dataclass(frozen=True)
class JobSignature:
    """Everything that determines a job's result. It holds no date and no absolute path."""

    params: dict[str, Any]
    """The settings, and the version of the code."""
    inputs: list[list[str]]
    """[name, hash] pairs. The hash of a deleted file comes from its receipt, or else is empty."""

    @classmethod
    def from_job(
        cls, run: RunDirectory, params: Mapping[str, Any], inputs: Iterable[StrPath]
    ) -> Self:
        identities = [_identify_input(run, Path(path)) for path in dict.fromkeys(map(str, inputs))]
        return cls(json.loads(json.dumps(dict(params))), sorted(identities))

    @property
    def fingerprint(self) -> str:
        return _hash_json(asdict(self))

    def get_changed_params(self, receipt: Receipt) -> set[str]:
        recorded_params = receipt.get("params", {})
        return {
            key
            for key in {*recorded_params, *self.params}
            if recorded_params.get(key) != self.params.get(key)
        }

    def has_changed_inputs(self, receipt: Receipt) -> bool:
        return receipt.get("inputs") != self.inputs


def read_receipt(run: RunDirectory, output: StrPath) -> Receipt:
    return read_record(run.get_receipt_path(output))


def read_record(path: Path) -> dict[str, Any]:
    """One of the run's JSON records. It is empty if the file is missing or corrupt."""
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError:
        warn_once(f"{path} is corrupt, so it is ignored.")
        return {}
    return record


@cache
def warn_once(message: str) -> None:
    log.warning(message)


def write_receipt(
    run: RunDirectory, output: StrPath, signature: JobSignature, **metadata: object
) -> None:
    content = {"sha256": hash_content(output), "size": Path(output).stat().st_size}
    write_json(run.get_receipt_path(output), {**content, **asdict(signature), **metadata})


def store_config(run: RunDirectory, config: Mapping[str, Any]) -> str:
    """Store `config` under its hash, which a receipt's `config` refers to."""
    path = run.get_config_path(name := _hash_json(config))
    if not read_record(path):
        # Concurrent jobs write the same file, so each has its own temporary path.
        write_json(temporary_path := path.with_suffix(f".{os.urandom(4).hex()}"), config)
        temporary_path.replace(path)
    return name


def read_output_config(run: RunDirectory, output: StrPath) -> dict[str, Any]:
    """The config under which `output` was built. It is empty if none was recorded."""
    if not (name := read_receipt(run, output).get("config")):
        return {}
    if not (config := read_record(path := run.get_config_path(name))):
        raise SifError(f"{path} is missing or corrupt. Restore it, or rerun its jobs.")
    return config


def hash_content(path: StrPath) -> str:
    if Path(path).is_dir():
        return _hash_json([hash_content(file) for file in list_files(Path(path))])
    stat = Path(path).stat()
    return _hash_cached_file(str(path), (stat.st_ino, stat.st_size, stat.st_ctime_ns))


@cache
def _hash_cached_file(path: str, _version: tuple[int, ...]) -> str:
    """Many jobs share an input, so it is hashed once for each `_version`."""
    return hash_file(path)


def _identify_input(run: RunDirectory, file: Path) -> list[str]:
    if file.parent == run.root / PRETRAINED:  # the same revision may have another model name
        return [PRETRAINED, ModelRevision.from_path(file).revision if file.exists() else ""]
    if not file.is_relative_to(run.root):
        return [file.name, hash_content(file) if file.exists() else ""]
    digest = hash_content(file) if file.exists() else read_receipt(run, file).get("sha256", "")
    return [file.relative_to(run.root).as_posix(), digest]


def _hash_json(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:20]
