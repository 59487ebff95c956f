"""Script tables, XML corpora and folds."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sif.bundle import RESOURCES
from sif.errors import SifError
from sif.induction.config import PromptConfig
from sif.induction.corpus.folds import FOLD_COLUMNS, PAPER_FOLDS, read_fold, split_scenarios
from sif.induction.corpus.reading import read_corpus
from sif.induction.generation.prompts import write_lm_texts
from sif.induction.script import MAX_EVENTS, Script, read_scripts, write_scripts
from sif.induction.stages.joint.examples import write_joint_examples
from sif.induction.stages.paper import examples
from sif.io.tables import read_table, write_table

HEADER = "scenario\tsample\tstep\tevent\n"


def write_file(path, text):
    path.write_text(text)
    return path


def test_events_are_sorted_numerically_and_scenarios_are_normalized(tmp_path):
    table = write_file(
        tmp_path / "t.tsv", f"{HEADER}A b\t1\t10\tlast\na  B \t1\t2\tfirst\na b\t1\t2.5\t007\n"
    )
    assert read_scripts(table) == [Script("a b", "1", ("first", "007", "last"))]


def test_case_and_unicode_variants_are_one_script(tmp_path):
    rows = "Zoé\tcafé\t1\t1\ta\nZOE\u0301\tcafe\u0301\t1\t2\tb\n"
    table = write_file(tmp_path / "t.tsv", f"lm\t{HEADER}{rows}")
    assert read_scripts(table) == [Script("café", "1", ("a", "b"), (("lm", "Zoé"),))]


def test_text_column_is_parsed_into_events(tmp_path):
    table = write_file(
        tmp_path / "t.csv", "scenario,text\na,1. x 2. y\na,\na,<BEVENT> 1. z <EEVENT>"
    )
    assert [script.events for script in read_scripts(table)] == [("x", "y"), (), ("1. z",)]


@pytest.mark.parametrize("key", ["fold", "seed"])
def test_integer_spellings_of_fold_and_seed_are_one_group(tmp_path, key):
    rows = "1\ta\t1\t1\tx\n1.0\ta\t1\t2\ty\n01\tb\t1\t1\tz\n10\ta\t1\t1\tw\n"
    assert read_scripts(write_file(tmp_path / "t.tsv", f"{key}\t{HEADER}{rows}")) == [
        Script("a", "1", ("x", "y"), ((key, "1"),)),
        Script("b", "1", ("z",), ((key, "1"),)),
        Script("a", "1", ("w",), ((key, "10"),)),
    ]


def test_empty_script_round_trips(tmp_path):
    write_scripts(tmp_path / "t.tsv", [Script("a", "1", ())])
    assert read_scripts(tmp_path / "t.tsv") == [Script("a", "1", ())]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a\t1\t1\tx\na\t1\t1\ty\n", "line 3: sample 1 of 'a' already has this step"),
        ("a\t1\tfirst\tx\n", "line 2: `step` is 'first'"),
        ("\t1\t1\tx\n", "line 2: `scenario` is empty"),
        (f"a\t1\t1\t{'x' * 5001}\n", "line 2: an event has 5001 characters"),
        (
            "".join(f"a\t1\t{index}\tx\n" for index in range(MAX_EVENTS + 9)),
            "line 502: a script has over 500",
        ),
    ],
    ids=["repeated step", "no number", "no scenario", "long event", "long script"],
)
def test_invalid_script_table_is_rejected(tmp_path, rows, message):
    with pytest.raises(SifError, match=message):
        read_scripts(write_file(tmp_path / "t.tsv", HEADER + rows))


def test_xml_events_are_read_in_document_order(tmp_path):
    items = '<item slot="9" text="b &amp; c ."/>\r\n<!-- note --><item slot="1" original=" A "/>'
    for name in ("Make_tea.xml", "make tea.new.XML", "make tea.xml~"):
        write_file(tmp_path / name, f'<scripts><script id="7">{items}</script><script/></scripts>')
    assert read_corpus(tmp_path) == [
        Script("make tea", sample, ("b & c .", "A")) for sample in "12"
    ]


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        ('<scripts>\n<script>\n<item text="a & b"/>', r"tea\.xml, line 3: broken XML"),
        ("<scripts><script>\n<item slot='1'/></script></scripts>", "line 2: write an event as"),
        ("<html/>", "no <script> element"),
    ],
)
def test_invalid_xml_is_rejected(tmp_path, xml, message):
    with pytest.raises(SifError, match=message):
        read_corpus(write_file(tmp_path / "tea.xml", xml))


def test_descript_uses_paper_folds(real_data):
    scenarios = {script.scenario for script in read_corpus(real_data / "descript")}
    roles = {
        row["scenario"]: row["role"]
        for row in split_scenarios(scenarios, 8, seed=5)
        if row["fold"] == 1
    }
    assert (roles["baking a cake"], roles["cooking pasta"]) == ("test", "validation")
    assert list(roles.values()).count("train") == 34


def test_omics_is_read(real_data):
    corpus = read_corpus(real_data / "omics")
    assert len({script.scenario for script in corpus}) == 4
    assert corpus[0].scenario == "answer the phone"
    assert corpus[0].events[0] == "find the phone ."


def test_starter_corpus_is_disjoint_from_descript():
    starter_scenarios = {
        script.scenario for script in read_corpus(RESOURCES / "starter/scripts.tsv")
    }
    assert len(starter_scenarios) == 20
    assert starter_scenarios.isdisjoint(row["scenario"] for row in read_table(PAPER_FOLDS, ()))


@given(st.integers(8, 30), st.integers(2, 8), st.integers(0, 99))
def test_each_scenario_is_tested_once(scenario_count, fold_count, seed):
    scenarios = [f"s{index}" for index in range(scenario_count)]
    rows = list(split_scenarios(scenarios, fold_count, seed))
    assert sorted(row["scenario"] for row in rows if row["role"] == "test") == sorted(scenarios)
    assert [row["fold"] for row in rows if row["role"] == "validation"] == list(
        range(1, fold_count + 1)
    )
    assert rows == list(split_scenarios(scenarios[::-1], fold_count, seed))


def test_too_few_scenarios_are_rejected():
    with pytest.raises(SifError, match="4 scenarios, which cannot make 8 folds"):
        list(split_scenarios(list("abcd"), 8, 1))


@pytest.mark.parametrize("fold_number", range(1, 9))
def test_held_out_scenarios_do_not_leak_into_training_files(tmp_path, fold_number):
    """Each event contains its scenario's name, so that a leak through a negative is detected."""
    paper_rows = list(read_table(PAPER_FOLDS, ()))
    scenarios = sorted({row["scenario"] for row in paper_rows})
    corpus = [
        Script(name, index, (f"[{name}] a", f"[{name}] b")) for name in scenarios for index in "123"
    ]
    write_scripts(tmp_path / "corpus.tsv", corpus)
    write_table(tmp_path / "folds.tsv", FOLD_COLUMNS, split_scenarios(scenarios, 8, 1))
    fold = read_fold(tmp_path / "corpus.tsv", tmp_path / "folds.tsv", fold_number)

    training_directory = tmp_path / "training"
    write_lm_texts(
        fold,
        PromptConfig(opening="{scenario}:"),
        {},
        training_directory / "lm.tsv",
        tmp_path / "test.tsv",
    )
    for task in examples.EXAMPLE_COLUMNS:
        examples.write_examples(task, fold, "train", 1, training_directory / f"{task}.tsv")
        examples.write_examples(
            task, fold, "valid", 1, training_directory / f"{task}_validation.tsv"
        )
    write_joint_examples(fold, 1, training_directory / "joint.tsv")

    roles = {row["scenario"]: row["role"] for row in paper_rows if row["fold"] == str(fold_number)}
    assert len(list(training_directory.iterdir())) == 6
    for file in training_directory.iterdir():
        actual_roles = {roles.get(name, "train") for name in scenarios if name in file.read_text()}
        assert actual_roles
        assert "test" not in actual_roles
        assert ("validation" in actual_roles) == (
            file.stem not in (*examples.EXAMPLE_COLUMNS, "joint")
        )
    for row in read_table(training_directory / "relevance.tsv", ()):
        assert (f"[{row['scenario']}]" in row["event"]) == (row["relevant"] == "1")
