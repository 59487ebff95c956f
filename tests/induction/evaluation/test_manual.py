"""The annotation sheets of script induction and their scores. All labels here are synthetic."""

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from nltk.metrics.agreement import AnnotationTask

from sif.bundle import RESOURCES
from sif.errors import SifError
from sif.induction.evaluation.manual_scores import (
    COLUMNS_BY_TABLE,
    Annotations,
    write_manual_tables,
)
from sif.induction.evaluation.manual_sheets import SHEETS, build_items, sample_strata, write_sheets
from sif.induction.script import GROUP_KEYS, Script, read_scripts
from sif.io.sheets import write_sheet
from sif.io.tables import read_table, write_table
from sif.stats import compute_cohen_kappa


def make_script(events, method="paper", stage="reordered", fold="1", scenario="tea", sample="1"):
    group = zip(GROUP_KEYS, ("lm", "direct", method, stage, fold, "1"), strict=True)
    return Script(scenario, sample, tuple(events), tuple(group))


def write_annotations(directory, scripts, **annotators):
    """`annotators` maps each name to that annotator's answers, keyed by item text."""
    for name, answers in annotators.items():
        for sheet, (text_columns, column) in SHEETS.items():
            items = {
                item["item"]: item for script in scripts for item in build_items(script)[sheet]
            }
            rows = (
                {**item, column: answers.get("".join(item[key] for key in text_columns))}
                for item in items.values()
            )
            write_table(directory / f"{name}_{sheet}.tsv", ("item", column), rows)
    return Annotations(scripts, sorted(directory.iterdir()))


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abc")), min_size=1))
def test_kappa_matches_nltk(pairs):
    assume(len({label for pair in pairs for label in pair}) > 1)
    triples = [
        (annotator, index, pair[annotator])
        for index, pair in enumerate(pairs)
        for annotator in (0, 1)
    ]
    assert compute_cohen_kappa(pairs) == pytest.approx(AnnotationTask(triples).kappa())


def test_strata_cover_all_scenarios_and_pair_paper_samples():
    stages_by_method = {
        "paper": ("generated", "relevant", "reordered"),
        "refined": ("generated", "selected"),
    }
    scripts = [
        make_script("ab", method, stage, fold, scenario, str(sample))
        for method, stages in stages_by_method.items()
        for stage in stages
        for fold, scenario in (*(("1", f"s{index}") for index in range(6)), ("all", "novel"))
        for sample in range(1, 6)
    ]
    samples_by_stratum = {}
    for script in sample_strata(
        scripts, 1, {method: stages[-1] for method, stages in stages_by_method.items()}
    ):
        samples_by_stratum.setdefault(script.get_values(("fold", "stage")), []).append(
            (script.scenario, script.sample)
        )
    assert {key: len(samples) for key, samples in samples_by_stratum.items()} == {
        **{("1", stage): 6 for stage in ("generated", "reordered", "selected")},
        **{("all", stage): 5 for stage in ("reordered", "selected")},
    }
    assert samples_by_stratum["1", "generated"] == samples_by_stratum["1", "reordered"]
    assert len({sample for _, sample in samples_by_stratum["1", "selected"]}) > 1


def test_sheets_are_blind_and_escaped_and_key_round_trips(tmp_path):
    scripts = [
        make_script(["=1+1", "b", "c"]),
        make_script(["b", "c"], stage="generated"),
        make_script([], sample="2"),
    ]
    paths = {name: tmp_path / f"{name}.tsv" for name in (*SHEETS, "key")}
    write_sheets(scripts, paths)
    sheets = {name: list(read_table(paths[name], ())) for name in SHEETS}
    assert [len(rows) for rows in sheets.values()] == [3, 2, 3, 3]
    assert list(sheets["order"][0]) == ["item", "scenario", "first", "second", "in_order"]
    assert {row["event"] for row in sheets["relevance"]} == {"'=1+1", "b", "c"}
    assert read_scripts(paths["key"]) == scripts
    for name, rows in sheets.items():
        item_ids = {row[f"{name}_item"] for row in read_table(paths["key"], ())} - {""}
        assert item_ids == {row["item"] for row in rows}


