"""Jobs that train the dialogue generator and the connective predictors."""

from sif.config.models import ClassifierTrainingConfig, TrainingConfig
from sif.connectives.config import ConnectivesConfig
from sif.connectives.data.examples import read_examples
from sif.connectives.generation.responses import LEVEL_TOKENS, read_training_texts
from sif.connectives.methods import PREDICTOR_SPECS
from sif.connectives.relations import LABELS
from sif.connectives.stages.prediction import build_labeled_inputs
from sif.models.hub.loading import fetch_model, get_model_directory
from sif.models.training.classifier import train_classifier
from sif.models.training.job import create_model_version, open_checkpoints, write_curve
from sif.models.training.lm import finetune_lm
from sif.runs.job import Job
from sif.runs.model_cards import is_card
from sif.runs.pretrained import ModelRevision


def train_generator(job: Job[ConnectivesConfig]) -> None:
    pretrained = ModelRevision.from_path(job.input.pretrained)
    with create_model_version(job) as model_directory:
        curve = finetune_lm(
            pretrained,
            read_training_texts(job.input.texts),
            list(LEVEL_TOKENS.values()),
            TrainingConfig(model=pretrained.model, **job.params.training),
            job.seed,
            open_checkpoints(job),
            model_directory,
        )
        write_curve(model_directory, curve)


def train_predictor(job: Job[ConnectivesConfig]) -> None:
    """`input.initial_model` is a pretrained model's record, or a trained predictor's card."""
    initial_model = job.input.initial_model
    build_input = PREDICTOR_SPECS[job.wildcards.predictor].build_input
    pretrained = (
        fetch_model(get_model_directory(initial_model))
        if is_card(initial_model)
        else ModelRevision.from_path(initial_model)
    )
    with create_model_version(job) as model_directory:
        curve = train_classifier(
            pretrained,
            LABELS,
            build_labeled_inputs(read_examples(job.input.train), build_input),
            build_labeled_inputs(read_examples(job.input.validation), build_input),
            ClassifierTrainingConfig(model=pretrained.model, **job.params.training),
            job.seed,
            open_checkpoints(job),
            model_directory,
        )
        write_curve(model_directory, curve)
