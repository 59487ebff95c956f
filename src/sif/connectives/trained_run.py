"""Loading the relabeler for a user's texts, from a run or from a pretrained masked LM."""

import logging
from dataclasses import replace
from pathlib import Path

from sif.bundle import RESOURCES
from sif.connectives.methods import MASKED_LM_PREDICTOR
from sif.connectives.paths import PREDICTOR_DIRECTORY
from sif.connectives.relations import LEXICON
from sif.connectives.stages.calibration import Calibration
from sif.connectives.stages.relabeling import Relabeler
from sif.errors import SifError
from sif.io.files import StrPath
from sif.models.hub.loading import fetch_model, get_model_directory, read_model_config
from sif.runs.migrations import migrate_run
from sif.runs.paths import MODEL, RunDirectory
lazy from sif.models.classifier import ClozeClassifier, load_classifier

log = logging.getLogger(__name__)

DEFAULT_MODEL = "answerdotai/ModernBERT-large@45bb4654a4d5aaff24dd11d4781fa46d39bf8c13"
DEFAULT_CALIBRATION = RESOURCES / "relabel_calibration.tsv"


def load_relabeler(results: StrPath | None = None, threshold: float | None = None) -> Relabeler:
    if threshold is not None and not 0 <= threshold <= 1:
        raise SifError(f"`threshold` is {threshold}, but must be a probability from 0 to 1.")
    model_directory: StrPath
    if results is None:
        log.info("Using pretrained ModernBERT-large. --results DIR selects a run's tuned model.")
        model_directory = get_model_directory(fetch_model(DEFAULT_MODEL))
        calibration_path = DEFAULT_CALIBRATION
    else:
        calibration_path = _find_calibration(Path(results))
        log.info("Using the model in %s.", calibration_path.parent)
        model_directory = calibration_path.parent / MODEL
    calibration = Calibration.from_path(calibration_path)
    if threshold is not None:
        calibration = replace(calibration, threshold=threshold)
    return create_relabeler(model_directory, calibration)


def create_relabeler(model_directory: StrPath, calibration: Calibration) -> Relabeler:
    """A masked LM scores the whole lexicon. Any other head scores only its training labels."""
    is_masked_lm = read_model_config(model_directory).get("sif_head", "cloze") == "cloze"
    classifier = (
        ClozeClassifier.from_pretrained(model_directory, list(LEXICON))
        if is_masked_lm
        else load_classifier(model_directory)
    )
    return Relabeler(classifier.predict_probabilities, calibration, classifier.labels)


def _find_calibration(run_path: Path) -> Path:
    """Return the calibration table of the masked LM predictor with the lowest seed."""
    matches = migrate_run(RunDirectory.from_path(run_path)).find_paths(
        f"{PREDICTOR_DIRECTORY}/calibration.tsv", predictor=MASKED_LM_PREDICTOR.name
    )
    if not matches:
        raise SifError(
            f"{run_path} has no tuned connective model. `sif run connectives --preset cpu` trains "
            "one in results/cpu. Without --results, a pretrained model is used."
        )
    return matches[0][1]