@pytest.mark.parametrize(
    "content",
    [
        b"item\tevent\trelevant\ni1\ta\tyes\n",
        b"My sheet\r\nItem;Event;Relevant;Note\r\ni1;a;;odd\r\n",
        "item\tevent\trelevant\ni1\ta\tno\n".encode("utf-16"),
    ],
)
def test_edited_sheet_is_never_overwritten(tmp_path, content):
    for name in ("sheet.tsv", "sheet.new.tsv"):
        (tmp_path / name).write_bytes(content)
    for item in ("i2", "i3"):
        write_sheet(tmp_path / "sheet.tsv", [{"item": item, "event": "b"}], ["event"], "relevant")
    blank_sheet = b"item\tevent\trelevant\ni3\tb\t\n"
    assert sorted(file.read_bytes() for file in tmp_path.iterdir()) == sorted(
        [content, content, blank_sheet]
    )


def test_scores_and_agreement_match_worked_example(tmp_path):
    scripts = [make_script("abcd"), make_script("a", sample="2"), make_script("b", sample="3")]
    common_answers = {
        "a": "yes",
        "b": "Y",
        "c": "1",
        "ab": "yes",
        "cd": "no",
        "1. a": "3",
        "1. b": "4",
    }
    full_text = "1. a 2. b 3. c 4. d"
    annotations = write_annotations(
        tmp_path,
        scripts,
        ann={**common_answers, "d": "no", "bc": "no", full_text: "1"},
        bob={**common_answers, "d": "yes", "bc": "yes", full_text: "2"},
    )
    assert annotations.compute_scores(scripts[:1]) == {
        **{
            "relevance": 87.5,
            "order": 75,
            "missing": 1.5,
        },  # "cd" is excluded, because ann rejects "d"
        **{"relevance_items": 4, "order_items": 2, "missing_items": 1},
        **{"usability": 1.5, "usability_items": 1},
    }
    values = [(row["items"], row["value"]) for row in annotations.compute_agreement()]
    assert values == [(4, 0), (3, pytest.approx(0.4)), (3, 1), (3, 1)]


def test_tables_join_annotations_metrics_and_published_scores(tmp_path):
    scripts = [make_script("abcd"[:length], sample=str(length)) for length in (1, 2, 3, 4)]
    scripts.append(make_script("a", fold="all", scenario="washing a car"))
    texts = ["1. a", "1. a 2. b", "1. a 2. b 3. c", "1. a 2. b 3. c 4. d"]
    annotations = write_annotations(tmp_path, scripts, ann=dict(zip(texts, "4321", strict=True)))
    paths = {name: tmp_path / name for name in COLUMNS_BY_TABLE}
    published_paths = {name: RESOURCES / f"published_{name}.tsv" for name in ("table5", "table6")}
    write_manual_tables(
        scripts, annotations, [make_script("abcd")], None, published_paths, paths, {}
    )
    (system,), novel, agreement, correlations = (
        list(read_table(path, ())) for path in paths.values()
    )
    assert (system["missing"], system["published_missing"], system["events"]) == (
        "2.5",
        "2.6",
        "2.5",
    )
    assert [(row["scenario"], row["missing"], row["published_missing"]) for row in novel] == [
        ("washing a car", "4", "3.0"),
        ("mean", "4", "2.6"),
    ]
    assert {row["value"] for row in agreement} == {""}
    assert {row["metric"]: row["rho"] for row in correlations}["rouge_l"] == "-1"


@pytest.mark.parametrize(
    ("column", "answer", "message"),
    [("relevant", "maybe", "`relevant` is 'maybe'"), ("missing", "3", "another kind of sheet")],
)
def test_invalid_answer_error_names_cause(tmp_path, column, answer, message):
    item = build_items(make_script("a"))["relevance"][0]["item"]
    (tmp_path / "ann.csv").write_text(f"item,{column}\n{item},{answer}\n")
    with pytest.raises(SifError, match=message):
        Annotations([make_script("a")], [tmp_path / "ann.csv"])
