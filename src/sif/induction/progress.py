"""The scores of the jobs that have finished so far."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

from sif.induction.paths import EXPERIMENT_DIRECTORY
from sif.io.tables import Record, Row, group_rows, read_table
from sif.runs.journal import JournalEntry
from sif.runs.paths import RunDirectory

SYSTEM_KEYS = ("lm", "prompt", "method")
STATUS_METRICS = ("bleu", "rouge_l", "events")


def read_current_scores(run: RunDirectory, entries: Sequence[JournalEntry]) -> Iterator[Record]:
    """The scores of each method's last stage, averaged over the finished folds and seeds."""
    score_jobs = [
        {**entry.wildcards, "state": entry.state}
        for entry in entries
        if entry.rule == "score" and entry.wildcards["fold"].isdigit()
    ]
    for system, jobs in group_rows(score_jobs, SYSTEM_KEYS).items():
        paths = (
            run.root / EXPERIMENT_DIRECTORY.format(**job) / job["method"] / "scores.tsv"
            for job in jobs
            if job["state"] == "done"
        )
        if rows := [_read_last_stage(path, system[-1]) for path in paths if path.exists()]:
            means = {
                metric: round(fmean(row.get_number(metric) for row in rows), 1)
                for metric in STATUS_METRICS
                if all(row.get(metric) for row in rows)
            }
            progress = {
                "jobs": f"{len(rows)} of {len(jobs)}",
                "scores": "final" if len(rows) == len(jobs) else "partial",
            }
            yield dict(zip(SYSTEM_KEYS, system, strict=True)) | means | progress


def _read_last_stage(path: Path, method: str) -> Row:
    return [row for row in read_table(path, ["method"]) if row["method"] == method][-1]
