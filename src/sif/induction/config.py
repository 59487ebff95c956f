"""The config sections of script induction."""

from collections.abc import Mapping
from string import Formatter
from typing import Annotated, Any, Self

import yaml
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)

from sif.bundle import RESOURCES, ROOT
from sif.config.base import (
    ConfigSection,
    Fraction,
    Integers,
    Name,
    Names,
    remove_duplicates,
    wrap_in_list,
)
from sif.config.models import (
    ClassifierTrainingConfig,
    JointTrainingConfig,
    LanguageModelConfig,
    SamplingConfig,
    ValidatedTrainingConfig,
)
from sif.config.run import RunConfig
from sif.induction.defaults import DEFAULT_CRITIC, DEFAULT_EMBEDDER, DEFAULT_VERIFIER


class PromptConfig(ConfigSection):
    opening: str
    """The text before the events, with `{scenario}` (baking a cake) or `{plain}` (bake a cake)."""
    event_tags: tuple[str, str] | None = None
    """The tags to put before and after each event, instead of its number."""
    tokens: list[str] = []
    """Strings to add to the LM's vocabulary as single tokens."""

    @field_validator("opening")
    @classmethod
    def _check_placeholders(cls, opening: str) -> str:
        placeholders = {name for _, name, _, _ in Formatter().parse(opening) if name is not None}
        if not placeholders or not placeholders <= {"scenario", "plain"}:
            raise ValueError(
                "`opening` must hold {scenario} or {plain}, and no other placeholder, "
                f"but is {opening!r}"
            )
        return opening.strip()

    @property
    def needs_plain_form(self) -> bool:
        return "{plain" in self.opening


class JudgesConfig(ConfigSection):
    relevance: ClassifierTrainingConfig
    order: ClassifierTrainingConfig
    joint: JointTrainingConfig
    """One encoder that predicts both relevance and order. It trains on whole scripts."""
    edges: ValidatedTrainingConfig
    """The classifier that predicts a partial order's edges. It needs `proscript_train`."""


class DedupConfig(ConfigSection):
    max_distance: NonNegativeInt = 0
    """An event within this character edit distance of an earlier one is dropped as a duplicate."""


class MarginsConfig(ConfigSection):
    """The minimum gain in the verifier's score, in nats, at which a stage applies an edit.

    A higher margin results in fewer changes. docs/repair.md gives the defaults.
    """

    relevance: float | None = None
    dedup: float | None = None
    order: float | None = None


class RefinedConfig(ConfigSection):
    pool: PositiveInt = 20
    """How many scripts to sample for each scenario. Selection keeps `samples` of them."""
    critic: str | None = DEFAULT_CRITIC
    """The causal LM that rates the samples. If null, selection uses only their similarity."""
    verifier: str = DEFAULT_VERIFIER
    """The causal LM whose likelihood a `verified_*` stage uses to accept or reject an edit."""
    second_verifier: str | None = DEFAULT_CRITIC
    """A larger causal LM that checks moves and irrelevant events. Null disables it."""
    embedder: str = DEFAULT_EMBEDDER
    """The sentence encoder that finds candidates for irrelevant and repeated events."""
    margins: MarginsConfig = MarginsConfig()
    paraphrase_similarity: Annotated[float, Field(gt=0, le=1)] | None = None
    """The minimum cosine similarity of a duplicate. docs/repair.md gives the default."""
    confidence: Annotated[float, Field(ge=0.5, le=1)] = 0.5
    """The minimum probability that one event precedes another, for an edge of the partial order."""
    false_drop_rate: Fraction = 0.05
    """`calibrated_relevance` sets its threshold to drop at most this fraction of relevant events.

    That is measured on the human-written scripts of the validation scenario.
    """
    max_drop_share: Fraction = 0.34
    """The maximum fraction of one script's events that `calibrated_relevance` may drop."""
    trust: Annotated[float, Field(ge=0)] = 0.5
    """A prior for the generated order: `probable_order` adds these log-odds to each pair.

    At 0, only the classifier's log-odds are used. A higher value results in fewer moves.
    """


class ScriptSheetsConfig(ConfigSection):
    lms: PositiveInt = 1
    folds: PositiveInt = 2
    """The annotation sheets cover the run's first `lms` LMs and first `folds` folds."""
    samples: PositiveInt = 1
    """Scripts to annotate for each scenario and system. For novel scenarios, all are annotated."""


