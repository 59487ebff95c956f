"""The word diffs of the sentence browser, and the confusion matrix."""

from hypothesis import given
from hypothesis import strategies as st

from sif.connectives.report.browser import diff_words
from sif.connectives.report.plots import MAX_LABELS, plot_confusion
from sif.report.sections import Plot

sentences = st.lists(st.sampled_from(["as", "so", "soon", "I", " ", " ", ","])).map("".join)


@given(sentences, sentences)
def test_word_diff_reconstructs_both_texts(text, relabeled):
    segments = diff_words(text, relabeled)
    assert ["".join(segment[index] for segment in segments) for index in (0, 1)] == [
        text,
        relabeled,
    ]


def test_multiword_connective_is_one_segment():
    segments = diff_words(
        "So that I rest, I sit and I read.", "Even though I rest, I sit but I read."
    )
    assert [
        (original, replacement) for original, replacement in segments if original != replacement
    ] == [
        ("So that", "Even though"),
        ("and", "but"),
    ]


def test_confusion_matrix_keeps_frequent_label_without_errors():
    entries = [("and", "and", 500), *((f"rare {index}", "none", 1) for index in range(MAX_LABELS))]
    shared_fields = {"predictor": "refined", "level": "connective", "none": "with"}
    rows = [
        {**shared_fields, "actual": actual, "predicted": predicted, "examples": str(count)}
        for actual, predicted, count in entries
    ]
    (axes,) = plot_confusion({"confusion": rows}, Plot("confusion", "refined")).axes
    assert "and" in [label.get_text() for label in axes.get_yticklabels()]
