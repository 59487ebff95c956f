"""The models and settings that a command uses: a finished run's, or else the defaults."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from snakemake.utils import update_config

from sif.config.base import get_config_value
from sif.config.models import LanguageModelConfig, SamplingConfig
from sif.errors import SifError
from sif.induction.config import PromptConfig, load_default_config
from sif.induction.corpus.folds import FOLD_ALL
from sif.induction.defaults import DEFAULT_LM
from sif.induction.methods import CRITIC, GENERATE_METHOD, merge_methods
from sif.induction.paths import (
    CLASSIFIER_DIRECTORY,
    EXPERIMENT_DIRECTORY,
    NOVEL_DIRECTORY,
    get_table_path,
)
from sif.induction.script import Script
from sif.io.files import StrPath
from sif.io.tables import read_table
from sif.models.hub.loading import fetch_model
from sif.registry import ModelRole
from sif.runs.migrations import migrate_run
from sif.runs.model_cards import ModelCard
from sif.runs.paths import CARD, MODEL, RunDirectory
from sif.runs.pretrained import ModelRevision
from sif.runs.receipts import read_output_config

log = logging.getLogger(__name__)

Wildcards = dict[str, str]


@dataclass(frozen=True)
class Generator:
    """An LM that can generate scripts for any scenario, with its prompt config."""

    lm: LanguageModelConfig
    prompt: PromptConfig
    config: dict[str, Any]
    """The config under which the run sampled from it."""
    card: Path | None = None
    examples: Path | None = None
    """The scripts of its few-shot prompts, if a run selected them."""
    plain_forms: dict[str, str] = field(default_factory=dict)

    @property
    def sampling(self) -> SamplingConfig:
        return self.lm.sampling or SamplingConfig(**self.config["sampling"])


class TrainedRun:
    """Reads the run lazily, so that a stage without a model needs no run."""

    def __init__(self, directory: StrPath | None, overrides: dict[str, Any] | None = None) -> None:
        """`overrides` are merged over every config, as a command's options are."""
        self._overrides = overrides or {}
        self._run = None if directory is None else migrate_run(RunDirectory.from_path(directory))
        if self._run and not self._run.root.is_dir():
            raise SifError(f"There is no directory {directory}. Pass a run directory to --results.")
        self._description = str(directory) if self._run else "without --results, sif"
        self._load_model = cache(ModelRole.load_model)
        self.select_classifier = cache(self._select_classifier)  # so that it warns once

    def get_table_config(self, table: str) -> dict[str, Any]:
        """The config under which the run wrote `table`, or else the run's main config."""
        matches = self._find_paths(f"{EXPERIMENT_DIRECTORY}/{{method}}/{table}.tsv")
        matches.sort(
            key=lambda match: (
                not self._is_preferred(match[0]),
                match[0]["method"] != GENERATE_METHOD,
            )
        )
        return self._read_config(matches[0][1]) if matches else self._main_config

    def assign_models(
        self, roles: Sequence[ModelRole], config: dict[str, Any], scripts: Iterable[Script]
    ) -> Iterator[tuple[list[Any], list[Script]]]:
        """Partition `scripts`, and yield each subset with the loaded models for `roles`.

        A script gets a classifier that was not trained on its scenario, if the run has one.
        """
        revisions = {
            role: self.get_revision(get_config_value(config, role.config_key))
            for role in roles
            if not role.trained_name
        }
        subsets: dict[tuple[Path | ModelRevision | None, ...], list[Script]] = {}
        for script in scripts:
            sources = tuple(
                self.select_classifier(role.trained_name, script.scenario)
                if role.trained_name
                else revisions[role]
                for role in roles
            )
            subsets.setdefault(sources, []).append(script)
        for sources, subset in subsets.items():
            yield list(map(self._load_model, roles, sources, strict=True)), subset

    def uses_critic(self, generator: Generator) -> bool:
        """False for a run whose methods have no stage with the critic, unless it is overridden."""
        if not self._run or "critic" in self._overrides.get("refined", {}):
            return True
        tables = self._find_paths(f"{EXPERIMENT_DIRECTORY}/{{method}}/selected.tsv")
        applied_methods = {wildcards["method"]: path for wildcards, path in tables}
        config, lm = generator.config, generator.lm
        return any(
            _has_critic(method, config)
            for method in config["methods"]
            if method in (lm.methods or config["methods"])
        ) or any(
            _has_critic(method, self._read_config(path)) for method, path in applied_methods.items()
        )

    def has_trained_model(self, role: ModelRole) -> bool:
        return role.trained_name in self._classifiers

    def get_revision(self, name: str | None) -> ModelRevision | None:
        """The revision that the run recorded for the model `name`, or else the latest."""
        if not name:
            return None
        record = self._run.get_record_path(name) if self._run else None
        return ModelRevision.from_path(record) if record and record.exists() else fetch_model(name)

    def select_generator(self) -> Generator:
        """The LM of the run's novel scenarios, with the prompt that it was trained on."""
        if not self._run:
            config = self._read_config(None)
            lm = LanguageModelConfig(**config["lms"][DEFAULT_LM])
            prompt = PromptConfig(**config["prompt_formats"][(lm.prompts or config["prompts"])[0]])
            return Generator(lm, prompt, config)
        for wildcards, directory in sorted(
            self._experiments,
            key=lambda match: (match[0]["fold"] != FOLD_ALL, not self._is_preferred(match[0])),
        ):
            if generator := self._find_generator(directory, wildcards):
                log.info("Using the LM %(lm)s, prompt %(prompt)s, seed %(seed)s.", wildcards)
                return generator
        raise SifError(
            f"{self._description} has no LM that was trained on all scenarios. Train one with the "
            "target `novel`, or omit --results to use a pretrained model."
        )

    def _find_generator(self, directory: Path, wildcards: Wildcards) -> Generator | None:
        samples_path = directory / "samples.tsv"
        config = self._read_config(
            samples_path if samples_path.exists() else directory / "curve.tsv"
        )
        lm = LanguageModelConfig(**config["lms"].get(wildcards["lm"], {"model": ""}))
        if not lm.is_trained and samples_path.exists():
            prompt = PromptConfig(**config["prompt_formats"][wildcards["prompt"]])
            return Generator(lm, prompt, config, examples=directory / "examples.tsv")
        if wildcards["fold"] != FOLD_ALL or not (directory / MODEL).exists():
            return None
        if not (card := ModelCard.from_path(directory / MODEL)).prompt:
            return None
        prompt = PromptConfig(**card.prompt)
        return Generator(lm, prompt, config, directory / CARD, plain_forms=card.plain_forms)

    def _is_preferred(self, wildcards: Wildcards) -> bool:
        return wildcards.items() >= self._preferred_wildcards.items()

    def _select_classifier(self, name: str, scenario: str) -> Path:
        """Of the classifiers not trained on `scenario`, the one trained on the most scenarios."""
        if not (cards := self._classifiers.get(name)):
            raise SifError(
                f"This stage needs the trained classifier `{name}`, and {self._description} has "
                "none. Run a method that has this stage, and pass its directory to --results."
            )
        held_out_paths = [
            path for path, card in cards.items() if not card.has_possible_leakage(scenario)
        ]
        if not held_out_paths:
            log.warning("The models were trained on the corpus's scripts for %r.", scenario)
        return max(held_out_paths or cards, key=lambda path: len(cards[path].scenarios or ()))

    @cached_property
    def _classifiers(self) -> dict[str, dict[Path, ModelCard]]:
        """The cards by name and path. Each name has one seed: the LM's, or else the lowest."""
        matches = [
            match for match in self._find_paths(CLASSIFIER_DIRECTORY) if (match[1] / MODEL).exists()
        ]
        lm_seed = self._preferred_wildcards.get("seed")
        matches.sort(key=lambda match: (match[0]["seed"] != lm_seed, int(match[0]["seed"])))
        seeds: dict[str, str] = {}
        cards: dict[str, dict[Path, ModelCard]] = {}
        for wildcards, directory in matches:
            name, seed = wildcards["judge"], wildcards["seed"]
            if seeds.setdefault(name, seed) == seed:
                cards.setdefault(name, {})[directory / CARD] = ModelCard.from_path(
                    directory / MODEL
                )
        return cards

    @cached_property
    def _preferred_wildcards(self) -> Wildcards:
        """The LM, prompt and seed of the run's novel scenarios."""
        if not self._run:
            return {}
        keys, table = ("lm", "prompt", "seed"), self._run.root / NOVEL_DIRECTORY / "scripts.tsv"
        candidates = (
            wildcards for wildcards, _ in self._experiments if wildcards["fold"] == FOLD_ALL
        )
        first_row = next(read_table(table, keys) if table.exists() else candidates, None)
        return {key: first_row[key] for key in keys} if first_row else {}

    @cached_property
    def _experiments(self) -> list[tuple[Wildcards, Path]]:
        """In the order in which the run's config lists the LMs, prompts and seeds."""
        matches = self._find_paths(EXPERIMENT_DIRECTORY)
        return sorted(matches, key=lambda match: _get_config_order(match[0], self._main_config))

    @cached_property
    def _main_config(self) -> dict[str, Any]:
        """The config of the run's summary table, or else of an LM's output, or of its corpus."""
        if not self._run:
            return self._read_config(None)
        directories = [directory for _, directory in self._find_paths(EXPERIMENT_DIRECTORY)]
        outputs = [
            get_table_path(self._run, "table3"),
            *(
                directory / name
                for name in ("samples.tsv", "curve.tsv")
                for directory in directories
            ),
            get_table_path(self._run, "corpus"),
        ]
        return self._read_config(next(filter(Path.exists, outputs), None))

    def _find_paths(self, pattern: str) -> list[tuple[Wildcards, Path]]:
        return self._run.find_paths(pattern) if self._run else []

    def _read_config(self, output: Path | None) -> dict[str, Any]:
        """The config that produced `output`. Keys newer than the run have their defaults."""
        stored_config = read_output_config(self._run, output) if self._run and output else {}
        config = load_default_config()
        update_config(config, stored_config)
        update_config(config, self._overrides)
        return config


def _get_config_order(wildcards: Wildcards, config: dict[str, Any]) -> list[int]:
    """The indices of an experiment's LM, prompt and seed in `config`. Unlisted values sort last."""
    choices = {
        "lm": config["use_lms"],
        "prompt": config["lms"].get(wildcards["lm"], {}).get("prompts") or config["prompts"],
        "seed": map(str, config["seeds"]),
    }
    return [[*values, wildcards[name]].index(wildcards[name]) for name, values in choices.items()]


def _has_critic(method: str, config: dict[str, Any]) -> bool:
    methods = merge_methods(config["method_stages"])
    return method in methods and CRITIC in methods[method].roles
