"""The argument of a job function. It has no Snakemake types, so tests can call jobs in process."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sif.config.run import RunConfig
from sif.runs.paths import RunDirectory
from sif.runs.receipts import JobSignature

START_TIME_VARIABLE = "SIF_JOB_START_TIME"
"""When Snakemake launched the job, in seconds since the epoch."""


@dataclass(frozen=True)
class Job[Config: RunConfig]:
    """`input`, `output`, `params` and `wildcards` are the rule's, by index or by name."""

    rule: str
    input: Any
    output: Any
    params: Any
    wildcards: Any
    config: Config
    """Only for settings that cannot alter the result. All others must come from `params`."""
    signature: JobSignature
    scratch_directory: Path
    """For checkpoints and caches. It is deleted when the job succeeds."""

    @property
    def run(self) -> RunDirectory:
        return RunDirectory.from_path(self.config.results)

    @property
    def seed(self) -> int:
        return int(self.wildcards.get("seed", 0))
