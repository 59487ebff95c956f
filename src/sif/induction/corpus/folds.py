"""Splitting a corpus by scenario. Every training table is built from a `Fold`."""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from sif.bundle import RESOURCES
from sif.errors import SifError
from sif.induction.script import Script, normalize_scenario, read_scripts
from sif.io.files import StrPath
from sif.io.tables import Record, read_table
from sif.seeds import make_rng

log = logging.getLogger(__name__)

FOLD_COLUMNS = ("fold", "scenario", "role")
ROLES = ("train", "validation", "test")
PAPER_FOLDS = RESOURCES / "descript_folds.tsv"
FOLD_ALL = "all"
"""The fold without test scenarios. Its models generate scripts for the novel scenarios."""
MIN_TRAINING_SCENARIOS = 2  # negative relevance examples come from another scenario


@dataclass(frozen=True)
class Fold:
    train: list[Script]
    validation: list[Script]
    test_scenarios: list[str]
    """Names only, so that test scripts cannot leak into training."""


def split_scenarios(scenarios: Collection[str], fold_count: int, seed: int) -> Iterator[Record]:
    """Yield fold rows: the paper's Table 9 for DeScript with 8 folds, else a seeded split."""
    paper_rows = list(read_table(PAPER_FOLDS, FOLD_COLUMNS))
    paper_scenarios, paper_folds = (
        {row[key] for row in paper_rows} for key in ("scenario", "fold")
    )
    if set(scenarios) == paper_scenarios and fold_count == len(paper_folds):
        log.info("The corpus has DeScript's scenarios: using the paper's folds.")
        roles = {(int(row["fold"]), row["scenario"]): row["role"] for row in paper_rows}
    else:
        log.info("Splitting %d scenarios into %d folds at random.", len(scenarios), fold_count)
        roles = _assign_random_roles(sorted(scenarios), fold_count, seed)
    for fold in range(1, fold_count + 1):
        for scenario in sorted(scenarios):
            yield {"fold": fold, "scenario": scenario, "role": roles.get((fold, scenario), "train")}


def _assign_random_roles(
    scenarios: Sequence[str], fold_count: int, seed: int
) -> dict[tuple[int, str], str]:
    max_test_count = len(scenarios[::fold_count])
    if len(scenarios) < fold_count or len(scenarios) - max_test_count - 1 < MIN_TRAINING_SCENARIOS:
        raise SifError(
            f"The corpus has {len(scenarios)} scenarios, which cannot make {fold_count} folds: "
            f"each needs 1 test, 1 validation and {MIN_TRAINING_SCENARIOS} training scenarios. "
            "Add scenarios, or change `fold_count`."
        )
    shuffled_scenarios = make_rng(seed, "folds").sample(scenarios, len(scenarios))
    roles: dict[tuple[int, str], str] = {}
    for fold in range(1, fold_count + 1):
        test_scenarios = shuffled_scenarios[fold - 1 :: fold_count]
        candidates = sorted(set(scenarios) - set(test_scenarios))
        validation_scenario = make_rng(seed, "validation", fold).choice(candidates)
        roles |= {(fold, scenario): "test" for scenario in test_scenarios}
        roles[fold, validation_scenario] = "validation"
    return roles


def read_fold(corpus_path: StrPath, folds_path: StrPath, name: int | str) -> Fold:
    """Read fold `name`. `FOLD_ALL` is fold 1 with its test scenarios added to the training set."""
    fold_number = 1 if name == FOLD_ALL else int(name)
    corpus = read_scripts(corpus_path)
    corpus_scenarios = {script.scenario for script in corpus}
    roles: dict[str, str] = {}
    for row in read_table(folds_path, FOLD_COLUMNS):
        if row.get_number("fold") == fold_number:
            scenario = normalize_scenario(row["scenario"])
            if scenario in roles or scenario not in corpus_scenarios:
                raise SifError(
                    f"{row.location}: {scenario!r} is not in the corpus, or is in fold "
                    f"{fold_number} twice. Give each scenario of the corpus one role in a fold."
                )
            roles[scenario] = row.get_choice("role", ROLES)
    scenarios_by_role = {role: sorted(key for key in roles if roles[key] == role) for role in ROLES}
    if len(scenarios_by_role["train"]) < MIN_TRAINING_SCENARIOS or not (
        scenarios_by_role["validation"] and scenarios_by_role["test"]
    ):
        raise SifError(
            f"{folds_path}: fold {fold_number} needs a test scenario, a validation scenario and "
            f"{MIN_TRAINING_SCENARIOS} training scenarios. Add the missing rows."
        )
    if name == FOLD_ALL:
        roles |= dict.fromkeys(scenarios_by_role["test"], "train")
    train, validation = (
        [script for script in corpus if roles.get(script.scenario) == role and script.events]
        for role in ("train", "validation")
    )
    return Fold(train, validation, [] if name == FOLD_ALL else scenarios_by_role["test"])


def read_test_scenarios(folds_path: StrPath, fold: int) -> set[str]:
    rows = (row for row in read_table(folds_path, FOLD_COLUMNS) if row.get_number("fold") == fold)
    return {
        normalize_scenario(row["scenario"])
        for row in rows
        if row.get_choice("role", ROLES) == "test"
    }
