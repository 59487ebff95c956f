"""Removing irrelevant events at a threshold calibrated on the validation scenario."""

import logging
from collections.abc import Sequence

lazy import numpy as np

from sif.induction.input_validation import skip_unreadable_scripts
from sif.induction.script import Repair, Script
from sif.induction.stages.paper.examples import PredictFunction
from sif.induction.stages.paper.relevance import drop_irrelevant_events
from sif.io.files import StrPath
from sif.io.tables import read_table

log = logging.getLogger(__name__)


@skip_unreadable_scripts
def drop_calibrated_events(
    scripts: Sequence[Script],
    predict: PredictFunction,
    predictions_path: StrPath,
    false_drop_rate: float,
    max_drop_fraction: float,
) -> Repair:
    """Use the threshold that would drop `false_drop_rate` of the validation scenario's events.

    Probabilities are lower on unseen scenarios, so a threshold of 0.5 can remove most of a script.
    """
    positive_probabilities = [
        row.get_number("probability")
        for row in read_table(predictions_path, ("question", "label", "probability"))
        if (row["question"], row["label"]) == ("relevance", "1")
    ]
    threshold = min(0.5, float(np.quantile(positive_probabilities or [0.5], false_drop_rate)))
    log.info("The relevance threshold is %.3f.", threshold)
    return drop_irrelevant_events(scripts, predict, threshold, max_drop_fraction)
