"""Pairing the systems of input A with those of input B."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from sif.errors import SifError
from sif.induction.evaluation.compare.systems import ComparisonInput, Conditions, normalize_value
from sif.induction.metrics.scores import REPETITION_KEYS, KeyValues
from sif.io.tables import Record, group_rows

log = logging.getLogger(__name__)

MAX_LISTED_SYSTEMS = 4
FILTER_HINT = "Filter with --where-a and --where-b, as in --where-a lm=gpt2,method=paper."


@dataclass(frozen=True, eq=False)
class System:
    fields: Mapping[str, str]
    """Its value in each column that distinguishes systems."""
    scenarios: set[str]
    rows: Sequence[Record]

    def __str__(self) -> str:
        return ",".join(f"{key}={value}" for key, value in self.fields.items()) or "(no name)"


SystemPair = tuple[System, System]


def select_pairs(
    inputs: Sequence[ComparisonInput], by: Sequence[str], where: Conditions
) -> list[SystemPair]:
    """Unless `by` names them, folds and seeds are pooled, and a run has only its last stages."""
    for key in (*by, *where):
        if not any(table.has_column(key) for table in inputs):
            raise SifError(f"Neither input has a column `{key}` that identifies systems.")
    systems, uses_last_stages = [], []
    for table in inputs:
        conditions = {key: values for key, values in where.items() if table.has_column(key)}
        conditions |= table.query.conditions
        uses_last_stages.append(table.is_run and "stage" not in (*by, *conditions))
        selected = table.filter_last_stages() if uses_last_stages[-1] else table
        keys = [key for key in table.keys if key in by or key not in REPETITION_KEYS]
        systems.append(_build_systems(selected.filter_rows(conditions).rows, keys))
    ignored_keys = {key for table in inputs for key in table.query.conditions}
    if all(uses_last_stages):
        ignored_keys.add("stage")
    return _join_systems(systems[0], systems[1], ignored_keys)


def build_pair_fields(pairs: Sequence[SystemPair]) -> list[dict[str, str]]:
    """Each pair's identifying fields: `lm` if A equals B in every pair, else `lm_a` and `lm_b`."""
    rows: list[dict[str, str]] = [{} for _ in pairs]
    for key in {**pairs[0][0].fields, **pairs[0][1].fields}:
        value_pairs = [[system.fields.get(key) for system in pair] for pair in pairs]
        is_shared = all(
            None not in (value_a, value_b) and normalize_value(value_a) == normalize_value(value_b)
            for value_a, value_b in value_pairs
        )
        for row, values in zip(rows, value_pairs, strict=True):
            for suffix, value in zip(("", "") if is_shared else ("_a", "_b"), values, strict=True):
                if value is not None:
                    row[key + suffix] = value
    return rows


def _build_systems(rows: Sequence[Record], keys: Sequence[str]) -> list[System]:
    return [
        System(dict(zip(keys, values, strict=True)), {str(row["scenario"]) for row in group}, group)
        for values, group in group_rows(rows, keys).items()
    ]


def _join_systems(
    systems_a: Sequence[System], systems_b: Sequence[System], ignored_keys: set[str]
) -> list[SystemPair]:
    """Join on every column, except `ignored_keys`, in which A and B have a value in common.

    The join may be one-to-many, as with one baseline and several systems.
    """
    join_keys = [
        key
        for key in (systems_a[0].fields.keys() & systems_b[0].fields.keys()) - ignored_keys
        if _group_systems(systems_a, [key]).keys() & _group_systems(systems_b, [key]).keys()
    ]
    groups_b = _group_systems(systems_b, join_keys)
    pairs: list[SystemPair] = []
    for values, group_a in _group_systems(systems_a, join_keys).items():
        group_b = groups_b.get(values, [])
        if len(group_a) > 1 and len(group_b) > 1:
            raise SifError(
                f"The pairing of systems is ambiguous. A has {_format_systems(group_a)}. B has "
                f"{_format_systems(group_b)}. {FILTER_HINT}"
            )
        pairs += product(group_a, group_b)
    if not pairs:
        raise SifError(
            f"No system of A matches one of B. A has {_format_systems(systems_a)}. B has "
            f"{_format_systems(systems_b)}. {FILTER_HINT}"
        )
    pairs = _filter_overlapping_pairs(pairs)
    paired_systems = {system for pair in pairs for system in pair}
    for input_name, systems in (("A", systems_a), ("B", systems_b)):
        if unpaired_systems := [system for system in systems if system not in paired_systems]:
            log.warning(
                "Skipped unmatched systems of %s: %s.",
                input_name,
                _format_systems(unpaired_systems),
            )
    return pairs


def _filter_overlapping_pairs(pairs: Sequence[SystemPair]) -> list[SystemPair]:
    if overlapping_pairs := [pair for pair in pairs if pair[0].scenarios & pair[1].scenarios]:
        return overlapping_pairs
    scenario_a, scenario_b = (min(system.scenarios) for system in pairs[0])
    raise SifError(
        "A paired test needs scenarios that both inputs have, and there are none. For example, A "
        f"has {scenario_a!r} and B has {scenario_b!r}. Use the same folds and the same spelling."
    )


def _group_systems(systems: Iterable[System], keys: Sequence[str]) -> dict[KeyValues, list[System]]:
    groups: dict[KeyValues, list[System]] = {}
    for system in systems:
        values = tuple(normalize_value(system.fields[key]) for key in keys)
        groups.setdefault(values, []).append(system)
    return groups


def _format_systems(systems: Sequence[System]) -> str:
    text = "; ".join(map(str, systems[:MAX_LISTED_SYSTEMS]))
    omitted_count = len(systems) - MAX_LISTED_SYSTEMS
    return f"{text}; and {omitted_count} more" if omitted_count > 0 else text
