"""Checking a config file for mistakes that Snakemake ignores or reports with a traceback."""

from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any

import yaml

from sif.errors import SifError
from sif.io.files import StrPath, get_format_suffix, is_stream, open_text


def check_config_file(path: StrPath) -> None:
    """Raise `SifError` unless `path` is UTF-8 YAML or JSON without duplicate keys."""
    if is_stream(path):  # reading would consume the stream
        return
    with open_text(path) as file:
        text = file.read()
    if get_format_suffix(path) == ".json":  # JSON is valid YAML, except for tabs
        text = text.replace("\t", " ")
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        location = f"{path}, line {mark.line + 1}" if mark else path
        cause = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise SifError(
            f"{location}: broken YAML ({cause}). Check the indentation and quotes."
        ) from None
    if root is not None and not isinstance(root, yaml.MappingNode):
        raise SifError(f"{path} holds no settings. Write lines like `folds: [1, 2]`.")
    _check_keys(root, path, set())


def restore_strings(
    config: dict[str, Any], keys: Iterable[str], paths: Sequence[StrPath], entries: Sequence[str]
) -> None:
    """Undo the parsing of a string such as `2027_01_09` as a number or a date.

    For each of `keys`, the raw string comes from the `--config` `entries`, or else from `paths`.
    """
    misparsed_keys = [key for key in keys if isinstance(config.get(key), int | float | date)]
    if not misparsed_keys:
        return
    raw_values: dict[str, Any] = {}
    for path in paths:
        with open_text(path) as file:
            raw_values |= yaml.load(file, yaml.BaseLoader) or {}
    raw_values |= dict(entry.split("=", 1) for entry in entries)
    config |= {key: raw_values[key] for key in misparsed_keys if not isinstance(config[key], bool)}


def _check_keys(node: yaml.Node | None, path: StrPath, visited_ids: set[int]) -> None:
    # A YAML alias refers to a node that was already visited.
    if id(node) in visited_ids or not isinstance(node, yaml.CollectionNode):
        return
    visited_ids.add(id(node))
    line_by_key: dict[str, int] = {}
    for child in node.value:
        if isinstance(node, yaml.MappingNode):
            key, child = child
            name, line = str(key.value), key.start_mark.line + 1
            if name in line_by_key and name != "<<":
                raise SifError(
                    f"{path}, line {line}: `{name}` was given on line {line_by_key[name]} "
                    "already, and only the last would be used. Merge them, or delete one."
                )
            line_by_key[name] = line
        _check_keys(child, path, visited_ids)
