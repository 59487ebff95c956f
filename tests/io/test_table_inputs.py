"""Column mappings, nested files, and tables that must not be misread silently."""

import io
import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sif.connectives.data.texts import read_texts
from sif.errors import SifError
from sif.induction.script import read_scripts
from sif.io.columns import ColumnMapping
from sif.io.tables import TableText, parse_table, print_table

PROSCRIPT_ROW = {
    "scenario": "row",
    "events": {"0": "pull", "1": "sit", "2": "NONE", "3": "row"},
    "gold_edges_for_prediction": ["2->1", "1->0", "0->3"],
}
NESTED_ROW = {
    "Doc": {"taskName": "row", "parts": [{"label": "sit"}, {"label": "pull"}]},
    "choices": [{"text": "1. sit 2. pull"}],
}


def read_events(source, columns=None):
    if isinstance(source, dict):
        source = json.dumps([source])
    table = TableText("t", source) if isinstance(source, str) else source
    scripts = read_scripts(table, column_mapping=ColumnMapping.from_string(columns, "--columns"))
    return [script.events for script in scripts]


@pytest.mark.parametrize(
    ("row", "columns", "expected"),
    [
        (PROSCRIPT_ROW | {"output": "1. swim 2. dry"}, "text=output", ("swim", "dry")),
        (PROSCRIPT_ROW | {"text": "1. swim 2. dry"}, None, ("swim", "dry")),
        (PROSCRIPT_ROW | {"text": "1. swim 2. dry"}, "text=events", ("sit", "pull")),
        (
            {"scenario": "row", "step": 1, "event": "sit", "custom": "swim"},
            "text=custom",
            ("swim",),
        ),
    ],
)
def test_explicit_column_takes_precedence(row, columns, expected):
    assert read_events(row, columns) == [expected]


def test_mapped_event_column_requires_step():
    with pytest.raises(SifError, match="no column `step`"):
        read_events({"scenario": "row", "text": "1. sit", "custom": "swim"}, "event=custom")


def test_flattened_graph_has_no_start_or_goal():
    text = "step0: decided to row; step1: sit; step2: row; step0 -> step1; step1 -> step2"
    assert read_events({"scenario": "row", "text": text}) == [("sit",)]


def test_warnings_count_dropped_lines_and_name_restarts(caplog):
    text = "Method 1:\n1. sit\n2. pull\nMethod 2:\n1. stand\n2. push"
    assert read_events({"scenario": "row", "text": text}) == [("sit", "pull")]
    assert "item 1: 1 lines in 1 of 1 scripts are dropped" in caplog.text
    assert "the numbering restarts" in caplog.text


@pytest.mark.parametrize("column", ["sample", "id"])
@pytest.mark.parametrize(
    "spellings", [("2", "2.0", "002", "\N{FULLWIDTH DIGIT TWO}"), ("a", "A", " a")]
)
def test_sample_spellings_are_one_script(column, spellings):
    rows = [f"row,{sample},{step},e{step}" for step, sample in enumerate(spellings)]
    text = "\n".join([f"scenario,{column},step,event", *rows, "row,2.5,1,other"])
    assert read_events(text) == [tuple(f"e{n}" for n in range(len(rows))), ("other",)]


@pytest.mark.parametrize("sample", ["NaN", "#N/A", "#REF!"])
def test_missing_sample_is_an_error(sample):
    with pytest.raises(SifError, match=r"line 3: `sample` is .*, a missing value"):
        read_events(f"scenario,sample,step,event\nrow,1,1,sit\nrow,{sample},2,pull\n")


@pytest.mark.parametrize("separator", "\t,;")
def test_stray_quotes_are_an_error(separator):
    text = 'scenario|step|event\nsaw|1|mark\nsaw|2|"measure\nsaw|3|cut 4"\n'
    with pytest.raises(SifError, match="line 3: a quotation mark joins lines 3 to 4"):
        read_events(text.replace("|", separator))


@pytest.mark.parametrize(
    "text", ['scenario,text\nrow,"1. sit\n2. pull, rest"\n', 'scenario\ttext\nrow\t"1. a\n\t- b"\n']
)
def test_multiline_field_may_contain_the_separator(text):
    assert len(read_events(text)) == 1


@given(st.lists(st.text("a\t\n", max_size=4), min_size=1, max_size=3))
def test_written_rows_never_look_merged(fields):
    row = {"id": "x", "text": "a\nb\tc"} | {f"c{i}": field for i, field in enumerate(fields[1:])}
    file = io.StringIO(newline="")
    print_table(file, list(row), [row])
    file.seek(0)
    assert list(parse_table(file, "memory", ("id",))) == [row]


@pytest.mark.parametrize(
    "lines",
    [
        ["We ran so we won.", "key\ttext", "7\tWe sat."],
        ["Please,text,back", "We ran so we won."],
        ["Call,text", "Well, we ran.", "Yes, we won."],
    ],
)
def test_every_line_of_plain_text_is_read(tmp_path, lines):
    (path := tmp_path / "t.txt").write_text("\n".join(lines))
    assert read_texts(path) == (["text"], [{"text": line} for line in lines])


@pytest.mark.parametrize("separator", "\t,;")
def test_table_without_suffix_is_read(tmp_path, separator):
    (path := tmp_path / "t").write_text(f'\nid{separator}Text\n7{separator}"Well, we ran."\n')
    assert read_texts(path)[1] == [{"id": "7", "text": "Well, we ran."}]


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
@pytest.mark.parametrize("path", ["choices[0].text", "choices.0.text", "doc.parts[].label"])
def test_nested_path_selects_a_value(tmp_path, suffix, path):
    frame = pd.DataFrame([NESTED_ROW])
    frame.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    frame.to_parquet(tmp_path / "t.parquet")
    columns = f"scenario=Doc.taskName,text={path}"
    assert read_events(tmp_path / f"t.{suffix}", columns) == [("sit", "pull")]


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("choices.text", "matches no value"),
        ("doc.parts[].lable", "matches no value"),
        ("choices[0", "not valid JMESPath"),
        ("other.text", "no column `other.text`"),
        ("note.text", "needs JSON"),
    ],
)
def test_invalid_path_is_an_error(path, message):
    with pytest.raises(SifError, match=f"item 1: .*{message}"):
        read_events(NESTED_ROW | {"note": "plain"}, f"scenario=doc.taskName,text={path}")


def test_column_name_may_contain_a_dot():
    assert read_events("scenario,out,out.1\nrow,1. a,1. b\n", "text=out.1") == [("b",)]


@pytest.mark.parametrize("indent", [None, 2])
def test_keys_of_a_json_object_are_ids(tmp_path, indent):
    rows = {"k1": {"text": "We ran."}, "k2": {"text": "We sat."}}
    (path := tmp_path / "t.json").write_text(json.dumps(rows, indent=indent))
    assert read_texts(path)[1] == [{"id": key, **row} for key, row in rows.items()]


def test_corrupt_parquet_file_is_an_error(tmp_path):
    (path := tmp_path / "t.parquet").write_text("scenario,text")
    with pytest.raises(SifError, match="not a valid Parquet file"):
        read_events(path)
