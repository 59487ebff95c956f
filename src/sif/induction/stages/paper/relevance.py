"""Step 1 of SIF: removing the events that do not belong to their scenario."""

import logging
from collections.abc import Sequence
from itertools import islice

from sif.induction.script import Repair, Script
from sif.induction.stages.paper.examples import (
    PredictFunction,
    build_classifier_input,
    predict_positive_probabilities,
)

log = logging.getLogger(__name__)


def drop_irrelevant_events(
    scripts: Sequence[Script],
    predict: PredictFunction,
    threshold: float = 0.5,
    max_fraction: float = 1.0,
) -> Repair:
    """Drop the events below `threshold`, least probable first, up to `max_fraction` of a script."""
    inputs = [
        build_classifier_input(script.scenario, event)
        for script in scripts
        for event in script.events
    ]
    predictions = predict_positive_probabilities(predict, inputs)
    repair = Repair([], [], evidence=("probability",))
    for script in scripts:
        probabilities = list(islice(predictions, len(script.events)))
        candidates = sorted(
            (probability, index)
            for index, probability in enumerate(probabilities)
            if probability < threshold
        )
        dropped_indices = {
            index for _, index in candidates[: int(max_fraction * len(script.events))]
        }
        repair.changes.extend(
            script.row(
                index, change="removed", reason="irrelevant", probability=probabilities[index]
            )
            for index in sorted(dropped_indices)
        )
        kept_events = (
            event for index, event in enumerate(script.events) if index not in dropped_indices
        )
        repair.scripts.append(script.with_events(kept_events))
    return repair
