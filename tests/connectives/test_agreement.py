"""Annotation sheets and the statistics computed from them. All labels are synthetic."""

import krippendorff
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from sif.connectives.evaluation import agreement
from sif.connectives.evaluation.gains import compute_gains
from sif.errors import SifError
from sif.io.sheets import read_answers, write_sheet
from sif.io.tables import read_table
from sif.stats import compute_krippendorff_alpha, compute_macro_f1


@given(st.lists(st.lists(st.sampled_from("abcd"), min_size=1, max_size=5), min_size=1, max_size=20))
def test_alpha_matches_reference_implementation(items):
    assume(len({label for labels in items if len(labels) > 1 for label in labels}) > 1)
    counts = np.array([[labels.count(value) for value in "abcd"] for labels in items])
    expected = krippendorff.alpha(value_counts=counts, level_of_measurement="nominal")
    assert compute_krippendorff_alpha(items) == pytest.approx(expected)


def test_alpha_is_undefined_without_two_annotators_or_two_labels():
    assert compute_krippendorff_alpha([["a"], ["b"]]) is None
    assert compute_krippendorff_alpha([["a", "a"]]) is None


def test_macro_f1_matches_known_value():
    assert compute_macro_f1([("a", "a"), ("a", "b"), ("b", "b"), ("c", "b")]) == pytest.approx(
        (2 / 3 + 1 / 2 + 0) / 3
    )


def test_agreement_and_consistency_match_known_values():
    cases = [
        ("since", "and", ["temporal"] * 5),
        ("and", "but", ["contrast"] * 3 + ["expansion"] * 2),
        ("so", "but", ["contrast"] * 3 + ["none", "temporal"]),
        ("when", "when", ["temporal", "temporal", "contrast", "contrast", "none"]),
        ("if", "none", ["none"] * 5),
    ]
    rows = [
        {
            "prompt": "",
            "text": original_connective,
            "connective": original_connective,
            "after": new_connective,
        }
        for original_connective, new_connective, _ in cases
    ]
    answers = {agreement.get_item_id(row): case[2] for row, case in zip(rows, cases, strict=True)}

    fractions = {
        row["measure"]: row["value"] for row in agreement.compute_annotator_agreement(rows, answers)
    }
    assert (fractions["5 agree"], fractions["3 agree"], fractions["no majority"]) == (0.4, 0.4, 0.2)
    assert fractions["majority: contrast"] == 0.5
    assert {
        row["agreement"]: (row["items"], row["accuracy_before"], row["accuracy_after"])
        for row in agreement.compute_consistency(rows, answers)
    } == {
        "5 agree": (1, 1, 0),
        "3 agree": (2, 0, 1),
        "majority": (3, 1 / 3, 2 / 3),
        "at least 2": (4, 3 / 4, 3 / 4),
    }


def test_gains_count_original_and_final_responses():
    def make_row(text, original_connective, new_connective, resampled_text=""):
        fields = {
            "outcome": "resampled" if resampled_text else "kept",
            "redrawn_after": resampled_text and "so",
        }
        return {
            "prompt": "",
            "text": text,
            "connective": original_connective,
            "after": new_connective,
            "redrawn": resampled_text,
        } | fields

    rows = [
        make_row("a", "and", "but"),
        make_row("b", "and", "and"),
        make_row("c", "if", "none", "i ran so i fell"),
        make_row("d", "and", "so", "unlabeled"),
        make_row("unlabeled", "and", "so") | {"prompt": "other"},
    ]
    labels = {"a": "contrast", "b": "expansion", "c": "none", "d": "expansion"}
    labels["i ran so i fell"] = "contingency"
    answers = {
        agreement.get_item_id({"prompt": "", "text": text}): [label] * 3
        for text, label in labels.items()
    }
    replacement, resampling = compute_gains(rows, answers)
    assert [replacement[key] for key in ("items", "before", "after")] == [4, 0.5, 0.5]
    assert replacement["low"] < replacement["gain"] == 0 < replacement["high"]
    assert [resampling[key] for key in ("items", "before", "after")] == [3, 1 / 3, 1]


def test_sheet_includes_resampled_responses_of_selected_items():
    rows = [
        {"prompt": "", "text": f"i ran {index} and i fell", "redrawn": f"i sat {index} so i rose"}
        for index in range(9)
    ]
    words = sorted(
        item["sentence"].split()[1:3] for item in agreement.select_sheet_items(rows, limit=2)
    )
    assert [verb for verb, _ in words] == ["ran", "ran", "sat", "sat"]
    assert [index for _, index in words[:2]] == [index for _, index in words[2:]]


def test_sheet_is_masked_shuffled_and_formula_escaped(tmp_path):
    responses = [
        {"prompt": "@you", "text": f"=1 i ran {index} miles but i fell"} for index in range(9)
    ]
    items = agreement.select_sheet_items(responses * 2, limit=99)
    write_sheet(tmp_path / "sheet.tsv", items, ("prompt", "sentence"), "relation")
    rows = list(read_table(tmp_path / "sheet.tsv", ()))
    expected = [f"'=1 i ran {index} miles _____ i fell" for index in range(9)]
    assert [row["sentence"] for row in rows] != sorted(row["sentence"] for row in rows) == expected
    assert {(row["prompt"], row["relation"], len(row)) for row in rows} == {("'@you", "", 4)}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("i1,maybe\n", "line 2: `relation` is 'maybe'"),
        ("i9,none\n", "line 2: this run has no item i9"),
        ("i1,none\ni1,none\n", "line 3: a second answer"),
        ("i1,\n", "No annotation sheet has anything"),
    ],
)
def test_invalid_sheet_raises_error(tmp_path, rows, message):
    (tmp_path / "ann.csv").write_text(f"item,relation\n{rows}")
    with pytest.raises(SifError, match=message):
        read_answers(
            [tmp_path / "ann.csv"], {"relation": agreement.VALID_ANSWERS}, {"i1": "relation"}
        )
