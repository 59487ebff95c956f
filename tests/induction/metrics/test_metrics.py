"""BLEU, ROUGE-L and the score table."""

from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu.metrics import BLEU

from sif.induction.evaluation.score_table import build_score_table
from sif.induction.parsing import join_numbered_steps
from sif.induction.script import Script

EVENTS = st.lists(st.sampled_from(["go in", "pay", "sit down", "go out"]), max_size=6).map(tuple)


def build_score_rows(scripts, corpus, keys, **options):
    return build_score_table(scripts, corpus, keys, **options)[1]


@given(
    st.lists(EVENTS, min_size=1, max_size=4), st.lists(EVENTS.filter(bool), min_size=1, max_size=4)
)
def test_bleu_matches_sacrebleu_corpus_score(candidates, references):
    (row,) = build_score_rows(
        [Script("s", str(index), events) for index, events in enumerate(candidates)],
        [Script("s", "1", events) for events in references],
        keys=[],
    )
    streams = [[join_numbered_steps(events)] * len(candidates) for events in references]
    expected = BLEU(tokenize="none").corpus_score(
        list(map(join_numbered_steps, candidates)), streams
    )
    assert row["bleu"] == pytest.approx(expected.score)


@given(st.lists(EVENTS.filter(bool), min_size=2, max_size=5))
def test_human_baseline_is_leave_one_out(scripts):
    references = [Script("s", str(index), events) for index, events in enumerate(scripts)]
    _, human = build_score_rows(references, references, [], human=True)
    texts = list(map(join_numbered_steps, scripts))
    reference_streams = [texts[shift:] + texts[:shift] for shift in range(1, len(texts))]
    assert human["bleu"] == pytest.approx(
        BLEU(tokenize="none").corpus_score(texts, reference_streams).score
    )
    individual_scores = [
        build_score_rows([script], set(references) - {script}, [])[0]["rouge_l"]
        for script in references
    ]
    assert human["rouge_l"] == pytest.approx(fmean(individual_scores))


def test_rouge_l_matches_worked_example_with_empty_script():
    references = [Script("s", "1", ("Go in.", "pay")), Script("s", "2", ("pay",))]
    (row,) = build_score_rows(
        [Script("s", "1", ("go", "pay")), Script("s", "2", ())], references, []
    )
    assert row["rouge_l"] == pytest.approx(100 * (4 / 5 + 2 / 3) / 2 / 2)
    assert row["events"] == 1


def test_score_table_warns_about_missing_intervals(caplog):
    scripts = [Script(name, "1", ("pay",) * len(name)) for name in ("a", "bb", "ccc")]
    (row,) = build_score_rows(scripts, scripts, [], intervals=True)
    assert row["events"] == 2 and np.isnan(row["events_low"])
    assert "fewer than 5 scenarios" in caplog.text
