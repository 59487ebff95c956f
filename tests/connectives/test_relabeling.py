"""Both relabeling methods, with stub predictors that return fixed probabilities."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sif.connectives.data.examples import ConnectiveExample
from sif.connectives.evaluation.audit import audit_relabeler, find_audit_cases
from sif.connectives.extraction.clauses import find_clause_connectives
from sif.connectives.generation.responses import generate_required_responses
from sif.connectives.relations import CONNECTIVES, LABELS, LEXICON
from sif.connectives.stages.calibration import Calibration, fit_calibration
from sif.connectives.stages.correction import (
    correct_responses,
    relabel_by_argmax,
    relabel_by_threshold,
)
from sif.connectives.stages.decisions import compute_plausibility
from sif.connectives.stages.prediction import build_ensemble, build_prose_input
from sif.connectives.stages.relabeling import Relabeler
from sif.connectives.trained_run import create_relabeler
from sif.models.interfaces import Completion

IDENTITY_CALIBRATION = Calibration(1.0, dict.fromkeys(LABELS, 0.0), threshold=0.1)


def make_predictor(labels=LABELS, **probabilities_by_last_word):
    """Each keyword gives the probabilities for a second argument that ends in that word."""

    def predict_probabilities(inputs):
        distributions = [probabilities_by_last_word[right.split()[-1]] for _, right in inputs]
        rows = [
            [distribution.get(label, 0 if " " in label else 1e-6) for label in labels]
            for distribution in distributions
        ]
        return np.array(rows).reshape(-1, len(labels))

    return predict_probabilities


def relabel_text(text, probabilities, prompt=""):
    labels = list(LEXICON)
    relabeler = Relabeler(
        make_predictor(labels, **{text.split()[-1]: probabilities}), IDENTITY_CALIBRATION, labels
    )
    return relabeler([{"text": text, "prompt": prompt}])[0].to_fields()


@pytest.mark.parametrize(
    ("probabilities", "expected"),
    [
        ({"but": 0.8, "because": 0.2}, "Because"),
        ({"but": 0.4, "so": 0.6}, "Because"),  # "so" has the same relation as "because"
        ({"but": 0.8, "so": 0.2}, "But"),
        ({"but": 0.6, "and": 0.35, "because": 0.05}, "But"),
        ({"and": 0.4, "but": 0.35, "although": 0.25}, "But"),  # by the most probable relation
        ({"so": 0.98, "because": 0.02}, "So"),  # same relation, but "because" has only 0.02
        ({"since": 0.999}, "Because"),  # a synonym is never a replacement
    ],
)
def test_only_improbable_connective_is_replaced(probabilities, expected):
    fields = relabel_text("I ran.  Because I fell", probabilities)
    assert fields["relabeled"] == f"I ran.  {expected} I fell"


@pytest.mark.parametrize(
    ("text", "probabilities", "expected"),
    [
        ("Paint dries faster if it is warm", {"when": 0.97, "if": 0.03}, ""),
        ("Ring me when you need help", {"if": 0.97, "when": 0.03}, ""),
        ("She laughed when she saw it", {"because": 0.97, "when": 0.03}, ""),
        ("I was six if we moved", {"when": 0.9999, "if": 0.0001}, "when"),
        ("It snowed and we stayed in", {"so": 0.9999, "and": 0.0001}, ""),
        ("It snowed and we went out", {"but": 0.97, "and": 0.03}, "but"),
        ("It runs for as long as it has fuel", {"but": 1}, ""),
        ("We go even if it rains", {"because": 1}, ""),
    ],
)
def test_valid_reading_or_construction_is_kept(text, probabilities, expected):
    fields = relabel_text(text, probabilities)
    assert fields["new"] == expected
    assert not fields["evidence"].startswith("Found no connective")


def test_evidence_appears_in_columns_and_text():
    assert relabel_text("I ran because I fell", {"but": 0.95, "because": 0.05}) == {
        "relabeled": "I ran but I fell",
        "changes": 1,
        **{"old": "because", "new": "but", "old_probability": "0.050", "new_probability": "0.950"},
        "evidence": "Changed 'because' (5%; contingency 5%) to 'but' (95%; contrast 95%).",
    }
    assert relabel_text("cats and dogs", {})["evidence"] == "Found no connective to judge."


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It rained. Therefore, we went", "It rained. However, we went"),
        ("It rained; as a result, we went", "It rained; however, we went"),
        ("Unless it rained, we went", "Although it rained, we went"),
        ("It rained. So we went", "It rained. But we went"),
        ("It rained, so we went", "It rained, but we went"),
    ],
)
def test_replacement_keeps_syntactic_class(text, expected):
    assert (
        relabel_text(text, {"but": 0.5, "however": 0.3, "although": 0.2})["relabeled"] == expected
    )


def test_anaphoric_connective_requires_previous_sentence():
    without_prompt = relabel_text("Therefore, we went", {"however": 1})
    assert (without_prompt["changes"], without_prompt["evidence"][:26]) == (
        0,
        "Did not judge 'therefore':",
    )
    assert relabel_text("Therefore, we went", {"however": 1}, "It rained.")["new"] == "however"


def test_out_of_vocabulary_phrase_is_scored_by_relation():
    text = "It is old. For example, it creaks"
    assert relabel_text(text, {"however": 0.8, "also": 0.2})["changes"] == 0
    assert relabel_text(text, {"however": 0.99, "also": 0.01})["new"] == "however"


def test_relabeler_scores_every_connective_and_preserves_other_texts():
    texts = ["i ran if i fell while it hurt", "cats and dogs", "", "i ran unless it hurt"]
    results = Relabeler(make_predictor(hurt={"and": 1}), IDENTITY_CALIBRATION)(
        [{"text": text} for text in texts]
    )
    assert [result.to_fields()["relabeled"] for result in results] == [
        "i ran and i fell and it hurt",
        *texts[1:],
    ]
    assert results[0].to_fields()["old"] == "if; while"
    assert "does not know it" in results[3].to_fields()["evidence"]


@pytest.mark.slow
@settings(deadline=None, max_examples=25)
@given(
    st.lists(st.sampled_from([*LEXICON, *["I ran", ",", ".", "\n", "é" * 150] * 8]), max_size=30)
)
def test_masked_lm_changes_only_connectives(models, tokens):
    text = " ".join(tokens)
    (result,) = create_relabeler(models.encoder, IDENTITY_CALIBRATION)(
        [{"text": text, "prompt": "é" * 300}]
    )
    assert [decision.span for decision in result.decisions] == find_clause_connectives(text)
    changes = [decision for decision in result.decisions if decision.replacement]
    assert all(decision.probabilities[decision.replacement] > 0 for decision in changes)
    assert result.to_fields()["relabeled"].count("I ran") == text.count("I ran")


def test_prose_input_normalizes_chat_text():
    segments = build_prose_input("hi . how are you ?", "fine , i'm ok", "i work . and you ?")
    assert segments == ("Hi. How are you? Fine, I'm ok", "I work. And you?")


def test_argmax_relabeling_resamples_none_up_to_max_resamples():
    texts = [
        "i ran and i fell",
        "i ran and i hurt",
        "i ran and i flew",
        "i ran and it flew",
        "hello",
    ]
    predictor = make_predictor(fell={"so": 0.6, "and": 0.4}, hurt={"and": 1}, flew={"none": 1})

    def resample_responses(responses, attempt):
        coherent_response = {"id": "2", "text": "we ran and we fell"}
        return [coherent_response if (row["id"], attempt) == ("2", 2) else row for row in responses]

    relabel = partial(relabel_by_argmax, predictor=predictor)
    rows = correct_responses(
        [{"id": str(index), "text": text} for index, text in enumerate(texts)],
        relabel,
        resample_responses,
        3,
    )
    assert [(row["outcome"], row["resamples"], row["relabeled"]) for row in rows] == [
        ("replaced", 0, "i ran so i fell"),
        ("kept", 0, "i ran and i hurt"),
        ("resampled", 2, "we ran so we fell"),
        ("incoherent", 3, "i ran and it flew"),
        ("no connective", 0, "hello"),
    ]
    assert (rows[2]["text"], rows[2]["after"]) == ("i ran and i flew", "none")


def test_threshold_relabeling_replaces_and_resamples():
    predictor = make_predictor(
        fell={"but": 0.75, "and": 0.25}, hurt={"and": 1}, flew={"none": 0.9, "so": 0.1}
    )
    thresholds = {"replace_below": 0.4, "resample_below": 0.7}
    relabel = partial(relabel_by_threshold, predictor=build_ensemble([predictor] * 2), **thresholds)

    def resample_responses(responses, attempt):
        return [{"text": "we ran and we fell"} if row["id"] == "2" else row for row in responses]

    texts = ["i ran and i fell", "i ran and i hurt", "i ran and i flew", "i ran and it flew"]
    rows = correct_responses(
        [{"id": str(index), "text": text} for index, text in enumerate(texts)],
        relabel,
        resample_responses,
        2,
    )
    assert [
        (row["outcome"], row["after"], row["relabeled"], row.get("redrawn_after")) for row in rows
    ] == [
        ("replaced", "but", "i ran but i fell", None),
        ("kept", "and", "i ran and i hurt", None),
        ("resampled", "so", "we ran but we fell", "but"),
        ("incoherent", "so", "i ran so it flew", None),
    ]


def test_resampled_continuation_without_clause_is_rejected():
    relabel = partial(relabel_by_argmax, predictor=make_predictor(flew={"none": 1}))
    response = {"opening": "i ran and", "text": "i ran and i flew"}
    (row,) = correct_responses(
        [response], relabel, lambda *_: [response | {"text": "i ran and the"}], 2
    )
    assert (row["outcome"], row["relabeled"]) == ("incoherent", response["text"])


def test_extra_responses_are_marked_and_preserve_initial_responses():
    def generate_completions(requests):
        return [
            Completion(f"i ran {request.seed} {'oh' if request.seed % 4 else 'but'} i fell", False)
            for request in requests
        ]

    rows = [{"id": str(index), "prompt": "hi", "opening": ""} for index in range(20)]
    initial_responses, extended_responses = (
        generate_required_responses(rows, 1, generate_completions, count) for count in (None, 15)
    )
    assert extended_responses[:20] == initial_responses
    assert sum("but" in row["text"] for row in extended_responses) == 15
    assert {(row["extra"], "but" in row["text"]) for row in extended_responses[20:]} == {
        ("1", True)
    }
    assert len({row["id"] for row in extended_responses}) == len(extended_responses)


def test_calibration_corrects_overconfidence_and_matches_change_rate(tmp_path):
    rng = np.random.default_rng(0)
    true_probabilities = rng.dirichlet(np.full(len(LABELS), 0.3), 3000)
    gold_indices = [rng.choice(len(LABELS), p=row) for row in true_probabilities]
    examples = [ConnectiveExample("", "", "", LABELS[label], "") for label in gold_indices]
    overconfident = true_probabilities**2 / (true_probabilities**2).sum(axis=1, keepdims=True)
    fit_calibration(examples, overconfident, change_rate=0.05).write_tsv(tmp_path / "c.tsv")
    calibration = Calibration.from_path(tmp_path / "c.tsv")
    assert calibration.scale == pytest.approx(0.5, abs=0.05)
    calibrated = calibration.calibrate_probabilities(overconfident)[:, :-1]
    is_changed = [
        compute_plausibility(
            dict(zip(CONNECTIVES, row / row.sum(), strict=True)), LABELS[gold_index]
        )
        < calibration.threshold
        for row, gold_index in zip(calibrated, gold_indices, strict=True)
        if gold_index < len(CONNECTIVES)
    ]
    assert np.mean(is_changed) == pytest.approx(0.05, abs=0.002)


def test_audit_counts_changes_and_restorations():
    cases = find_audit_cases(
        [{"text": "i ran but i fell"}, {"text": "i ran when i hurt"}, {"text": "no"}]
    )
    rows = audit_relabeler(
        cases,
        Relabeler(make_predictor(fell={"but": 1}, hurt={"and": 1}), IDENTITY_CALIBRATION),
        seed=1,
    )
    assert {row["measure"]: row["share"] for row in rows} == {
        "changed": 0.5,
        "restored": 0.5,
        "restored: contrast": 1,
        "restored: temporal": 0,
        "restored: mean of relations": 0.5,
    }
