"""A run's progress, read from its directory alone."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from sif.errors import SifError
from sif.io.tables import Record
from sif.runs.edits import check_edited_tables, find_edited_tables
from sif.runs.journal import STATES, read_journal
from sif.runs.paths import RunDirectory

ERROR_PREFIX = "Error: "
"""The prefix of the last line of a failed job's log."""

Table = tuple[Sequence[str], list[Record]]


def get_status(run: RunDirectory) -> list[Table]:
    """The job counts of each rule, the failed jobs and the edited tables."""
    if not run.journal.exists():
        raise SifError(f"No run has started in {run.root}. Specify a run directory.")
    jobs, edited_tables = read_journal(run), find_edited_tables(run)
    check_edited_tables(run, edited_tables)
    counts_by_rule: dict[str, Counter[str]] = {}
    for job in jobs:
        counts_by_rule.setdefault(job.rule, Counter())[job.state] += 1
    counts_by_rule["total"] = Counter(job.state for job in jobs)
    progress: list[Record] = [
        {"rule": rule, **{state: counts[state] for state in STATES}}
        for rule, counts in counts_by_rule.items()
    ]
    failures: list[Record] = [
        {
            "failed": job.rule,
            "cause": read_failure_cause(run.root / job.log),
            "log": run.root / job.log,
        }
        for job in jobs
        if job.state == "failed"
    ]
    tables: list[Table] = [
        (("rule", *STATES), progress),
        (("failed", "cause", "log"), failures),
        (("edited",), [{"edited": run.root / table} for table in edited_tables]),
    ]
    return [(columns, rows) for columns, rows in tables if rows]


def read_failure_cause(log_path: Path) -> str | None:
    text = log_path.read_text(encoding="utf-8", errors="replace") if log_path.is_file() else ""
    last_line = text.rstrip().rpartition("\n")[2]
    return last_line.removeprefix(ERROR_PREFIX) if last_line.startswith(ERROR_PREFIX) else None


def find_only_run() -> Path:
    """The run directory under results/, if there is exactly one."""
    runs = [
        path
        for path in sorted(Path().glob("results/*"))
        if RunDirectory(path).journal.exists() or RunDirectory(path).provenance.exists()
    ]
    if not runs:
        raise SifError("Specify a run directory. There is none under results/.")
    if len(runs) > 1:
        raise SifError(f"Specify a run directory. There are several: {', '.join(map(str, runs))}.")
    return runs[0]
