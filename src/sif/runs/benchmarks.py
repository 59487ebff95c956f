"""The column that sif adds to Snakemake's benchmark files."""

from contextlib import suppress
from pathlib import Path

from sif.errors import SifError
from sif.io.tables import read_table, write_table

STARTUP_COLUMN = "startup_s"


def record_startup_time(benchmark_path: Path, seconds: float | None) -> None:
    """A missing or truncated benchmark file is skipped, since no result depends on it."""
    with suppress(SifError, FileNotFoundError):
        if rows := [{**row, STARTUP_COLUMN: seconds} for row in read_table(benchmark_path, ("s",))]:
            write_table(benchmark_path, list(rows[0]), rows)
