"""Detecting that one group of a script table may contain the scripts of several systems."""

import logging
from collections.abc import Sequence

from sif.induction.script import Script, group_samples, list_extra_columns

log = logging.getLogger(__name__)

MAX_SYSTEM_COUNT = 30


def warn_about_pooling(scripts: Sequence[Script]) -> None:
    """Log a warning that lists the extra columns that may identify systems.

    Such a column has at most `MAX_SYSTEM_COUNT` distinct values, and varies within a scenario.
    """

    def count_values(column: str, subset: Sequence[Script]) -> int:
        return len({script.extra_fields.get(column) for script in subset})

    sample_groups = group_samples(scripts)
    columns = [
        column
        for column in list_extra_columns(scripts)
        if column != "id"
        and count_values(column, scripts) <= MAX_SYSTEM_COUNT
        and any(count_values(column, samples) > 1 for samples in sample_groups)
    ]
    if columns:
        names = "`, `".join(columns)
        log.warning("Scripts that differ in `%s` are pooled. To separate them, use --by.", names)
