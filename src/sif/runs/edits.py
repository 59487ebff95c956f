"""Detecting outputs that differ from what their jobs wrote, and archiving them."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from sif.errors import SifError
from sif.io.files import StrPath, atomic_write
from sif.runs.paths import SHEETS, RunDirectory
from sif.runs.receipts import hash_content, read_receipt


def is_modified(run: RunDirectory, output: StrPath) -> bool:
    """Whether `output` exists, and its hash differs from that in its receipt."""
    recorded_hash = read_receipt(run, output).get("sha256")
    return bool(recorded_hash) and Path(output).exists() and hash_content(output) != recorded_hash


def is_editable(output: StrPath) -> bool:
    """Users may edit tables and downloads. Any other modified output is rebuilt."""
    return Path(output).suffix == ".tsv" or Path(output).is_dir()


def find_edited_tables(run: RunDirectory) -> list[str]:
    """The edited tables' paths relative to `run.root`, excluding filled annotation sheets."""
    return [
        output.relative_to(run.root).as_posix()
        for output in run.list_outputs()
        if is_editable(output) and output.parent.name != SHEETS and is_modified(run, output)
    ]


def check_edited_tables(run: RunDirectory, tables: Iterable[str]) -> None:
    for table in tables:
        if (run.root / table).is_file():
            check_not_truncated(run, run.root / table)


def check_not_truncated(run: RunDirectory, table: Path) -> None:
    """Reject a modified table that is shorter than its original and ends within a row."""
    size = table.stat().st_size
    with table.open("rb") as file:
        file.seek(-min(size, 1), os.SEEK_END)
        ends_with_line_break = file.read() in (b"\n", b"\r")
    if not ends_with_line_break and size < read_receipt(run, table).get("size", size + 1):
        raise SifError(
            f"{table} is truncated: it ends within a row. Delete it, and the next run rebuilds it. "
            "If you edited it and its last row is complete, end that row with a line break."
        )


def archive_output(run: RunDirectory, output: Path, reason: Literal["edited", "earlier"]) -> Path:
    """Copy `output` into the directory `reason`, and return the copy's path."""
    archive_path = run.get_archive_path(output, reason, hash_content(output))
    with atomic_write(archive_path) as temporary_path:
        shutil.copy2(output, temporary_path)
    return archive_path


def list_versions(run: RunDirectory, output: StrPath) -> list[Path]:
    """`output` itself, and then its archived versions, the newest first."""
    patterns = (
        run.get_archive_path(Path(output), reason, "?" * 8) for reason in ("edited", "earlier")
    )
    archives = [path for pattern in patterns for path in pattern.parent.glob(pattern.name)]
    return [Path(output), *sorted(archives, key=lambda path: path.stat().st_mtime, reverse=True)]
