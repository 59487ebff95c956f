"""Model responses that contain more than one list of steps: reasoning, code, sections, graphs."""

import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sif.induction.parsing import ParseDiagnostics, split_script, split_steps

EVENTS = ["Sand the door.", "Prime it.", "Paint it."]
STEPS = "1. Sand the door.\n2. Prime it.\n3. Paint it."
BULLETS = "- Sand the door.\n- Prime it.\n- Paint it."
OTHER_STEPS = "1. Rent a sprayer.\n2. Spray."
TOKENS = [
    "<think>",
    "</think>",
    "<br>",
    "<li>",
    "__init__.py",
    "**kwargs",
    "*.py",
    "`*a*`",
    "_x_.c",
]


def parse_text(text):
    diagnostics = ParseDiagnostics()
    return split_script(text, diagnostics), diagnostics


@pytest.mark.parametrize(
    "text",
    [
        f"analysisWe need a list.\n{OTHER_STEPS}assistantfinal{STEPS}",
        f"<|channel|>analysis<|message|>{OTHER_STEPS}<|end|><|start|>assistant"
        f"<|channel|>final<|message|>{STEPS}<|return|>",
        f"[THINK]{OTHER_STEPS}[/THINK]{STEPS}",
        f"{OTHER_STEPS} </think> {STEPS}",
        f"<think>{OTHER_STEPS}</think>\n<answer>{STEPS}</answer>",
        f"Sure! <think>easy</think>\n{STEPS}",
    ],
)
def test_reasoning_is_removed(text):
    assert split_script(text) == EVENTS


@pytest.mark.parametrize("prefix", ["analysisWe need", "<|channel|>analysis<|message|>", "<think>"])
def test_unfinished_reasoning_has_no_events(prefix):
    assert split_script(f"{prefix}\n{STEPS}") == []


@settings(max_examples=60)
@given(
    st.lists(st.lists(st.sampled_from(TOKENS), min_size=1, max_size=2), min_size=2, max_size=4),
    st.sampled_from([" ", "\n"]),
    st.sampled_from(["{}. {}", "Step {}: {}", "- {1}"]),
)
def test_code_inside_steps_is_kept(tokens, separator, style):
    events = [f"type {' and '.join(pair)} here" for pair in tokens]
    text = separator.join(style.format(*item) for item in enumerate(events, 1))
    assert split_script(text) == events


@pytest.mark.parametrize(
    "text",
    [
        STEPS.replace("\n", "<br>"),
        STEPS.replace("\n", " <br /> "),
        " <br> ".join(EVENTS),
        '<ol class="steps"><li>' + "</li><li>".join(EVENTS) + "</li></ol>",
    ],
)
def test_html_layout_separates_steps(text):
    assert split_script(text) == EVENTS


@pytest.mark.parametrize("markers", [("1.", "2.", "3."), "---"])
@pytest.mark.parametrize(
    "code", ['{\n "skip": ["a", "b"]\n}', '["a"]', "# paths\n- a\n- b", "echo *a* __b__\n\nls"]
)
def test_code_block_stays_in_its_step(markers, code):
    text = "{} Open it.\n{} Paste:\n\n```\n{code}\n```\n\n{} Save.".format(*markers, code=code)
    assert split_script(text) == ["Open it.", f"Paste: {' '.join(code.split())}", "Save."]


def test_unfenced_json_stays_in_its_step():
    assert split_script('1. Paste:\n["a", "b"]\n2. Save.') == ['Paste: ["a", "b"]', "Save."]


@pytest.mark.parametrize(
    ("text", "dropped_count"),
    [
        (STEPS, 0),
        (f"Materials:\n1. paint\n2. a brush\n\nSteps:\n{STEPS}", 4),
        (f"## What you'll need\n- paint\n- a brush\n## Directions\n{BULLETS}", 4),
        (f"**Tools needed**\n1. paint\n2. a brush\n\n**Instructions**\n{BULLETS}", 4),
        (f"Supplies:\n1. paint\n2. a brush\n\n{STEPS}", 3),
        (f"Materials:\nFor the frame:\n1. oil\n2. a rag\nMethod:\n{STEPS}", 5),
        ("Tools:\npaint\na brush\nSteps:\n" + "\n".join(EVENTS), 4),
        (f"{STEPS}\n\nSafety tips:\n1. Open a window.\n2. Wear a mask.", 3),
        (f"{STEPS}\n\nLet it dry overnight.", 1),
        (f"Here is how:\n```\n{STEPS}\n```\nNotes:\n{OTHER_STEPS}", 4),
        (f"For this, you will need:\n1. paint\n2. a brush\n\n{STEPS}", 3),
        ("Tools: 1. paint 2. a brush Steps: " + STEPS.replace("\n", " "), 1),
        ("Clear the room:\n" + "\n".join(EVENTS), 1),
    ],
)
def test_dropped_lines_are_counted(text, dropped_count):
    events, diagnostics = parse_text(text)
    assert (events, len(diagnostics.dropped_lines)) == (EVENTS, dropped_count)


