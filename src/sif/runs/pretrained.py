"""The run's record of each pretrained model's name and revision."""

import hashlib
import re
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from sif.errors import SifError
from sif.io.files import StrPath
from sif.io.tables import read_table, write_table


@dataclass(frozen=True)
class ModelRevision:
    """A model's name and revision. It has no cache path, so it is valid on any machine."""

    model: str
    revision: str
    million_parameters: int

    @classmethod
    def from_path(cls, path: StrPath) -> ModelRevision:
        if not (row := next(read_table(path, [field.name for field in fields(cls)]), None)):
            raise SifError(f"{path} is truncated. Delete it, and the next run rebuilds it.")
        return cls(row["model"], row["revision"], int(row.get_number("million_parameters")))

    def write_record(self, path: StrPath) -> None:
        write_table(path, list(asdict(self)), [asdict(self)])

    @property
    def name(self) -> str:
        """The model without its `@revision`."""
        return split_revision(self.model)[0]


def split_revision(model: str) -> tuple[str, str]:
    """Split `name@revision`. An @ in the path of a local directory is part of its name."""
    name, _, revision = (model, "", "") if is_local_model(model) else model.partition("@")
    return name, revision or "main"


def get_short_name(model: str) -> str:
    """The name without its owner, parent directories or revision."""
    return Path(split_revision(model)[0]).name


def get_record_name(model: str) -> str:
    """The record's file stem: its sanitized short name and a hash of `model`."""
    slug = re.sub(r"[^A-Za-z0-9.-]+", "_", get_short_name(model)).strip("_.-")
    return f"{slug or 'model'}_{hashlib.sha256(model.encode()).hexdigest()[:6]}"


def is_local_model(model: str) -> bool:
    return Path(model).expanduser().is_dir()
