"""Input files on the command line: formats, column mappings and languages."""

import csv
import gzip
import json
import os
import re
import zipfile
from concurrent.futures import ThreadPoolExecutor

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sif import frames
from sif.cli import main
from sif.config.files import check_config_file
from sif.connectives.data.texts import read_texts
from sif.errors import SifError
from sif.induction.corpus.reading import read_corpus
from sif.induction.partial_order.data import read_proscript
from sif.induction.script import Script, read_scripts
from sif.io import files
from sif.io.sheets import list_sheet_files, read_answers
from sif.io.tables import TableText, read_table

ROWS = [
    {"model": "A", "id": "007", "scenario": "Making Tea", "text": "1. boil 2. pour", "n": 1},
    {"model": "B", "id": "NA", "scenario": "making tea", "text": "- café\n- drink", "n": 2.5},
]
FILE_NAMES = ["t.csv", "t.tsv", "t.json", "t.jsonl", "t.xlsx", "t.tsv.gz", "T.JSON.GZ", "json.txt"]


def save_table(path, rows):
    frame, name = pd.DataFrame(rows, dtype=object), path.name.lower()
    if ".xlsx" in name:
        frame.to_excel(path, index=False, startrow=2)
    elif "json" in name:
        frame.to_json(path, orient="records", lines="jsonl" in name)
    else:
        frame.to_csv(path, index=False, sep="," if ".csv" in name else "\t")
    return path


def write_file(path, text):
    path.write_text(text)
    return path


@pytest.fixture
def run_cli(capsys):
    def run_command(*arguments):
        assert main(list(map(str, arguments))) == 0
        return list(csv.DictReader(capsys.readouterr().out.splitlines(), delimiter="\t"))

    return run_command


@pytest.mark.parametrize("name", FILE_NAMES)
def test_each_format_yields_same_fields(tmp_path, name):
    expected = [{key: str(value) for key, value in row.items()} for row in ROWS]
    assert list(read_table(save_table(tmp_path / name, ROWS), ("id",))) == expected
    assert read_texts(tmp_path / name) == (list(ROWS[0]), expected)


