"""Connectives that cannot be replaced in isolation. In each case, the connective is in brackets."""

import pytest

from sif.connectives.extraction.constructions import get_protection_reason
from sif.connectives.extraction.spans import ConnectiveSpan


def get_case_protection_reason(case):
    start, end = case.index("["), case.index("]") - 1
    text = case.replace("[", "").replace("]", "")
    return get_protection_reason(text, ConnectiveSpan(start, end, text[start:end].lower()))


@pytest.mark.parametrize(
    "case",
    [
        "You may stay for [as long as] you like.",
        "You may stay for\n**[as long as]** you like.",
        "The photo dates from [before] we met.",
        "He acts as [though] he owns it.",
        "Even [if] it rains, we go.",
        "It opens only [when] both keys turn.",
        "It has leaked ever [since] we moved in.",
        "Speak up [so] that we can hear.",
        "[If] only we had left early.",
        "It was late, [and] therefore we left.",
        "It was late, and [yet] we stayed.",
        "We pay [if] and when it arrives.",
        "We pay if and [when] it arrives.",
        "She not only sings [but] writes songs.",
        "He both wrote the play [and] directed it.",
        "[If] it rains, then we stay.",
        "If it rains, [then] we stay.",
    ],
)
def test_connective_in_construction_is_protected(case):
    assert "construction" in get_case_protection_reason(case)


@pytest.mark.parametrize(
    "case", ['The word "[because]" gives a reason.', "Write `a = 1 [if] b is None else 2` here."]
)
def test_mentioned_connective_is_protected(case):
    assert "quoted" in get_case_protection_reason(case)


@pytest.mark.parametrize(
    "case",
    [
        "I gave up [because] it was hard.",
        'She said, "[If] it rains, we stay."',
        "Call `open` [before] you call `read`.",
        "I like both cats and dogs [and] I own three.",
        "It is not only cheap. It works, [but] it is loud.",
        "We met the chef [when] the kitchen closed.",
    ],
)
def test_independent_connective_is_not_protected(case):
    assert not get_case_protection_reason(case)
