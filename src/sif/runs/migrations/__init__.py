"""Upgrading the run directories of earlier formats. Every entry point calls `migrate_run`."""

import os
import shutil
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from sif.runs.migrations.format1 import Format1Migration
from sif.runs.paths import RunDirectory


def migrate_run(run: RunDirectory) -> RunDirectory:
    """Return `run` in the current format. A read-only run is migrated in a tree of links to it."""
    if not Format1Migration(run).is_pending:
        return run
    if not os.access(run.root, os.W_OK):
        overlay = Path(_create_overlay_directory(run.root).name, run.root.resolve().name)
        shutil.copytree(run.root.resolve(), overlay, copy_function=os.symlink, dirs_exist_ok=True)
        for directory, _, _ in overlay.walk():
            directory.chmod(0o700)
        run = RunDirectory(overlay)
    Format1Migration(run).migrate_files()
    return run


@cache
def _create_overlay_directory(_root: Path) -> TemporaryDirectory[str]:
    """The cache keeps the directory until the process exits."""
    return TemporaryDirectory()
