"""Matching filled annotation sheets with the version of the table that they were generated from."""

import logging
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from sif.io.files import StrPath
from sif.runs.edits import list_versions
from sif.runs.paths import RunDirectory

log = logging.getLogger(__name__)

KEY_COLUMN = "earlier_key"
"""In a table of ratings, the archived key that was scored. Absent if the current key was."""


def select_key(
    run: RunDirectory,
    key: StrPath,
    answered_items: Collection[str],
    list_items: Callable[[Path], Iterable[str]],
) -> tuple[Path, dict[str, str]]:
    """The version of `key` with the most `answered_items`, and the fields that label its scores.

    The current version wins a tie. `list_items` reads the item IDs of one version.
    """
    path = max(
        list_versions(run, key),
        key=lambda version: len({item for item in list_items(version) if item in answered_items}),
    )
    if path == Path(key):
        return path, {}
    log.warning("The sheets were generated from an earlier version of %s: scoring %s.", key, path)
    return path, {KEY_COLUMN: path.relative_to(run.root).as_posix()}
