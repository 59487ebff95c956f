"""Refit the calibration that `sif relabel` uses with its pretrained model, from a run's examples.

python benchmarks/default_calibration.py results/cpu/connectives/examples/dialogues_refined/*.tsv
"""

import sys

import numpy as np

from sif.connectives.data.examples import read_examples
from sif.connectives.relations import LABELS, NONE
from sif.connectives.stages.calibration import fit_calibration
from sif.connectives.stages.prediction import build_prose_input, predict_examples
from sif.connectives.trained_run import DEFAULT_CALIBRATION, DEFAULT_MODEL
from sif.models.classifier import ClozeClassifier
from sif.models.hub.loading import fetch_model, get_model_directory

CHANGE_RATE = 0.03

if __name__ == "__main__":
    # The model is not fine-tuned, so the training examples are held-out data too.
    examples = [
        example
        for path in sys.argv[1:]
        for example in read_examples(path)
        if example.connective != NONE
    ]
    model_directory = get_model_directory(fetch_model(DEFAULT_MODEL))
    predictor = ClozeClassifier.from_pretrained(model_directory, LABELS).predict_probabilities
    is_connective = np.array(LABELS) != NONE  # a pretrained model has no label `none`
    probabilities = predict_examples(examples, build_prose_input, predictor) * is_connective
    calibration = fit_calibration(examples, probabilities, CHANGE_RATE)
    calibration.write_tsv(DEFAULT_CALIBRATION)
