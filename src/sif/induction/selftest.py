"""The cases of `sif check` for the models that are specific to script induction."""

from pathlib import Path

from numpy.typing import ArrayLike

from sif.runs.pretrained import ModelRevision
lazy from sif.induction.partial_order.model import EdgePredictor
lazy from sif.induction.stages.joint.model import FEATURES, JointClassifier
lazy from sif.models import pair_head
lazy from sif.models.selftest.cases import CheckCase, create_untrained_classifier
lazy from sif.models.selftest.tiny_models import WORDS, make_text_pairs, make_texts


def get_check_cases() -> tuple[CheckCase, ...]:
    """The `extra_cases` of `check_device`. Calling this imports torch."""
    return (
        CheckCase("judge jointly", "roberta", _predict_relevance_and_order),
        CheckCase("judge edges", "roberta", _predict_edges),
    )


def _predict_relevance_and_order(model: ModelRevision, directory: Path) -> ArrayLike:
    classifier = create_untrained_classifier(JointClassifier, FEATURES, model, directory)
    pairs = make_text_pairs()
    return classifier.predict_probabilities([*pairs, *((*pair, WORDS[0]) for pair in pairs)])


def _predict_edges(model: ModelRevision, directory: Path) -> ArrayLike:
    predictor = create_untrained_classifier(EdgePredictor, pair_head.FEATURES, model, directory)
    scripts = [(WORDS[index], make_texts(3, max_words=8, seed=index)) for index in range(8)]
    return [logits[0, 1:] for logits in predictor(scripts)]