def test_answers_are_read_from_any_format(tmp_path):
    for name in ("a.xlsx", "b.jsonl", "c.csv.gz"):
        save_table(tmp_path / name, [{"item": "i1", "ok": 1.0}, {"item": "i2", "ok": None}])
    write_file(tmp_path / "~$a.xlsx", "the lock of an open workbook")
    answers = read_answers(list_sheet_files(tmp_path), {"ok": "01"}, {"i1": "ok", "i2": "ok"})
    assert {item: list(by_annotator.values()) for item, by_annotator in answers.items()} == {
        "i1": ["1"] * 3
    }


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", "task,output\na,b\n", "line 1: no column .* Found: 'task', 'output'"),
        ("t.jsonl", '{"goal": "a", "text": ""}\n\n{"goal": "a"}', "line 3: no column `text`"),
        ("t.json", '[\n{"goal": "a",}\n]', "line 2: broken JSON"),
        ("t.json", '["a"]', "item 1 is not a JSON object"),
        ("t.json", "[" * 100_000, "broken JSON"),
        ("t.jsonl", '{"goal": "a", "text": "", "text": ""}', "`text` twice"),
        ("t.xlsx", "scenario,text", "not a valid workbook"),
        ("t.csv.gz", "scenario,text", "not a complete gzip file"),
        ("t.csv", "scenario,text\na,Boil it. Then pour it over the leaves.\n", "one long event"),
        ("t.csv", "scenario,step,text\na,500,1. boil 2. pour\n", "but this is a list"),
        ("t.csv", "scenario,step,text\na,1,boil\na,1,pour\n", "already has this step"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_file_is_rejected(tmp_path, name, text, message):
    with pytest.raises(SifError, match=message):
        read_scripts(write_file(tmp_path / name, text))


def test_decompressed_size_is_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_UNPACKED_BYTES", 100_000)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"\n" * 100_001))
    with zipfile.ZipFile(
        save_table(tmp_path / "t.xlsx", ROWS), "a", zipfile.ZIP_DEFLATED
    ) as workbook:
        workbook.writestr("padding", " " * 100_000)
    for name in ("t.csv.gz", "t.xlsx"):
        with pytest.raises(SifError, match="unpacks to over"):
            read_scripts(tmp_path / name)


def test_workbook_allows_notes_sheet_but_no_second_table(tmp_path):
    workbook = openpyxl.load_workbook(path := save_table(tmp_path / "t.xlsx", ROWS))
    workbook.create_sheet("Notes", 0).append(["read me"])
    workbook.save(path)
    assert len(read_scripts(path)) == 2
    workbook.copy_worksheet(workbook.worksheets[1])
    workbook.save(path)
    with pytest.raises(SifError, match="several sheets"):
        read_scripts(path)


@pytest.mark.parametrize(
    ("text", "events"),
    [
        ("scenario,step,text\na,2,y\na,1,Step 1: x\nb,1,z\n", [("x", "y"), ("z",)]),
        ("id,scenario,step,text\n1,a,1,x\n1,a,2,y\n2,a,1,z\n", [("x", "y"), ("z",)]),
        ("id,scenario,step,event\n1,a,1,x\n2,a,2,y\n", [("x", "y")]),
    ],
)
def test_rows_with_step_column_are_events(text, events):
    assert [script.events for script in read_scripts(TableText("t", text))] == events


def test_systems_are_grouped_and_extra_columns_are_preserved(tmp_path, run_cli):
    path = save_table(tmp_path / "t.csv", ROWS)
    assert [row["model"] for row in run_cli("score", path, "--references", path)] == ["A", "B"]
    grouped_rows = run_cli("score", path, "--references", path, "--by", "ID", "scenario")
    assert [(row["id"], row["scenario"]) for row in grouped_rows] == [
        (row_id, "Making Tea") for row_id in ("007", "NA")
    ]
    for grouping_options in ([], ["--by"]):
        rows = run_cli("repair", path, "--steps", "select", *grouping_options)
        actual = {(row["model"], row["id"], row["scenario"], row["n"]) for row in rows}
        assert actual == {("A", "007", "Making Tea", "1"), ("B", "NA", "making tea", "2.5")}


def test_possible_system_column_logs_warning(tmp_path, run_cli, caplog):
    path = write_file(tmp_path / "t.csv", "team,scenario,text\nx,a,1. go\ny,a,1. go\n")
    run_cli("score", path, "--references", path)
    assert "differ in `team` are pooled" in caplog.text


def test_extra_fields_follow_reordered_event():
    text = "scenario,step,event,minutes\na,1,go,5\na,2,pay,1\na,3,go,7\n"
    (script,) = read_scripts(TableText("t", text))
    rows = script.with_events([*script.events[::-1], "new"]).to_rows()
    assert [row["minutes"] for row in rows] == ["7", "1", "5", ""]


def test_columns_option_maps_columns(tmp_path, run_cli, capsys):
    path = write_file(tmp_path / "t.csv", "Task,text,output,gold\ntea,why?,1. a 2. b,1. a 2. b\n")
    script_mapping, reference_mapping = "scenario=task,text=output", "scenario=task,text=gold"
    score_arguments = "score", path, "--references", path, "--columns", script_mapping
    assert (
        run_cli(*score_arguments, "--reference-columns", reference_mapping)[0]["rouge_l"] == "100"
    )
    assert (
        run_cli("repair", path, "--steps=select", "--columns", script_mapping)[0]["original_text"]
        == "why?"
    )
    assert read_texts(path, "text=gold")[1][0]["text"] == "1. a 2. b"
    assert main(list(map(str, score_arguments))) == 1
    assert "--reference-columns scenario=NAME" in capsys.readouterr().err
    for invalid_mapping, message in (
        ("text=outptu", "no column `outptu`"),
        ("text", "Write pairs"),
    ):
        with pytest.raises(SifError, match=message):
            read_texts(path, invalid_mapping)


def test_data_frame_accepts_list_values():
    frame = pd.DataFrame({"task": ["Tea"], "steps": [pd.array(["a, b", "it's"]).to_numpy()]})
    repaired = frames.repair(frame, steps="select", columns={"scenario": "task"})
    assert repaired[["scenario", "event"]].to_numpy().tolist() == [["Tea", "a, b"], ["Tea", "it's"]]


@given(st.permutations(range(5)))
def test_proscript_is_ordered_by_its_edges(order):
    chain = [5, *order, 6]
    item = {
        "scenario": "win",
        "context": "NONE",
        "events": dict(reversed(list(enumerate([*"abcde", "NONE", "win"])))),
        "gold_edges_for_prediction": [f"{chain[index]}->{chain[index + 1]}" for index in range(6)],
    }
    (graph,) = read_proscript(table := TableText("t", json.dumps([item])))
    assert (graph.start, graph.goal, graph.edges[0]) == (5, 6, (5, order[0]))
    assert read_scripts(table) == [Script("win", "1", tuple("abcde"[index] for index in order))]
    for edge, message in (("6->5", "cycle"), ("1->9", "between those events")):
        invalid_item = item | {
            "gold_edges_for_prediction": [*item["gold_edges_for_prediction"], edge]
        }
        with pytest.raises(SifError, match=f"item 1: .*{message}"):
            read_scripts(TableText("t", json.dumps([invalid_item])))


@pytest.mark.parametrize(
    ("name", "script_count", "count_events"),
    [
        ("proscript_train.json", 3252, lambda item: len(item["events"]) - 1),
        ("proscript_dev.json", 1085, lambda item: len(item["events_minutes"])),
        ("coscript_dev.jsonl", 500, lambda item: len(item["Script"])),
        ("coplan_dev.jsonl", 500, lambda item: len(re.findall(r"Step \d+: \S", item["script"]))),
    ],
)
def test_public_data_sets_are_read_unmodified(real_data, name, script_count, count_events):
    path = real_data / "plans" / name
    items = pd.read_json(path, lines=name.endswith("l")).to_dict("records")
    assert len(items) == script_count
    assert [len(script.events) for script in read_scripts(path)] == list(map(count_events, items))


def test_each_numbering_yields_same_scripts(real_data):
    tables = list(map(read_scripts, (real_data / "forms").glob("numbering_*.csv")))
    assert len(tables) == 8
    assert all(table == tables[0] for table in tables)


def test_corpus_directory_warns_of_merged_and_skipped_files(tmp_path, caplog):
    for name in ("to st. louis", "to_st._paul.new", "web 2.0", "tea.v1", "tea.v2"):
        write_file(tmp_path / f"{name}.xml", '<script><item text="go"/></script>')
    write_file(tmp_path / "more.tsv", "scenario\ttext\nrowing\t1. row\n")
    write_file(tmp_path / "folds.tsv", "scenario\tfold\nrowing\t1\n")
    scenarios = [script.scenario for script in read_corpus(tmp_path)]
    assert scenarios == ["rowing", "tea", "tea", "to st. louis", "to st. paul", "web 2.0"]
    assert re.search("both read as 'tea'(.|\n)*Left out .*folds.tsv", caplog.text)


def test_human_rows_need_two_references(tmp_path, run_cli, caplog):
    path = write_file(tmp_path / "t.csv", "scenario,text\na,1. go\n")
    assert len(run_cli("score", path, "--references", path, "--human")) == 1
    assert "have one reference" in caplog.text


@pytest.mark.parametrize(
    ("reference", "variant"),
    [("налить воду", "налить чай"), ("烧水", "倒水"), ("पानी डालें", "चाय डालें")],
)
def test_metrics_tokenize_non_latin_text(reference, variant):
    def compute_scores(*texts):
        frame = pd.DataFrame({"scenario": "s", "text": [f"1. {text}" for text in texts]})
        return frames.score(frame, frame[:1])[["rouge_l", "diversity"]].iloc[0].tolist()

    assert compute_scores(reference, reference) == [100, 0]
    assert compute_scores(reference, variant) == [75, 50]
    assert compute_scores(reference, "", "") == pytest.approx([100 / 3, 0])


def test_output_can_be_a_pipe_or_descriptor(tmp_path, run_cli):
    repair_arguments = "repair", save_table(tmp_path / "t.csv", ROWS), "--steps=select", "--changes"
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        reader_future = pool.submit(pipe.read_text)
        run_cli(*repair_arguments, pipe)
        assert reader_future.result().startswith("model\tscenario")
    assert pipe.is_fifo()
    with (tmp_path / "log").open("w") as log:
        print("earlier", file=log, flush=True)
        run_cli(*repair_arguments, f"/dev/fd/{log.fileno()}")
        print("later", file=log)
    assert re.fullmatch("earlier\nmodel\t.*\nlater\n", (tmp_path / "log").read_text())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"folds: [1]\nseeds: [1]\nfolds: [3]\n", "line 3: `folds` was given on line 1"),
        (b"lms:\n  a: {rate: 1, 'rate': 2}\n", "line 2: `rate` was given"),
        ("results: café".encode("cp1252"), "not UTF-8"),
        ("folds: [1]".encode("utf-16"), "not UTF-8"),
        (b"folds: [1\nseeds: 2", "line 2: broken YAML"),
        (b"- a", "holds no settings"),
    ],
)
def test_invalid_config_is_rejected(tmp_path, capsys, content, message):
    (tmp_path / "c.yaml").write_bytes(content)
    with pytest.raises(SifError, match=message):
        check_config_file(tmp_path / "c.yaml")
    assert main(["run", "--configfile", str(tmp_path / "c.yaml")]) == 1
    assert message in capsys.readouterr().err


def test_config_allows_yaml_merge_keys(tmp_path):
    assert not check_config_file(
        write_file(tmp_path / "c.yaml", "a: &a {x: 1}\nb: {<<: *a, x: 2}\n")
    )
