"""Auditing a relabeler without labels: it should keep human text and undo a random swap."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from statistics import fmean

from sif.connectives.extraction.alternatives import list_alternatives
from sif.connectives.extraction.clauses import find_clause_connectives
from sif.connectives.extraction.spans import ConnectiveSpan, replace_connectives
from sif.connectives.relations import CONNECTIVES, RELATIONS, get_relations, has_shared_relation
from sif.connectives.stages.relabeling import Relabeler
from sif.io.tables import Record
from sif.seeds import make_rng

AUDIT_COLUMNS = ("measure", "texts", "share")

AuditCase = tuple[Mapping[str, str], ConnectiveSpan]
"""A row with `text` and `prompt`, and the connective to swap."""


def find_audit_cases(
    rows: Sequence[Mapping[str, str]], limit: int | None = None
) -> list[AuditCase]:
    """Return each row with its first clause connective among the paper's 11, if it has one."""
    cases = []
    for row in rows:
        spans = (
            span for span in find_clause_connectives(row["text"]) if span.connective in CONNECTIVES
        )
        cases += [(row, span) for span in islice(spans, 1)]
    return make_rng("audit").sample(cases, limit) if limit and limit < len(cases) else cases


def audit_relabeler(
    cases: Sequence[AuditCase], relabeler: Relabeler, seed: int, whole_lexicon: bool = False
) -> Iterator[Record]:
    """A swapped word that the extractor no longer finds counts as not restored."""
    if not cases:
        return
    swaps = [_swap_connective(row, span, seed, whole_lexicon) for row, span in cases]
    # A single call, because a text and its swapped version have the same model input.
    all_results = relabeler([row for row, _ in (*cases, *swaps)])
    original_results, swapped_results = all_results[: len(cases)], all_results[len(cases) :]
    text_keys = [(row.get("prompt"), row["text"]) for row, _ in cases]  # for deduplication
    is_changed_by_text = {
        text_key: bool(result.replacements)
        for text_key, result in zip(text_keys, original_results, strict=True)
    }
    yield _build_rate_row("changed", list(is_changed_by_text.values()))

    restoration_outcomes = [
        (
            span.connective,
            has_shared_relation(span.connective, result.get_final_connective(swapped_span)),
        )
        for (_, span), (_, swapped_span), result in zip(cases, swaps, swapped_results, strict=True)
    ]
    yield _build_rate_row("restored", [success for _, success in restoration_outcomes])
    relation_means = []
    for relation in RELATIONS:
        if successes := [
            success
            for connective, success in restoration_outcomes
            if relation in get_relations(connective)
        ]:
            relation_means.append(fmean(successes))
            yield _build_rate_row(f"restored: {relation}", successes)
    yield {
        "measure": "restored: mean of relations",
        "texts": len(cases),
        "share": fmean(relation_means),
    }


def _swap_connective(
    row: Mapping[str, str], span: ConnectiveSpan, seed: int, whole_lexicon: bool
) -> AuditCase:
    """Substitute a connective sampled uniformly from those of the other relations.

    The candidates are the paper's 11, or with `whole_lexicon` all grammatical alternatives.
    """
    connectives = list_alternatives(row["text"], span) if whole_lexicon else CONNECTIVES
    candidates = [
        connective
        for connective in connectives
        if not has_shared_relation(connective, span.connective)
    ]
    connective = make_rng(seed, "swap", row["text"]).choice(candidates)
    swapped_row = {**row, "text": replace_connectives(row["text"], {span: connective})}
    return swapped_row, ConnectiveSpan(span.start, span.start + len(connective), connective)


def _build_rate_row(measure: str, outcomes: Sequence[bool]) -> Record:
    return {"measure": measure, "texts": len(outcomes), "share": fmean(outcomes)}
