"""The paths in a run directory that do not depend on a study."""

import re
from dataclasses import dataclass
from pathlib import Path

from sif.bundle import RESOURCES
from sif.io.files import StrPath
from sif.runs.pretrained import get_record_name

PRETRAINED = "pretrained"
SHEETS = "sheets"

# In the directory of a training job:
CARD = "card.json"
MODEL = "model"
PREVIOUS_MODEL = "model.previous"
NEW_MODEL = "model.new"


@dataclass(frozen=True)
class RunDirectory:
    root: Path

    @classmethod
    def from_path(cls, path: StrPath) -> RunDirectory:
        return cls(Path(path).expanduser())

    def find_paths(
        self, pattern: str, **fixed_wildcards: object
    ) -> list[tuple[dict[str, str], Path]]:
        """The existing paths that match `pattern`, each with its wildcards, in natural order."""
        wildcard = re.compile(r"{(\w+)}")
        glob = pattern.format(**dict.fromkeys(wildcard.findall(pattern), "*") | fixed_wildcards)
        regex = re.compile(wildcard.sub(r"(?P<\1>[^/]+)", pattern))
        matches = [
            (match.groupdict(), path)
            for path in self.root.glob(glob)
            if (match := regex.fullmatch(path.relative_to(self.root).as_posix()))
        ]
        return sorted(matches, key=lambda match: [value.zfill(20) for value in match[0].values()])

    def get_record_path(self, model: str) -> Path:
        return self.root / PRETRAINED / f"{get_record_name(model)}.tsv"

    def get_source_path(self, setting: str | None, starter_name: str, dataset: str) -> Path:
        """The path that a data key selects: the starter data, the user's path, or the download."""
        if setting == "starter":
            return RESOURCES / "starter" / starter_name
        return Path(setting).expanduser() if setting else self.root / "downloads" / dataset

    def get_receipt_path(self, output: StrPath) -> Path:
        return self.root / ".receipts" / f"{Path(output).relative_to(self.root)}.json"

    def list_outputs(self) -> list[Path]:
        """The outputs that have a receipt, whether or not they still exist."""
        receipt_directory = self.root / ".receipts"
        paths = (
            path.relative_to(receipt_directory)
            for path in sorted(receipt_directory.rglob("*.json"))
        )
        return [self.root / path.with_suffix("") for path in paths if path.parts[0] != "configs"]

    def get_config_path(self, name: str) -> Path:
        """The stored config that a receipt refers to by `name`."""
        return self.root / ".receipts" / "configs" / f"{name}.json"

    def get_scratch_directory(self, log: StrPath) -> Path:
        """The working directory of the job that writes `log`. It is deleted only on success."""
        return self.root / "unfinished" / Path(log).relative_to(self.root / "logs").with_suffix("")

    def get_archive_path(self, output: Path, reason: str, content_hash: str) -> Path:
        """The path that `output` is copied to before a rule replaces it."""
        name = f"{output.stem}.{content_hash[:8]}{output.suffix}"
        return self.root / reason / output.relative_to(self.root).with_name(name)

    @property
    def journal(self) -> Path:
        return self.root / ".receipts" / "jobs.jsonl"

    @property
    def lock(self) -> Path:
        return self.root / ".lock"

    @property
    def provenance(self) -> Path:
        return self.root / "provenance"
