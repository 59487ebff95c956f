"""Relabeling every connective of a text, from a masked LM's probabilities in context."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from sif.connectives.extraction.alternatives import is_anaphoric, list_alternatives
from sif.connectives.extraction.clauses import find_clause_connectives
from sif.connectives.extraction.constructions import get_protection_reason
from sif.connectives.extraction.spans import ConnectiveSpan, replace_connectives
from sif.connectives.relations import LABELS, NONE
from sif.connectives.stages.calibration import Calibration
from sif.connectives.stages.decisions import (
    ProbabilityByLabel,
    RelabelDecision,
    choose_conservative_replacement,
)
from sif.connectives.stages.prediction import Predictor, PredictorInput, build_prose_input

LEFT_CONTEXT_LENGTH, RIGHT_CONTEXT_LENGTH = 200, 130  # characters
LEADING_PARTIAL_WORD, TRAILING_PARTIAL_WORD = re.compile(r"^\S*\s"), re.compile(r"\s\S*$")
CHANGE_COLUMNS = ("old", "new", "old_probability", "new_probability")
RELABELED_COLUMNS = ("relabeled", "changes", *CHANGE_COLUMNS, "evidence")

type TextRow = Mapping[str, str]
"""Has `text`, and optionally the `prompt` that precedes it."""
type ChoiceFunction = Callable[[ProbabilityByLabel, str, float], str | None]
"""Takes the probabilities, the original connective and the threshold."""


@dataclass(frozen=True)
class RelabelResult:
    original: str
    decisions: list[RelabelDecision]

    @property
    def replacements(self) -> dict[ConnectiveSpan, str]:
        return {
            decision.span: decision.replacement
            for decision in self.decisions
            if decision.replacement
        }

    def get_final_connective(self, span: ConnectiveSpan) -> str:
        return self.replacements.get(span, span.connective)

    def to_fields(self) -> dict[str, object]:
        """Return the values of `RELABELED_COLUMNS`."""
        return {
            "relabeled": replace_connectives(self.original, self.replacements),
            "changes": len(self.replacements),
            **format_change_fields(self.decisions),
            "evidence": " ".join(map(str, self.decisions)) or "Found no connective to judge.",
        }


@dataclass(frozen=True)
class Relabeler:
    predictor: Predictor
    calibration: Calibration
    labels: Sequence[str] = LABELS
    """The labels of `predictor`, in its output order."""
    protect_constructions: bool = True
    """Whether to skip a connective that is quoted or part of a larger construction."""

    def __call__(
        self,
        rows: Sequence[TextRow],
        find_spans: Callable[[str], Iterable[ConnectiveSpan]] = find_clause_connectives,
        choose_replacement: ChoiceFunction = choose_conservative_replacement,
    ) -> list[RelabelResult]:
        indexed_spans = [
            (index, span) for index, row in enumerate(rows) for span in find_spans(row["text"])
        ]
        skip_reasons = {
            (index, span): self._get_skip_reason(rows[index], span) for index, span in indexed_spans
        }
        scored_spans = [key for key in indexed_spans if not skip_reasons[key]]
        predictions = self.predictor(
            [_build_windowed_input(rows[index], span) for index, span in scored_spans]
        )
        predictions = self.calibration.calibrate_probabilities(predictions, self.labels)
        predictions_by_span = dict(zip(scored_spans, predictions, strict=True))

        results = [RelabelResult(row["text"], []) for row in rows]
        for index, span in indexed_spans:
            decision = RelabelDecision(span, {}, skip_reason=skip_reasons[index, span])
            if (index, span) in predictions_by_span:
                label_probabilities = dict(
                    zip(self.labels, predictions_by_span[index, span].tolist(), strict=True)
                )
                alternatives = list_alternatives(rows[index]["text"], span)
                probabilities = _renormalize_probabilities(alternatives, label_probabilities)
                threshold = self.calibration.threshold
                coherence = 1 - label_probabilities.get(NONE, 0)
                replacement = choose_replacement(probabilities, span.connective, threshold)
                decision = RelabelDecision(span, probabilities, replacement, coherence)
            results[index].decisions.append(decision)
        return results

    def _get_skip_reason(self, row: TextRow, span: ConnectiveSpan) -> str:
        if span.connective not in self.labels:
            return "this model does not know it"
        left_context = row.get("prompt", "") + row["text"][: span.start]
        if is_anaphoric(row["text"], span) and not any(map(str.isalpha, left_context)):
            return "it refers to a sentence before, and there is none"
        return get_protection_reason(row["text"], span) if self.protect_constructions else ""


def format_change_fields(decisions: Iterable[RelabelDecision]) -> dict[str, str]:
    """Return the values of `CHANGE_COLUMNS`. Multiple changes are listed in text order."""
    changes = [
        (
            decision.span.connective,
            decision.replacement,
            f"{decision.probabilities[decision.span.connective]:.3f}",
            f"{decision.probabilities[decision.replacement]:.3f}",
        )
        for decision in decisions
        if decision.replacement
    ]
    return {
        name: "; ".join(change[index] for change in changes)
        for index, name in enumerate(CHANGE_COLUMNS)
    }


def _renormalize_probabilities(
    connectives: Sequence[str], probabilities: Mapping[str, float]
) -> ProbabilityByLabel:
    subset = {name: probabilities[name] for name in connectives if name in probabilities}
    total = sum(subset.values()) or 1
    return {name: probability / total for name, probability in subset.items()}


def _build_windowed_input(row: TextRow, span: ConnectiveSpan) -> PredictorInput:
    text = row["text"]
    left = text[max(0, span.start - LEFT_CONTEXT_LENGTH) : span.start]
    right = text[span.end : span.end + RIGHT_CONTEXT_LENGTH]
    if span.end + RIGHT_CONTEXT_LENGTH < len(text):
        right = TRAILING_PARTIAL_WORD.sub("", right)
    if span.start > LEFT_CONTEXT_LENGTH:
        return build_prose_input("", LEADING_PARTIAL_WORD.sub("", left).strip(), right.strip())
    prompt = row.get("prompt", "")
    if (excess_length := len(prompt) + len(left) - LEFT_CONTEXT_LENGTH) > 0:
        prompt = LEADING_PARTIAL_WORD.sub("", f"{prompt[excess_length:]} ")
    return build_prose_input(prompt, left.strip(), right.strip())
