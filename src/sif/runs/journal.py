"""The state of each job, as last reported by the Snakemake process. `sif status` reads this."""

import json
import os
import platform
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Literal

import psutil

from sif.io.files import open_output
from sif.runs.paths import RunDirectory
from sif.runs.receipts import warn_once

State = Literal["done", "running", "failed", "waiting"]
STATES: tuple[State, ...] = ("done", "running", "failed", "waiting")


@dataclass(frozen=True)
class JournalEntry:
    rule: str
    wildcards: dict[str, str]
    state: State
    log: str
    """The log's path relative to the run directory. It also identifies the job."""
    host: str = platform.node()
    process: int = os.getpid()


def write_entries(
    run: RunDirectory, entries: Iterable[JournalEntry], overwrite: bool = False
) -> None:
    with open_output(run.journal) if overwrite else run.journal.open("a", encoding="utf-8") as file:
        file.writelines(f"{json.dumps(asdict(entry))}\n" for entry in entries)


def read_journal(run: RunDirectory) -> list[JournalEntry]:
    """Each job's last entry. If its Snakemake process has exited, it counts as waiting."""
    latest_entries = {}
    for line in run.journal.read_bytes().splitlines() if run.journal.exists() else ():
        try:
            entry = JournalEntry(**json.loads(line))
        except ValueError:
            warn_once(f"{run.journal} has an incomplete line, which is ignored.")
        else:
            latest_entries[entry.log] = entry
    return [
        replace(entry, state="waiting") if _is_orphan(entry) else entry
        for entry in latest_entries.values()
    ]


def _is_orphan(entry: JournalEntry) -> bool:
    is_running_locally = entry.state == "running" and entry.host == platform.node()
    return is_running_locally and not psutil.pid_exists(entry.process)
