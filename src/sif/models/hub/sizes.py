"""Estimating a model's parameter count offline, before its download."""

import logging
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from sif.bundle import RESOURCES
from sif.errors import SifError
from sif.io import model_files
from sif.io.tables import read_table
from sif.models.hub import loading
from sif.runs.pretrained import get_short_name

log = logging.getLogger(__name__)

DEFAULT_MILLION_PARAMETERS = 800  # about GPT-2 large
SIZE_IN_NAME = re.compile(r"(?<![a-z\d.])(?:(\d+)x)?(\d+(?:\.\d+)?)([mb])(?![a-z\d])")
MILLIONS_BY_UNIT = {"m": 1, "b": 1000}


@cache
def estimate_million_parameters(model: str) -> int:
    """Estimate the size of a directory, `name` or `name@revision`. If unknown, warn once."""
    size = get_known_size(model)
    if size is None:
        log.warning(
            f"The size of `{model}` is unknown until it is fetched. "
            f"The cost estimate assumes {DEFAULT_MILLION_PARAMETERS} million parameters."
        )
    return DEFAULT_MILLION_PARAMETERS if size is None else size


def get_known_size(model: str) -> int | None:
    """Return millions of parameters, from the local files, model_sizes.tsv or the model's name."""
    directory = Path(model).expanduser()
    with suppress(SifError, OSError):  # `fetch_model` reports an invalid directory
        if model_files.is_adapter(directory):
            return get_known_size(loading.get_base_model(directory)[0])
        if model_files.list_weight_files(directory):
            return loading.count_million_parameters(directory)
    name = get_short_name(model).lower()
    return _read_size_table().get(name) or _parse_size(name)


@cache
def _read_size_table() -> dict[str, int]:
    rows = read_table(RESOURCES / "model_sizes.tsv", ["model", "million_parameters"])
    return {row["model"].lower(): int(row.get_number("million_parameters")) for row in rows}


def _parse_size(name: str) -> int | None:
    """Parse the first size in `name`. A later one, as in `7b-instruct-1m`, is a token count."""
    if not (match := SIZE_IN_NAME.search(name)):
        return None
    expert_count, number, unit = match.groups()
    return round(int(expert_count or 1) * float(number) * MILLIONS_BY_UNIT[unit])
