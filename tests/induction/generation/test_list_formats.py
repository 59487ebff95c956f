"""Parsing step lists in the formats of human authors and of LMs."""

import json
from string import ascii_lowercase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sif.induction.config import PromptConfig
from sif.induction.generation.parsing import parse_completion, parse_samples
from sif.induction.parsing import split_script
from sif.induction.parsing.numbering import NUMBER_WORDS, ROMAN_NUMERALS
from sif.io.tables import write_table

VERBS = st.sampled_from(["boil", "Pour", "enjoy", "налить", "烧水", "wait"])
WORDS = st.sampled_from(
    ["tea", "it's", "350", "2", "1.5", "2nd", "3-4", "10:30", "(hot)", "a_b", "2 * 3", "up,", "5%"]
)
EVENT = st.builds(lambda verb, words: " ".join([verb, *words]), VERBS, st.lists(WORDS, max_size=4))
EVENTS = st.lists(EVENT, min_size=2, max_size=14)
NUMBERINGS = [
    *("{n}. {}", "{n}.{}", "{n}) {}", "{n}.) {}", "({n}) {}", "[{n}] {}", "{n}: {}", "#{n} {}"),
    *("{n} - {}", "{n}、{}", "{zero}. {}", "{letter}) {}", "({letter}) {}", "{roman}. {}"),
    *("Step {n}: {}", "STEP {n}. {}", "step{zero}: {}", "Step {n} - {}", "Step {n} {}"),
    *("Step {word}: {}", "**{n}.** {}", "{n}. **{}**", "**Step {n}:** {}", "__Step {n}__: {}"),
    *("- {}", "• {}"),
]
MULTILINE_NUMBERINGS = [
    "* {}",
    "+ {}",
    "- [ ] {}",
    "### {n}. {}",
    "- Step {n}: {}",
    "  {n}. {}",
    "> - {}",
]
WRAPPER_TEMPLATES = [
    "{}",
    "Sure! Here are the steps:\n\n{}\n\nI hope this helps!",
    "<think>\n1. plan\n2. answer\n</think>\n{}",
    "Certainly.\n```text\n{}\n```\nEnjoy!",
    "# Making tea\n{}\nLet me know if you need more.",
]


def format_items(style, events):
    for index, event in enumerate(events):
        label_sets = {"letter": ascii_lowercase, "roman": ROMAN_NUMERALS, "word": NUMBER_WORDS}
        yield style.format(
            event,
            n=index + 1,
            zero=index,
            **{name: labels[index] for name, labels in label_sets.items()},
        )


@pytest.mark.parametrize("style", [*NUMBERINGS, *MULTILINE_NUMBERINGS, "{}"])
@settings(max_examples=25)
@given(events=EVENTS, data=st.data())
def test_list_style_round_trip(style, events, data):
    separator = data.draw(st.sampled_from(["\n", "\r\n", "\n\n", *[" "] * (style in NUMBERINGS)]))
    text = data.draw(st.sampled_from(WRAPPER_TEMPLATES)).format(
        separator.join(format_items(style, events))
    )
    assert split_script(text) == events


@given(EVENTS, st.sampled_from(["{}", "{n}. {}", "Step {n}: {}", "- {}"]))
def test_list_literal_round_trip(events, style):
    items = list(format_items(style, events))
    numpy_repr = f"[{' '.join(map(repr, items))}]"
    json_objects = json.dumps({"steps": [{"step": 1, "text": item} for item in items]}, indent=1)
    for text in (json.dumps(items), repr(items), numpy_repr, f"```json\n{json_objects}\n```"):
        assert split_script(text) == events


@given(st.text("1a2. )\n*-#[]'\"`:<>/{}\\İſ"))
def test_events_are_nonempty_and_stripped(text):
    assert all(event and event == event.strip() for event in split_script(text))


