"""The methods' stage functions, and the resampling loop that they share."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from sif.connectives.extraction.clauses import find_study_connectives
from sif.connectives.extraction.spans import find_first_connective, replace_connectives
from sif.connectives.relations import LABELS, NONE
from sif.connectives.stages.calibration import Calibration
from sif.connectives.stages.decisions import (
    RelabelDecision,
    choose_aggressive_replacement,
    sum_relation_probability,
)
from sif.connectives.stages.prediction import Predictor, build_argument_input
from sif.connectives.stages.relabeling import CHANGE_COLUMNS, Relabeler, format_change_fields
from sif.io.tables import Record

# `connective` is the first by the paper's rules, and `after` is its label after relabeling.
# `redrawn` and `redrawn_after` are `text` and `after` of the resampled response.
CORRECTED_COLUMNS = (
    *("id", "prompt", "text", "connective", "after", "relabeled", "outcome", "resamples"),
    *("redrawn", "redrawn_after", *CHANGE_COLUMNS, "evidence"),
)

type Responses = Sequence[Mapping[str, str]]
type RelabelFunction = Callable[[Responses], Iterable[dict[str, Any]]]
"""Returns the output fields of each response, including `relabeled`, `outcome` and `evidence`."""
type ResampleFunction = Callable[[Responses, int], Responses]
"""Takes responses and the attempt number, and returns new responses to the same prompts."""

NO_CONNECTIVE_FIELDS = {"outcome": "no connective", "evidence": "Found no connective to judge."}


def correct_responses(
    responses: Responses, relabel: RelabelFunction, resample: ResampleFunction, max_resamples: int
) -> list[Record]:
    """Relabel `responses`, and resample each incoherent one up to `max_resamples` times."""
    rows = [
        {**response, **fields, "resamples": 0}
        for response, fields in zip(responses, relabel(responses), strict=True)
    ]
    for attempt in range(1, max_resamples + 1):
        indices = [index for index, row in enumerate(rows) if row["outcome"] == "incoherent"]
        if not indices:
            break
        new_responses = resample([responses[index] for index in indices], attempt)
        new_fields = relabel(new_responses)
        for index, new_response, fields in zip(indices, new_responses, new_fields, strict=True):
            rows[index]["resamples"] = attempt
            # Reject a continuation in which no clause follows the connective of the prefix.
            lacks_clause = new_response.get("opening") and "after" not in fields
            if fields["outcome"] != "incoherent" and not lacks_clause:
                rows[index] |= {
                    **{name: fields.get(name) for name in ("relabeled", *CHANGE_COLUMNS)},
                    "outcome": "resampled",
                    "redrawn": new_response["text"],
                    "redrawn_after": fields.get("after"),
                    "evidence": f"{rows[index]['evidence']} Drew another. {fields['evidence']}",
                }
    return list(rows)


def relabel_by_argmax(responses: Responses, predictor: Predictor) -> Iterator[dict[str, Any]]:
    """Use the most probable label, as in the paper. `none` marks the response incoherent."""
    texts = [response["text"] for response in responses]
    spans = list(map(find_first_connective, texts))
    inputs = [
        build_argument_input("", *span.split_arguments(text))
        for text, span in zip(texts, spans, strict=True)
        if span
    ]
    predictions = iter(predictor(inputs))
    for text, span in zip(texts, spans, strict=True):
        if span is None:
            yield {"relabeled": text, **NO_CONNECTIVE_FIELDS}
            continue
        probabilities = dict(zip(LABELS, map(float, next(predictions)), strict=True))
        predicted_label = max(probabilities, key=probabilities.__getitem__)
        outcome = {NONE: "incoherent", span.connective: "kept"}.get(predicted_label, "replaced")
        replacement = predicted_label if outcome == "replaced" else None
        decision = RelabelDecision(span, probabilities, replacement)
        none_evidence = f"No connective fits ({probabilities[NONE]:.0%})."
        yield {
            "connective": span.connective,
            "after": predicted_label,
            "relabeled": replace_connectives(text, {span: decision.final_connective}),
            "outcome": outcome,
            **format_change_fields([decision]),
            "evidence": none_evidence if predicted_label == NONE else decision,
        }


def relabel_by_threshold(
    responses: Responses,
    predictor: Predictor,
    replace_below: float,
    resample_below: float,
) -> Iterator[dict[str, Any]]:
    """Replace each connective whose relation has a probability under `replace_below`.

    A response is incoherent if, for its first connective, `coherence` times the probability of
    the final relation is under `resample_below`.
    """
    calibration = Calibration(1, {}, threshold=replace_below)
    # The study compares the methods on the same connectives, so none is protected.
    relabeler = Relabeler(predictor, calibration, protect_constructions=False)
    results = relabeler(responses, find_study_connectives, choose_aggressive_replacement)
    for response, result in zip(responses, results, strict=True):
        fields = {**result.to_fields(), "outcome": "replaced" if result.replacements else "kept"}
        if not result.decisions:
            fields |= NO_CONNECTIVE_FIELDS
        if span := find_first_connective(response["text"]):
            decision = next(decision for decision in result.decisions if decision.span == span)
            fields |= {"connective": span.connective, "after": decision.final_connective}
            fit_probability = decision.coherence * sum_relation_probability(
                decision.probabilities, decision.final_connective
            )
            if fit_probability < resample_below:
                reason = f"It fits with a probability of only {fit_probability:.0%}."
                fields |= {"outcome": "incoherent", "evidence": f"{fields['evidence']} {reason}"}
        yield fields
