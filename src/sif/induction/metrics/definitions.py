"""The registry of metrics. Table columns, summaries and comparisons all derive from it."""

from functools import partial

import numpy as np

from sif.induction.metrics.base import CorpusMetric, Metric, UserMetric, compute_nan_mean
from sif.induction.metrics.inputs import MetricInput, Requirement
from sif.induction.metrics.overlap import IntArray, RougeL, compute_bleu
from sif.registry import Registry

MAX_DIVERSITY_SAMPLES = 200  # the cost is quadratic


def count_bleu_ngrams(inputs: MetricInput) -> IntArray:
    return inputs.references.bleu.compute_counts(inputs.event_lists, inputs.leave_one_out)


def compute_rouge_l(inputs: MetricInput) -> float:
    """The mean over all pairs of a script and a reference."""
    scores = inputs.references.rouge_l(inputs.event_lists)
    if inputs.leave_one_out:
        np.fill_diagonal(scores, np.nan)
    return 100 * float(np.nanmean(scores))


def compute_event_metric(name: str, inputs: MetricInput) -> float:
    return 100 * compute_nan_mean([scores[name] for scores in inputs.event_scores])


def compute_diversity(inputs: MetricInput) -> float:
    """The mean of 1 - ROUGE-L over pairs of scripts. A pair with an empty script counts as 0."""
    event_lists = inputs.event_lists[:MAX_DIVERSITY_SAMPLES]
    has_events = np.array([bool(events) for events in event_lists])
    distances = (1 - RougeL(event_lists)(event_lists)) * np.outer(has_events, has_events)
    return 100 * compute_nan_mean(distances[np.triu_indices(len(event_lists), 1)])


def compute_mean_length(inputs: MetricInput) -> float:
    return sum(map(len, inputs.event_lists)) / len(inputs.event_lists)


def compute_sense(inputs: MetricInput) -> float:
    assert inputs.critic
    return float(inputs.critic.score_sense(inputs.scripts).mean())


METRICS = Registry(
    Metric,
    [
        CorpusMetric("bleu", count_bleu_ngrams, Requirement.REFERENCES, score_counts=compute_bleu),
        Metric("rouge_l", compute_rouge_l, Requirement.REFERENCES),
        *(
            Metric(
                name,
                partial(compute_event_metric, name),
                Requirement.REFERENCES | Requirement.ENCODER,
            )
            for name in ("coverage", "precision", "order_agreement", "repetition")
        ),
        Metric("diversity", compute_diversity, Requirement.MULTIPLE_SAMPLES),
        Metric("events", compute_mean_length),
        Metric("sense", compute_sense, Requirement.CRITIC),
    ],
    # `read_table` converts column names to lower case.
    wrap_function=lambda name, function: UserMetric(name.lower(), function),
)
BUILT_IN_METRICS = tuple(METRICS.values())