def test_step_that_resembles_a_heading_is_kept():
    events = ["Park", "Enter", "Take a cart", "Get the items you need", "Or ask for them", "Pay"]
    assert split_script("\n".join(events)) == events


def test_code_block_stays_in_an_unmarked_step():
    text = "Log in\nRun:\n```sh\ncd a\nmake\n```\nWait\nLog out"
    assert split_script(text) == ["Log in", "Run: cd a make", "Wait", "Log out"]


def test_supplement_inside_a_step_is_kept():
    assert split_script("1. Shop.\nTools:\n- a brush\n2. Paint.") == [
        "Shop. Tools: a brush",
        "Paint.",
    ]


@pytest.mark.parametrize(
    "text",
    [
        f"### Option A\n{STEPS}\n### Option B\nThis is faster.\n\n{OTHER_STEPS}",
        f"{STEPS}\n\nAlternatively:\n{OTHER_STEPS}",
        f"With a brush:\n{STEPS}\nWith a sprayer:\n{OTHER_STEPS}",
        f"There are two ways.\n\n**Brush**\n{STEPS}\n\n**Sprayer**\n{OTHER_STEPS}",
        f"Method 1:\n{BULLETS}\nMethod 2:\n- Rent a sprayer.\n- Spray.",
        json.dumps([STEPS, OTHER_STEPS]),
    ],
)
def test_only_the_first_alternative_is_read(text):
    events, diagnostics = parse_text(text)
    assert (events, diagnostics.has_alternatives) == (EVENTS, True)
    assert split_steps(text)[-1] == ""  # a length limit cannot have truncated the last event


@pytest.mark.parametrize("heading", ["Part 2:", "Using the sprayer:", "Gather the tools:"])
def test_consecutive_parts_are_concatenated(heading):
    events, diagnostics = parse_text(f"Preparing:\n{STEPS}\n\n{heading}\n{OTHER_STEPS}")
    assert (events, diagnostics.has_restart) == ([*EVENTS, "Rent a sprayer.", "Spray."], True)


@pytest.mark.parametrize(
    "value",
    [
        [f"Sure, here is a plan:\n\n{STEPS}"],
        [[STEPS.replace("\n", " ")]],
        [f"<think>easy</think>{BULLETS}"],
        [json.dumps(EVENTS)],
        ["Steps:", *STEPS.split("\n")],
        [{"role": "assistant", "content": text} for text in (OTHER_STEPS, STEPS)],
        [{"from": "gpt", "value": STEPS}, {"from": "human", "value": OTHER_STEPS}],
        {"role": "assistant", "content": [{"type": "text", "text": STEPS}]},
    ],
)
def test_response_inside_json_is_parsed(value):
    assert split_script(json.dumps(value)) == EVENTS


@settings(max_examples=30)
@given(st.permutations(range(12)), st.sampled_from(["; ", "\n"]), st.data())
def test_graph_follows_its_edges(order, separator, data):
    edges = data.draw(st.permutations(list(pairwise(order))))
    nodes = [f"step{node}: do {node}" for node in range(12)]
    flattened = separator.join(
        [*nodes, *(f"step{source} -> step{target}" for source, target in edges)]
    )
    edge_list = [f"do {source} -> do {target}" for source, target in edges]
    for text in (flattened, separator.join(edge_list), json.dumps(edge_list)):
        assert split_script(text) == [f"do {node}" for node in order]


def test_malformed_graph_loses_no_event():
    events, diagnostics = parse_text(
        "step0: a; step1: b; step1: c; step1 -> step0; step0 -> step1; step1 -> step9; step1 ->"
    )
    assert (events, diagnostics.has_cycle) == (["a", "b", "c"], True)


@pytest.mark.parametrize(
    "events", [["File -> Open", "File -> Save"], ["open it", "go -> stop", "stop -> go"]]
)
def test_arrows_inside_steps_are_not_edges(events):
    assert split_script("\n".join(events)) == events


@given(
    st.lists(
        st.sampled_from(
            [*TOKENS, *STEPS.split(), "\n", "```", "Tips:", "Method 2", "step0:", "->", ";", "# "]
        )
    )
)
def test_any_text_yields_a_segment(tokens):
    assert split_steps(" ".join(tokens))
