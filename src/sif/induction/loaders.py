"""Loaders from a model card or a pretrained model's record to the callable that a stage takes.

Imports are lazy, because every Snakemake start imports this module.
"""

from pathlib import Path

from sif.induction.paraphrases import EmbedFunction
from sif.induction.stages.paper.examples import PredictFunction
from sif.io.files import StrPath
lazy from sif.induction.metrics.critic import Critic
lazy from sif.induction.partial_order.model import EdgePredictor
lazy from sif.induction.partial_order.pair_scores import (
    PairCalibration,
    PairScoreFunction,
    make_calibrated_lm_scorer,
)
lazy from sif.induction.stages.joint.model import JointClassifier
lazy from sif.models.classifier import load_classifier
lazy from sif.models.embedder import Embedder
lazy from sif.models.hub.loading import ModelSource, get_model_directory, has_chat_template
lazy from sif.models.interfaces import LoglikelihoodFunction
lazy from sif.models.scoring import Scorer
lazy from sif.runs.model_cards import is_card


def load_pair_classifier(source: ModelSource) -> PredictFunction:
    return load_classifier(get_model_directory(source)).predict_probabilities


def load_joint_classifier(source: ModelSource) -> PredictFunction:
    return JointClassifier.from_directory(get_model_directory(source)).predict_probabilities


def get_predictions_path(card_path: StrPath) -> Path:
    return Path(card_path).with_name("answers.tsv")


def load_scorer(source: ModelSource) -> LoglikelihoodFunction:
    return Scorer(get_model_directory(source))


def load_edge_predictor(source: ModelSource) -> PairScoreFunction:
    """Load a trained predictor from a model card, or wrap a pretrained LM as one."""
    if not is_card(source):
        return make_calibrated_lm_scorer(load_scorer(source))
    model_directory = Path(get_model_directory(source))
    return PairCalibration.from_path(model_directory / "calibration.tsv").wrap_predictor(
        EdgePredictor.from_directory(model_directory)
    )


def load_critic(source: ModelSource) -> Critic:
    return Critic(load_scorer(source), chat=has_chat_template(get_model_directory(source)))


def load_embedder(source: ModelSource) -> EmbedFunction:
    return Embedder.from_directory(get_model_directory(source))
