"""Scenarios outside the corpus, for models that were trained on all of it (the paper's Table 6)."""

import logging
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from sif.errors import SifError
from sif.induction.script import Script, group_by_scenario, normalize_scenario
from sif.io.files import StrPath
from sif.io.tables import read_table

log = logging.getLogger(__name__)

NOVEL_COLUMNS = ("scenario", "reference_scenario")


def read_novel_scenarios(path: StrPath) -> dict[str, str]:
    """Map each novel scenario to its name in the reference corpus."""
    names = {}
    for row in read_table(path, NOVEL_COLUMNS, NOVEL_COLUMNS[:1]):
        scenario = normalize_scenario(row.get_text("scenario"))
        if not any(map(str.isalnum, scenario)):
            raise SifError(f"{row.location}: {scenario!r} is not a scenario. Delete the row.")
        names[scenario] = normalize_scenario(row.get("reference_scenario", "")) or scenario
    return names


def index_scenarios(scenarios: Iterable[str]) -> dict[str, str]:
    return {name: name for name in map(normalize_scenario, scenarios) if name}


def remove_corpus_scenarios(
    reference_names: dict[str, str], corpus_scenarios: Collection[str]
) -> dict[str, str]:
    """Remove the novel scenarios whose name or reference name is in the corpus."""
    overlapping_names = [
        name
        for name in reference_names
        if name in corpus_scenarios or reference_names[name] in corpus_scenarios
    ]
    if len(overlapping_names) == len(reference_names):
        raise SifError(
            f"`novel_scenarios` are all in the corpus: {overlapping_names}. Add a scenario that "
            "is not, or unset `novel_scenarios`."
        )
    if overlapping_names:
        log.warning(
            "Skipped the `novel_scenarios` that are in the corpus: %s.",
            ", ".join(overlapping_names),
        )
    return {
        name: reference_name
        for name, reference_name in reference_names.items()
        if name not in overlapping_names
    }


def select_references(reference_names: dict[str, str], corpus: Sequence[Script]) -> list[Script]:
    """Return the reference scripts of the novel scenarios, renamed to those scenarios."""
    scripts = group_by_scenario(corpus)
    references = [
        replace(script, scenario=name)
        for name in reference_names
        for script in scripts.get(reference_names[name], ())
    ]
    if corpus and not references:
        raise SifError(
            f"`novel_references` has {', '.join(list(scripts)[:5])}, and no novel scenario. Use "
            "the same names, or map them with a column `reference_scenario`."
        )
    return references


def filter_scorable_scripts(
    scripts: Iterable[Script], references: Iterable[Script]
) -> list[Script]:
    """Return the scripts whose scenario has references."""
    references_by_scenario = group_by_scenario(references)
    return [script for script in scripts if script.scenario in references_by_scenario]
