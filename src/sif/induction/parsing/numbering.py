"""Numbering styles, and distinguishing step markers from numbers inside an event."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from string import ascii_lowercase
from typing import NamedTuple

WORD_BEFORE_NUMBER = re.compile(r"\b(?:steps?|number|to|at|for|until|and|or|of)\s+$", re.IGNORECASE)
MAX_NUMBERS_PER_EVENT = 12
NUMBER_WORDS = """one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen twenty""".split()  # noqa: SIM905
ROMAN_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
ROMAN_NUMERALS = ["x" * tens + unit for tens in range(4) for unit in ROMAN_UNITS][1:]


class Marker(NamedTuple):
    number: int
    start: int
    end: int


class Numbering:
    """A numbering style. `parse_number` converts the first group of `pattern` to an integer."""

    def __init__(self, pattern: str, parse_number: Callable[[str], int] = int) -> None:
        self._pattern, self._parse_number = (
            re.compile(rf"{pattern}\s*", re.IGNORECASE),
            parse_number,
        )

    def match_prefix(self, text: str) -> Marker | None:
        return self._create_marker(match) if (match := self._pattern.match(text)) else None

    def find_markers(self, text: str) -> list[Marker]:
        """Return the step markers, without the numbers inside events ("go to step 7.").

        Models skip and repeat numbers, so markers cannot be classified independently. Dynamic
        programming finds the subsequence that maximizes the sum of `_score_transition` minus
        `_compute_penalty`.
        """
        markers = list(map(self._create_marker, self._pattern.finditer(text)))
        # The score and predecessor of the best chain that ends at each marker.
        best_chains: list[tuple[float, int]] = []
        for index, marker in enumerate(markers):
            candidates = [(_score_transition(0, marker.number), -1)] + [
                (
                    best_chains[previous_index][0]
                    + _score_transition(markers[previous_index].number, marker.number),
                    previous_index,
                )
                for previous_index in range(max(0, index - MAX_NUMBERS_PER_EVENT - 1), index)
            ]
            score, predecessor = max(candidates)
            best_chains.append((score - self._compute_penalty(text, marker), predecessor))

        score, index = max(
            ((score, end_index) for end_index, (score, _) in enumerate(best_chains)),
            default=(0, -1),
        )
        chain = []
        while score > 0 and index >= 0:
            chain.append(markers[index])
            index = best_chains[index][1]
        return chain[::-1]

    def _create_marker(self, match: re.Match[str]) -> Marker:
        return Marker(self._parse_number(match[1].lower()), match.start(), match.end())

    def _compute_penalty(self, text: str, marker: Marker) -> float:
        if marker.start == 0 or text[marker.start - 1] == "\n":
            return -2
        is_empty_step = marker.end == len(text) or self._pattern.match(text, marker.end)
        is_number_expected = WORD_BEFORE_NUMBER.search(
            text, max(0, marker.start - 10), marker.start
        )
        return (3 if is_empty_step else 0) + (2 if is_number_expected else 0)


def _score_transition(previous_number: int, number: int) -> float:
    if number == previous_number + 1:
        return 4
    return 1 if previous_number <= number <= previous_number + 3 else -1


def _make_number_parser(names: Sequence[str]) -> Callable[[str], int]:
    """Return a parser that converts digits to their value, and `names` to their 1-based index."""
    number_by_name = {name: number for number, name in enumerate(names, 1)}
    return lambda name: int(name) if name.isdecimal() else number_by_name.get(name, 0)


TOKEN_START = r"(?<!\S)"
NUMBER = "([0-9]{1,3})"
DASH = "[-\N{EN DASH}\N{EM DASH}]"
CJK_DELIMITERS = "\N{FULLWIDTH FULL STOP}\N{IDEOGRAPHIC COMMA}\N{FULLWIDTH RIGHT PARENTHESIS}"
LABEL = rf"(?<![^\s,;.])[(\[]?step\s*#?([0-9]{{1,3}}|{'|'.join(NUMBER_WORDS)})\b"

PERIOD_NUMBERING = Numbering(rf"{TOKEN_START}{NUMBER}\.(?![0-9.])")
"""Matches `1.`, but not "1.5 cups" or "v2. x". The prompts use this style."""
LABEL_NUMBERINGS = (
    Numbering(
        rf"{LABEL}\s?(?:\.?[)\]]:?|:|\.(?![0-9])|{DASH}+(?![0-9]))",
        _make_number_parser(NUMBER_WORDS),
    ),
    Numbering(rf"{LABEL}(?!\S)", _make_number_parser(NUMBER_WORDS)),
    Numbering(rf"第{NUMBER}步[:\N{{FULLWIDTH COLON}}]?"),
)
DIGIT_NUMBERINGS = (
    Numbering(rf"{TOKEN_START}{NUMBER}\.?\)"),
    PERIOD_NUMBERING,
    Numbering(rf"{TOKEN_START}\({NUMBER}\)\.?"),
    Numbering(rf"{TOKEN_START}\[{NUMBER}\]"),
    Numbering(rf"{TOKEN_START}#{NUMBER}[.:)]?(?!\S)"),
    Numbering(rf"{TOKEN_START}{NUMBER}(?::|/| ?{DASH}(?! [0-9]))\s"),
    Numbering(
        rf"(?<![0-9])\N{{FULLWIDTH LEFT PARENTHESIS}}?(\d{{1,3}})[{CJK_DELIMITERS}](?![0-9])"
    ),
    Numbering(r"([0-9])\N{VARIATION SELECTOR-16}?\N{COMBINING ENCLOSING KEYCAP}"),
    Numbering("([①-⑳])", lambda circled_digit: int(unicodedata.numeric(circled_digit))),
)
ROMAN_NUMBERING = Numbering(
    rf"{TOKEN_START}\(?({'|'.join(ROMAN_NUMERALS)})[.)]\s", _make_number_parser(ROMAN_NUMERALS)
)
LETTER_NUMBERING = Numbering(
    rf"{TOKEN_START}\(?([a-z])[.)]\s", _make_number_parser(ascii_lowercase)
)
NUMBERINGS = (*LABEL_NUMBERINGS, *DIGIT_NUMBERINGS, ROMAN_NUMBERING, LETTER_NUMBERING)
"""In order of precedence."""
