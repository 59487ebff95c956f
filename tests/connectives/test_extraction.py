"""Connective extraction. In each case, the expected connectives are in brackets."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sif.connectives.extraction.clauses import find_clause_connectives
from sif.connectives.extraction.spans import find_first_connective, replace_connectives

TOKENS = [
    "i",
    "am",
    "And",
    "BUT",
    "so",
    "if",
    "it's",
    "İ",
    "é",
    "cats",
    "went",
    " ",
    " ",
    "  ",
    "\n",
    ".",
    ",",
]


def bracket_spans(text, spans):
    for span in sorted(spans, reverse=True):
        text = f"{text[: span.start]}[{text[span.start : span.end]}]{text[span.end :]}"
    return text


@pytest.mark.parametrize(
    "case",
    [
        "i was tired [because] it was late and i had eaten",
        "cats and dogs are nice",
        "i have cats and dogs",
        "i was there before , it was nice",
        "i was there . [but] it was closed",
        "i was there . so i went home",
        "it is so good [when] it is",
        "i am here , [so] i will stay",
        "I DIDN'T GO [BUT] SHE DID",
    ],
)
def test_first_connective_follows_paper_rules(case):
    text = re.sub(r"[\[\]]", "", case)
    assert bracket_spans(text, filter(None, [find_first_connective(text)])) == case


@pytest.mark.parametrize(
    "case",
    [
        "i like cats and dogs , they are cute",
        "i think cats and dogs are cute",
        "i know my wife and i are happy",
        "we sing and dance all night",
        "it is so good to be here",
        "i am so excited to go",
        "i think so many people are sad",
        "i wonder if it is late",
        "it took a while to get here",
        "i have had it since june",
        "i have seen it before .",
        "when do you start ?",
        "i love pizza [but] i hate cheese [because] it is salty",
        "I stayed home, [and] my sister went out.",
        "i went home [and] ate dinner",
        "i read [before] going to bed",
        "[If] it rains, we will stay.",
        "It rained. [So] we stayed.",
        "i love it [but] dont have time",
        "It rained. [However], we went, [although] the road was wet.",
        "We will go [as soon as] it stops, [unless] the old bridge by the mill is shut.",
        "We left because of the rain, instead of staying.",
        "It is made specifically for you, however much it costs.",
        "[On the other hand], she [therefore] waited [until] he came.",
        "I have not seen it yet, [but] for once I do not mind.",
        "She’s tired [because] she’s ill.",  # noqa: RUF001
    ],
)
def test_clause_extractor_finds_every_clause_connective(case):
    text = re.sub(r"[\[\]]", "", case)
    assert bracket_spans(text, find_clause_connectives(text)) == case


@given(st.lists(st.sampled_from(TOKENS), max_size=40).map(" ".join))
def test_replacement_preserves_other_text(text):
    spans = {*find_clause_connectives(text), *filter(None, [find_first_connective(text)])}
    assert all(text[span.start : span.end].lower() == span.connective for span in spans)
    assert replace_connectives(text, {span: span.connective for span in spans}) == text
    replaced_text = replace_connectives(text, dict.fromkeys(spans, "though"))
    assert re.sub(r"\[\w+\]", "", bracket_spans(text, spans)) == re.sub(
        "(?i)though", "", replaced_text
    )


def test_replacement_preserves_capitalization():
    text = "It rained.  But we left,\tAND we ran and we fell!"
    replaced_text = replace_connectives(text, dict.fromkeys(find_clause_connectives(text), "so"))
    assert replaced_text == "It rained.  So we left,\tSO we ran so we fell!"