class InductionConfig(RunConfig):
    """The top-level keys of this study."""

    corpus: str | None
    """XML or script tables (a file or directory), or `starter`. Null downloads DeScript."""
    corpus_columns: dict[str, str] = {}
    """The corpus's column names: `scenario: task` reads `task` as `scenario`."""
    plain_forms: str | None
    """A table with `scenario` (baking a cake) and `plain` (bake a cake) that overrides defaults."""
    fold_count: Annotated[int, Field(ge=2)]
    """The number of cross-validation folds into which the scenarios are split."""
    folds: Integers | None
    """The folds to run. If unset, all of them."""
    prompts: Names
    prompt_formats: dict[Name, PromptConfig]
    """Custom prompts, in addition to those of resources/prompts.yaml."""
    use_lms: Names
    """The entries of `lms` to run."""
    lms: dict[Name, LanguageModelConfig]
    """Language models by name. Only those in `use_lms` run."""
    methods: Names
    method_stages: dict[Name, list[str]] = {}
    """Custom methods: for each name, its stages in order, by name or as `module:function`."""
    samples: PositiveInt
    """How many scripts are scored for each test scenario."""
    sampling: SamplingConfig
    judges: JudgesConfig
    """The classifiers that post-processing trains, such as those for relevance and order."""
    dedup: DedupConfig
    refined: RefinedConfig = RefinedConfig()
    metrics: Annotated[
        list[str], BeforeValidator(wrap_in_list), AfterValidator(remove_duplicates)
    ] = []
    """Custom metrics, as `module:function`. `function(script, references)` returns a number."""
    metrics_model: str | None
    """The sentence encoder for coverage, precision, order agreement and repetition, or null."""
    sense_model: str | None = None
    """The causal LM that rates whether a script is usable, for the score `sense`. Null omits it."""
    audit_scripts: PositiveInt | None = None
    """How many human-written test scripts of each fold to audit each method on. Null: no audit.

    The audit counts how often a method changes a correct script, and repairs a corrupted one.
    """
    proscript_train: str | None = None
    proscript_dev: str | None = None
    """proScript's train and dev files, to train and evaluate the prediction of partial orders."""
    probe_models: Annotated[
        list[str], BeforeValidator(wrap_in_list), AfterValidator(remove_duplicates)
    ]
    """The pretrained LMs to probe zero-shot, as in section 3 of the script paper."""
    probe_samples: PositiveInt
    """How many outputs to sample for each probing prompt."""
    probe_events: str | None
    """A table with `scenario`, `first_event` and `second_event`. If unset, the paper's example."""
    novel_scenarios: list[str] | str | None
    """Scenarios outside the corpus: `paper` for the paper's, a list, or a table with `scenario`.

    Models that generate their scripts are trained on the whole corpus. If unset, there are none.
    """
    novel_references: str | None
    """Reference scripts for the novel scenarios.

    If unset, OMICS is downloaded when both `novel_scenarios` is `paper` and `corpus` is unset.
    """
    script_sheets: ScriptSheetsConfig = ScriptSheetsConfig()
    script_annotations: str | None
    """Filled annotation sheets of script induction, as a file or a directory."""

    @field_validator("prompt_formats", mode="before")
    @classmethod
    def _add_bundled_prompts(cls, prompts: Any) -> Any:
        bundled_prompts = yaml.safe_load((RESOURCES / "prompts.yaml").read_bytes())
        return {**bundled_prompts, **prompts} if isinstance(prompts, Mapping) else prompts

    @model_validator(mode="before")
    @classmethod
    def _merge_lm_sampling(cls, values: Any) -> Any:
        def merge_sampling(lm: Any) -> Any:
            overrides = lm.get("sampling") if isinstance(lm, Mapping) else None
            if not isinstance(overrides, Mapping):
                return lm
            return {**lm, "sampling": {**values["sampling"], **overrides}}

        if not all(isinstance(values.get(key), Mapping) for key in ("lms", "sampling")):
            return values
        return {**values, "lms": {name: merge_sampling(lm) for name, lm in values["lms"].items()}}

    @model_validator(mode="after")
    def _check_choices(self) -> Self:
        choices: tuple[tuple[str, list[Any], list[Any]], ...] = (
            ("use_lms", self.use_lms, list(self.lms)),
            ("prompts", self.prompts, list(self.prompt_formats)),
            *(
                (f"lms.{lm}.prompts", self.get_prompts(lm), list(self.prompt_formats))
                for lm in self.lms
            ),
            ("folds", self.selected_folds, list(range(1, self.fold_count + 1))),
        )
        for key, selected_values, defined_values in choices:
            if unknown_values := [
                value for value in selected_values if value not in defined_values
            ]:
                raise ValueError(
                    f"`{key}` lists `{unknown_values[0]}`, which is not one of {defined_values}"
                )
        return self

    @property
    def selected_folds(self) -> list[int]:
        return self.folds or list(range(1, self.fold_count + 1))

    def get_prompts(self, lm: str) -> list[str]:
        return self.lms[lm].prompts or self.prompts

    def get_methods(self, lm: str) -> list[str]:
        return [name for name in self.methods if name in (self.lms[lm].methods or self.methods)]

    def get_sampling(self, lm: str) -> SamplingConfig:
        return self.lms[lm].sampling or self.sampling


def load_default_config() -> dict[str, Any]:
    """The study's keys of config/config.yaml, with every default filled in."""
    values = yaml.safe_load((ROOT / "config/config.yaml").read_bytes())
    study_values = {key: values[key] for key in InductionConfig.model_fields if key in values}
    return InductionConfig.model_validate(study_values).model_dump()
