"""The time and memory of each rule, from the jobs' benchmark files."""

import logging
import math
from collections.abc import Iterable
from operator import itemgetter
from pathlib import Path

from sif.errors import SifError
from sif.io.tables import Record, Row, parse_table
from sif.runs.benchmarks import STARTUP_COLUMN

log = logging.getLogger(__name__)

COST_COLUMNS = ("rule", "jobs", "minutes", "peak_mb", "startup_minutes")


def summarize_costs(benchmark_directory: Path) -> list[Record]:
    """Rows of `COST_COLUMNS` for the latest run of every job, by descending `minutes`.

    `minutes` includes `startup_minutes`, which is empty if no job of the rule recorded it.
    """
    jobs_by_rule: dict[str, list[Row]] = {}
    for path in sorted(benchmark_directory.rglob("*.tsv")):
        rule = path.relative_to(benchmark_directory).parts[0].removesuffix(".tsv")
        if rows := _read_benchmark(path):
            jobs_by_rule.setdefault(rule, []).extend(rows)
        else:
            log.warning("%s is empty or truncated, so cost.tsv omits its job.", path)
    costs = [_summarize_rule(rule, jobs) for rule, jobs in jobs_by_rule.items()]
    return sorted(costs, key=itemgetter("minutes"), reverse=True)


def _summarize_rule(rule: str, jobs: list[Row]) -> Record:
    startup_seconds = _get_measurements(jobs, STARTUP_COLUMN)
    return {
        "rule": rule,
        "jobs": len(jobs),
        "minutes": sum(_get_measurements(jobs, "s")) / 60,
        "peak_mb": max(_get_measurements(jobs, "max_rss"), default=None),
        "startup_minutes": sum(startup_seconds) / 60 if startup_seconds else None,
    }


def _read_benchmark(path: Path) -> list[Row]:
    """Only the complete lines count: a killed job or a full disk can truncate a number."""
    complete_text, _, _ = path.read_text("utf-8", errors="replace").rpartition("\n")
    try:
        return list(parse_table(complete_text.splitlines(keepends=True), path, ("s", "max_rss")))
    except SifError:
        return []


def _get_measurements(jobs: Iterable[Row], column: str) -> list[float]:
    values = (_parse_float(job.get(column, "")) for job in jobs)
    return list(filter(math.isfinite, values))


def _parse_float(text: str) -> float:
    try:
        return float(text)
    except ValueError:  # Snakemake writes NA or a dash for a job that is too short to measure
        return math.nan