@pytest.mark.parametrize(
    ("text", "events"),
    [
        ("1. count to 2. then rest\n2. go", ["count to 2. then rest", "go"]),
        ("1. go to gate 3. Then wait\n2. board", ["go to gate 3. Then wait", "board"]),
        ("Step 1: redo step 2 twice Step 2: rest", ["redo step 2 twice", "rest"]),
        ("step0: a; step1: b; step2: c", ["a", "b", "c"]),
        ("1. pick 1) tea or 2) milk 2. pay", ["pick 1) tea or 2) milk", "pay"]),
        ("1. a 2. b\n3. c 4. d", ["a", "b", "c", "d"]),
        ("a\n2. b\n3. c", ["a", "b", "c"]),
        ("1. a\n1. b\n1. c", ["a", "b", "c"]),
        ("1 boil\n2 pour", ["boil", "pour"]),
        ("2 eggs go in\n3 minutes pass", ["2 eggs go in", "3 minutes pass"]),
        ("go to gate 1. Then wait\nboard", ["go to gate 1. Then wait", "board"]),
        ("① 烧水 ② 倒水", ["烧水", "倒水"]),
        ("Here is how: 1. a 2. b. Hope this helps!", ["a", "b."]),
        ("Tea is easy.\n1. a\n2. b\nEnjoy your tea!", ["a", "b"]),
        ("You need:\n- tea\n- a pot\n\nSteps:\n1. a\n2. b\n\nTips:\n- c", ["a", "b"]),
        ("1. a:\n   - x\n   - y\n2. b:\n   1. z\n\nDone.", ["a: x y", "b: 1. z"]),
        ("1. put the\nkettle on\n2. pour the\nwater", ["put the kettle on", "pour the water"]),
        ("## Step 1: A\n\nDo x.\n\n## Step 2: B\n\nDo y.\n\nEnjoy!", ["A Do x.", "B Do y."]),
        ("### First\n1. a\n2. b\n\n### Then\n3. c", ["a", "b", "c"]),
        ("1. type\n```sh\nls\n```\n2. read", ["type ls", "read"]),
        ("a\nb\nc\n\nEnjoy your tea!", ["a", "b", "c"]),
        ("the template opened it</think>1. a 2. b", ["a", "b"]),
        ('["go to step 2. Then a", "1. b"]', ["go to step 2. Then a", "1. b"]),
        ("1. a 2. b\n\nEnjoy your tea!", ["a", "b"]),
        ("1. a; 2. b; 3. c", ["a;", "b;", "c"]),
        ("<ol><li>a</li><li>b</li></ol>", ["a", "b"]),
        ('Here you go:\n["a",\n "b"]\nEnjoy!', ["a", "b"]),
        ("To make tea, follow these steps. 1. a 2. b", ["a", "b"]),
        ("1. Step 1: a\n2. Step 2: b", ["a", "b"]),
        ("1 - 2 eggs go in\n3 - 4 minutes pass", ["1 - 2 eggs go in", "3 - 4 minutes pass"]),
        ("[]", []),
    ],
)
def test_split_script_layouts(text, events):
    assert split_script(text) == events


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Sure!\n1. **a**\n2. b\n3. put th", (["a", "b"], "put th")),
        ("Sure!\n1. a\n2. b\n\nThese steps will he", (["a", "b"], "")),
        ("<think>\n1. plan\n2. ans", ([], "")),
    ],
)
def test_truncated_chat_completion_returns_fragment(text, expected):
    assert parse_completion(text, PromptConfig(opening="{scenario}:"), cut_off=True) == expected


@pytest.mark.parametrize(
    ("sample_count", "tuned", "expected_counts"), [(1, False, [2]), (3, False, [3]), (3, True, [])]
)
def test_parse_samples_logs_dropped_line_count(
    tmp_path, caplog, sample_count, tuned, expected_counts
):
    outputs = ["# Tea\n1. a\n2. b\n\nEnjoy your tea!", "1. a\n2. b", "Steps:\n1. a\n2. b"]
    rows = [
        {"scenario": "tea", "sample": number, "output": output, "cut_off": 0}
        for number, output in enumerate(outputs, 1)
    ]
    path = tmp_path / "samples.tsv"
    write_table(path, list(rows[0]), rows)
    parse_samples(path, PromptConfig(opening="{scenario}:"), sample_count, tuned)
    assert caplog.messages == [
        f"{path}: lines dropped as titles or remarks: {line_count}, such as 'Tea'."
        for line_count in expected_counts
    ]
