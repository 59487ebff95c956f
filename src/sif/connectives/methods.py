"""The study's predictors and methods. The rules, jobs and summaries read these declarations.

Snakemake imports this module at every start, so its slow dependencies are imported lazily.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from sif.config.models import ClassifierTrainingConfig
from sif.connectives.config import ConnectivesConfig
from sif.connectives.stages.correction import relabel_by_argmax, relabel_by_threshold
from sif.connectives.stages.prediction import (
    InputBuilder,
    Predictor,
    build_argument_input,
    build_prose_input,
)
from sif.models.hub.loading import ModelSource, get_model_directory
from sif.registry import ModelRole, Registry, Stage, list_role_models
lazy from sif.models.classifier import load_classifier


def load_predictor(source: ModelSource) -> Predictor:
    return load_classifier(get_model_directory(source)).predict_probabilities


@dataclass(frozen=True)
class PredictorSpec:
    """How a run trains and queries a connective predictor."""

    name: str
    """The name of its directory, and its value in the column `predictor`."""
    method: str
    """Its value in the column `method`, and its config section under `connectives.predictors`."""
    build_input: InputBuilder
    examples_directory: str
    """The directory of its training examples, under `connectives/examples`."""
    initial_predictor: str | None = None
    """The predictor whose training it continues. If None, it starts from the pretrained model."""
    training_overrides: Mapping[str, object] = field(default_factory=dict)
    is_calibrated: bool = False

    @property
    def role(self) -> ModelRole:
        return ModelRole(load_predictor, f"connectives.predictors.{self.method}.model", self.name)

    def get_training_config(self, config: ConnectivesConfig) -> ClassifierTrainingConfig:
        section: ClassifierTrainingConfig = getattr(config.connectives.predictors, self.method)
        return section.model_copy(update=self.training_overrides)


@dataclass(frozen=True)
class Method:
    """One stage, whose function takes the ensemble of the stage's models."""

    stage: Stage
    trains_on_every_connective: bool = False
    """Whether its dialogue examples cover every connective of an utterance, or only the first."""
    models_by_generator: Mapping[str, tuple[ModelRole, ...]] = field(default_factory=dict)
    """Overrides `stage.models` for the responses of a generator."""

    def get_models(self, generator: str) -> tuple[ModelRole, ...]:
        return self.models_by_generator.get(generator, self.stage.models)


POSTS_PREDICTOR = PredictorSpec("posts", "paper", build_argument_input, "posts")
DIALOGUES_PREDICTOR = replace(
    POSTS_PREDICTOR,
    name="dialogues",
    examples_directory="dialogues_paper",
    initial_predictor=POSTS_PREDICTOR.name,
    training_overrides={"epochs": 1},
)
MASKED_LM_PREDICTOR = PredictorSpec(
    "refined", "refined", build_prose_input, "dialogues_refined", is_calibrated=True
)
PREDICTOR_SPECS = {
    spec.name: spec for spec in (POSTS_PREDICTOR, DIALOGUES_PREDICTOR, MASKED_LM_PREDICTOR)
}

PAPER_METHOD = Method(
    Stage("relabel_paper", "paper", relabel_by_argmax, models=(POSTS_PREDICTOR.role,)),
    # As in the paper, only the fine-tuned generator uses the predictor tuned on dialogues.
    models_by_generator={"finetuned": (DIALOGUES_PREDICTOR.role,)},
)
REFINED_METHOD = Method(
    Stage(
        "relabel_refined",
        "refined",
        relabel_by_threshold,
        # Generated text mixes chat and prose, so the ensemble has a predictor trained on each.
        models=(MASKED_LM_PREDICTOR.role, POSTS_PREDICTOR.role),
        settings={key: f"connectives.{key}" for key in ("replace_below", "resample_below")},
    ),
    trains_on_every_connective=True,
)
METHODS = {method.stage.table: method for method in (PAPER_METHOD, REFINED_METHOD)}
STAGES = Registry(Stage, [method.stage for method in METHODS.values()])


def list_models(config: ConnectivesConfig) -> list[str]:
    """Return every pretrained model that a job of this study can need."""
    roles = [spec.role for spec in PREDICTOR_SPECS.values()]
    generators = config.connectives.finetuned.training, config.connectives.organic
    return [
        *(generator.model for generator in generators),
        *list_role_models(roles, config.model_dump()),
    ]
