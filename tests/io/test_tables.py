"""Reading and writing delimited tables, and atomic writes."""

import io
import resource
import signal
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sif.errors import SifError
from sif.io.files import atomic_write
from sif.io.tables import parse_table, print_table, read_table, write_table

COLUMNS = ("scenario", "event")
ROWS = [{"scenario": "café", "event": "NA"}, {"scenario": "b", "event": "x, y; z"}]


def read_content(tmp_path, content):
    path = tmp_path / "table.tsv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_table(path, COLUMNS))


@given(
    st.lists(
        st.tuples(st.text().map("x{}".format), st.text(alphabet='a0\t\r\n",; é')),
        max_size=5,
    )
)
def test_any_text_round_trips(field_pairs):
    rows = [dict(zip(COLUMNS, row, strict=True)) for row in field_pairs]
    file = io.StringIO(newline="")
    print_table(file, COLUMNS, rows)
    file.seek(0)
    assert list(parse_table(file, "memory", COLUMNS)) == rows


@pytest.mark.parametrize("text", ["\r", "a\rb", "a\r", "\r0\t"])
def test_lone_carriage_return_round_trips(tmp_path, text):
    rows = [{"scenario": "a", "event": text}, *ROWS]
    write_table(tmp_path / "table.tsv", COLUMNS, rows)
    assert list(read_table(tmp_path / "table.tsv", COLUMNS)) == rows


def test_code_fence_without_opening_fence_is_a_field(tmp_path):
    assert read_content(tmp_path, "scenario\tevent\n```\n") == [{"scenario": "```", "event": ""}]


@pytest.mark.parametrize(
    "content",
    [
        'scenario,event\ncafé,NA\nb,"x, y; z"',
        'scenario;event\ncafé;NA\nb;"x, y; z"\n',
        "\ufeffscenario\tevent\r\ncafé\tNA\r\nb\tx, y; z\r\n",
        "scenario\tevent\rcafé\tNA\rb\tx, y; z\r",
        " Scenario \tEVENT\ncafé\tNA\nb\tx, y; z\n",
        'My "scenario, event table\n\nscenario\tevent\n\ncafé\tNA\n\t\nb\tx, y; z\n\n',
        'Title,,\n"scenario","event",\ncafé,NA,\nb,"x, y; z",\n,,\n',
        "```tsv\nscenario\tevent\ncafé\tNA\nb\tx, y; z\n```",
        "The table:\r\n```\r\nscenario\tevent\r\ncafé\tNA\r\nb\tx, y; z\r\n```\r\n\r\nEnjoy!\r\n",
    ],
)
def test_delimiters_line_endings_and_titles_are_accepted(tmp_path, content):
    assert read_content(tmp_path, content) == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "line 1: no header"),
        ("title\nscenario\tevnet\n", "line 2: no column `event`"),
        ("scenario,event\na,b\na,b,c\n", "line 3: 3 fields under 2 columns"),
        ("scenario,event,\na,b,c\n", "line 2: 3 fields under 2 columns"),
        ('scenario,event\na,"open\nb,c\n', "line 2: unexpected end of data"),
        ("```\nscenario,event\na,b\n```\nc,d\n", "line 4: a code fence ends the table"),
        ("scenario,event,Event\n", "two columns are named `event`"),
        ("scenario,event\ncafé,x\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_error_names_cause_and_line(tmp_path, content, message):
    with pytest.raises(SifError, match=message):
        read_content(tmp_path, content)


def test_failed_write_preserves_existing_file(tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    path = tmp_path / "out.tsv"
    path.write_text("old")
    code = f"from sif.io.tables import write_table; write_table({str(path)!r}, ['x' * 2000], [])"
    process = subprocess.run(
        [sys.executable, "-Bc", code], preexec_fn=limit_file_size, capture_output=True
    )
    assert b"File too large" in process.stderr
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.tsv", "old")]


def test_failed_directory_write_leaves_no_output(tmp_path):
    with pytest.raises(OSError, match="full"), atomic_write(tmp_path / "model") as temporary_path:
        temporary_path.mkdir()
        (temporary_path / "partial").write_text("x")
        raise OSError("full")
    assert not list(tmp_path.iterdir())
