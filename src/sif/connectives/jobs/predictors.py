"""Jobs that calibrate, test and audit a trained predictor."""

from sif.connectives.config import ConnectivesConfig
from sif.connectives.data.dialogues import list_utterances, read_pairs
from sif.connectives.data.examples import read_examples
from sif.connectives.evaluation.audit import AUDIT_COLUMNS, audit_relabeler, find_audit_cases
from sif.connectives.methods import MASKED_LM_PREDICTOR, PREDICTOR_SPECS, load_predictor
from sif.connectives.stages.calibration import Calibration, fit_calibration
from sif.connectives.stages.prediction import (
    PREDICTION_COLUMNS,
    build_prediction_rows,
    predict_examples,
)
from sif.connectives.trained_run import create_relabeler
from sif.io.tables import write_table
from sif.models.hub.loading import get_model_directory
from sif.runs.job import Job


def calibrate_predictor(job: Job[ConnectivesConfig]) -> None:
    examples, predictor = read_examples(job.input.examples), load_predictor(job.input.model)
    probabilities = predict_examples(examples, MASKED_LM_PREDICTOR.build_input, predictor)
    fit_calibration(examples, probabilities, job.params.change_rate).write_tsv(job.output[0])


def predict_test_examples(job: Job[ConnectivesConfig]) -> None:
    examples, predictor = read_examples(job.input.examples), load_predictor(job.input.model)
    build_input = PREDICTOR_SPECS[job.wildcards.predictor].build_input
    probabilities = predict_examples(examples, build_input, predictor)
    if job.input.calibration:
        calibration = Calibration.from_path(job.input.calibration)
        probabilities = calibration.calibrate_probabilities(probabilities)
    write_table(job.output[0], PREDICTION_COLUMNS, build_prediction_rows(examples, probabilities))


def audit_predictor(job: Job[ConnectivesConfig]) -> None:
    calibration = Calibration.from_path(job.input.calibration)
    relabeler = create_relabeler(get_model_directory(job.input.model), calibration)
    cases = find_audit_cases(list(list_utterances(read_pairs(job.input.pairs))), job.params.texts)
    write_table(job.output[0], AUDIT_COLUMNS, audit_relabeler(cases, relabeler, job.seed))
