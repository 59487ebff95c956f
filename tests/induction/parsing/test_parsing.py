"""Formatting prompts, and parsing completions into events."""

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from sif.bundle import RESOURCES
from sif.induction.config import PromptConfig
from sif.induction.generation.parsing import parse_completion
from sif.induction.generation.prompts import derive_plain_form, format_events, format_prompt
from sif.induction.parsing import join_numbered_steps, split_numbered_steps, split_script
from sif.induction.script import Script

PROMPTS = {
    name: PromptConfig(**settings)
    for name, settings in yaml.safe_load((RESOURCES / "prompts.yaml").read_text()).items()
}
WORDS = st.sampled_from(["go", "to", "step", "eat.", "350", "1.5", "it's", "2nd", "(a)"])
EVENTS = st.lists(st.lists(WORDS, min_size=1, max_size=5).map(" ".join), max_size=25)


@pytest.mark.parametrize(
    ("text", "events"),
    [
        ("", []),
        (" 1.", []),
        ("no numbers", ["no numbers"]),
        ("first 2. b 3. c", ["first", "b", "c"]),
        ("1. a 2. b 4. c 5. d", ["a", "b", "c", "d"]),
        ("1. a 2. b 2. c 3. d", ["a", "b", "c", "d"]),
        ("1. a 2. b 9. c 10. d", ["a", "b", "c", "d"]),
        ("1. a 2. b 1. c 2. d", ["a", "b", "c", "d"]),
        ("1. a 2. 3. c", ["a", "c"]),
        ("1. a\n2. b\n3.c", ["a", "b", "c"]),
        ("1. go to step 7. 2. b", ["go to step 7.", "b"]),
        ("1. count to 2. 2. b", ["count to 2.", "b"]),
        ("1. a 2. go to step 3.", ["a", "go to step 3."]),
        ("1. repeat step 1. then rest 2. b", ["repeat step 1. then rest", "b"]),
        ("1. heat to 350. 2. add 2.5 cups", ["heat to 350.", "add 2.5 cups"]),
    ],
)
def test_numbered_script_is_split_into_events(text, events):
    assert split_script(text) == events


@given(EVENTS, st.sampled_from(sorted(PROMPTS)))
def test_formatted_events_round_trip(events, name):
    text = format_events(PROMPTS[name], Script("s", "1", tuple(events)))
    for tuned in (False, True):
        assert parse_completion(text, PROMPTS[name], cut_off=False, tuned=tuned) == (events, "")


def test_finetuned_output_keeps_markup_and_remarks():
    parsed = parse_completion(
        "so: 1. *a*\r 2. b\n\nEnjoy", PROMPTS["direct"], cut_off=False, tuned=True
    )
    assert parsed == (["so:", "*a*", "b\n\nEnjoy"], "")


@given(st.lists(st.integers(1, 30).map("go to step {}.".format), min_size=1, max_size=12))
def test_trailing_number_stays_in_event(events):
    assert split_script(join_numbered_steps(events)) == events


@given(st.text("12. ab\n"))
def test_parsing_preserves_all_letters(text):
    letters = "".join(filter(str.isalpha, "".join(split_numbered_steps(text))))
    assert letters == "".join(filter(str.isalpha, text))


@pytest.mark.parametrize(
    ("prompt", "text", "expected"),
    [
        ("direct", "1. a 2. b 3. put th", (["a", "b"], "put th")),
        ("direct", "1. a 2. b 3.", (["a", "b"], "")),
        ("direct", "", ([], "")),
        ("alltokens", "<BEVENT> a <EEVENT> <BEVENT> put th", (["a"], "put th")),
        ("alltokens", "<BEVENT> a <BEVENT> b <EEVENT>", (["a", "b"], "")),
    ],
)
def test_truncated_event_is_returned_separately(prompt, text, expected):
    assert parse_completion(text, PROMPTS[prompt], cut_off=True) == expected


@pytest.mark.parametrize(
    ("scenario", "expected"),
    [
        ("baking a cake", "bake a cake"),
        ("going bowling", "go bowling"),
        ("getting a hair cut", "get a hair cut"),
        ("flying in an airplane", "fly in an airplane"),
        ("bring a gift", "bring a gift"),
        ("answer the phone", "answer the phone"),
    ],
)
def test_plain_form_replaces_gerund_with_base_verb(scenario, expected):
    assert derive_plain_form(scenario) == expected


def test_table_overrides_plain_form():
    text = format_prompt(
        PROMPTS["expect"], "washing one's hair", {"washing one's hair": "wash your hair"}
    )
    assert text == "these are the things that happen when you wash your hair:"
