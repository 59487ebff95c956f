"""Parsing lists in which each step starts a line."""

import re
from collections.abc import Sequence
from itertools import dropwhile, pairwise
from typing import NamedTuple

from sif.induction.parsing import chat
from sif.induction.parsing.diagnostics import ParseDiagnostics
from sif.induction.parsing.numbering import (
    DIGIT_NUMBERINGS,
    LABEL_NUMBERINGS,
    LETTER_NUMBERING,
    ROMAN_NUMBERING,
    Numbering,
)

BULLET_CHARACTERS = "•‣◦▪▫●○■□·☐✓✔✅→➤►"
ASCII_OR_DASH_BULLET = r"[-*+\N{EN DASH}\N{EM DASH}](?:\s+|$)|-(?=[^\W\d])"
BULLET = re.compile(rf"(?:{ASCII_OR_DASH_BULLET}|[{BULLET_CHARACTERS}]\s*)(?:\[[ x]\]\s*)?")
HEADING_OR_QUOTE = re.compile(r"(?:(?:#{1,6}|>)\s+)*")
BARE_NUMBERING = Numbering(r"([0-9]{1,3})\s")


class Line(NamedTuple):
    indent: int
    text: str
    is_heading: bool
    starts_paragraph: bool


class ListItem(NamedTuple):
    """A line that begins a step."""

    line_index: int
    number: int
    text: str


def parse_lines(text: str) -> list[Line]:
    lines, follows_blank = [], False
    for raw_line in text.expandtabs(4).split("\n"):
        is_blank = not raw_line.strip() or bool(chat.HORIZONTAL_RULE.fullmatch(raw_line))
        if not is_blank:
            content = remove_prefix(HEADING_OR_QUOTE, raw_line.strip())
            is_heading = content != raw_line.strip() and raw_line.lstrip().startswith("#")
            lines.append(
                Line(len(raw_line) - len(raw_line.lstrip()), content, is_heading, follows_blank)
            )
        follows_blank = is_blank
    return lines


def join_lines(lines: Sequence[Line]) -> str:
    """The inverse of `parse_lines`."""
    return "\n".join(
        "\n" * line.starts_paragraph + " " * line.indent + "# " * line.is_heading + line.text
        for line in lines
    )


def remove_prefix(prefix: re.Pattern[str], text: str) -> str:
    return text[match.end() :] if (match := prefix.match(text)) else text


def find_numbered_items(lines: Sequence[Line]) -> list[ListItem]:
    """Return the outermost list of two or more items. `Step 1` labels take precedence."""
    lists = [_find_items(lines, LABEL_NUMBERINGS), _find_items(lines, DIGIT_NUMBERINGS)]
    # Ordinary text can start with a letter or number, so these must be consecutive from 1.
    for numbering in (ROMAN_NUMBERING, LETTER_NUMBERING, BARE_NUMBERING):
        items = _find_items(lines, [numbering])
        is_complete = numbering is not BARE_NUMBERING or len(items) == len(lines)
        if is_complete and is_consecutive(items) and items and items[0].number == 1:
            lists.append(items)
    return _select_outermost_list([items for items in lists if len(items) > 1], lines)


def find_bulleted_items(lines: Sequence[Line]) -> list[ListItem]:
    items = [
        ListItem(index, 1, remove_prefix(BULLET, line.text))
        for index, line in enumerate(lines)
        if BULLET.match(line.text)
    ]
    return _remove_nested_items(items, lines) if len(items) > 1 else []


def is_consecutive(items: Sequence[ListItem]) -> bool:
    return all(next_item.number == item.number + 1 for item, next_item in pairwise(items))


def has_restart(numbers: Sequence[int]) -> bool:
    return any(next_number <= 1 < number for number, next_number in pairwise(numbers))


def _find_items(lines: Sequence[Line], numberings: Sequence[Numbering]) -> list[ListItem]:
    items = []
    for index, line in enumerate(lines):
        text = remove_prefix(BULLET, line.text)
        if marker := next(
            filter(None, (numbering.match_prefix(text) for numbering in numberings)), None
        ):
            text = text[marker.end :]
            if (label := LABEL_NUMBERINGS[0].match_prefix(text)) and label.number == marker.number:
                text = text[label.end :]  # "1. Step 1: boil"
            items.append(ListItem(index, marker.number, text))
    return _remove_nested_items(items, lines)


def _remove_nested_items(items: list[ListItem], lines: Sequence[Line]) -> list[ListItem]:
    """Drop the items that are indented under another, unless they continue its numbering."""
    top_level_items = items[:1]
    for item in items[1:]:
        first_line, line = lines[top_level_items[0].line_index], lines[item.line_index]
        is_nested = line.indent > first_line.indent + 1 or first_line.is_heading > line.is_heading
        continues_numbering = (
            top_level_items[-1].line_index == item.line_index - 1
            and top_level_items[-1].number == item.number - 1
        )
        if continues_numbering or not is_nested:
            top_level_items.append(item)
    # The indent of a field's first line may have been stripped.
    return top_level_items if len(top_level_items) > 1 else items


def _select_outermost_list(lists: list[list[ListItem]], lines: Sequence[Line]) -> list[ListItem]:
    return min(lists, key=lambda items: lines[items[0].line_index].indent, default=[])


def split_at_items(
    lines: Sequence[Line], items: Sequence[ListItem], diagnostics: ParseDiagnostics
) -> list[str]:
    """Return one segment per item, up to the next item. Text around the list is dropped."""
    details = [
        [line for line in lines[item.line_index + 1 : next_item.line_index] if not _is_title(line)]
        for item, next_item in pairwise(items)
    ]
    trailing_lines = lines[items[-1].line_index + 1 :]
    details.append(
        _get_last_step_details(trailing_lines, details, lines[items[-1].line_index].indent)
    )
    segments = [
        " ".join([item.text, *(remove_prefix(BULLET, line.text) for line in detail_lines)]).strip()
        for item, detail_lines in zip(items, details, strict=True)
    ]
    preamble = [line.text for line in lines[: items[0].line_index]]
    if preamble and items[0].number == 2:  # the prompt ended with the first number
        segments.insert(0, preamble.pop())
    titles = [
        line
        for item, next_item in pairwise(items)
        for line in filter(_is_title, lines[item.line_index + 1 : next_item.line_index])
    ]
    diagnostics.record_dropped(preamble)
    diagnostics.record_dropped(line.text for line in (*titles, *trailing_lines[len(details[-1]) :]))
    diagnostics.has_restart = has_restart([item.number for item in items])
    return [*segments, ""] if len(details[-1]) < len(trailing_lines) else segments


def _is_title(line: Line) -> bool:
    """Whether the line is the heading of a section of the list."""
    return line.is_heading or (line.starts_paragraph and not line.indent and line.text[-1:] == ":")


def _get_last_step_details(
    trailing_lines: Sequence[Line], other_details: list[list[Line]], indent: int
) -> list[Line]:
    """Return the `trailing_lines` that continue the last step, in the layout of other steps."""
    unindented_details = [
        [line for line in step_lines if line.indent <= indent] for step_lines in other_details
    ]
    remaining_paragraph_count = max(
        (sum(line.starts_paragraph for line in step_lines) for step_lines in unindented_details),
        default=0,
    )
    for index, line in enumerate(trailing_lines):
        if line.indent <= indent:
            remaining_paragraph_count -= line.starts_paragraph
            is_continuation = (
                any(unindented_details) or line.text[:1].islower() or BULLET.match(line.text)
            )
            if (
                remaining_paragraph_count < 0
                or not is_continuation
                or _is_title(line)
                or _is_closing_remark(line)
            ):
                return list(trailing_lines[:index])
    return list(trailing_lines)


def _is_closing_remark(line: Line) -> bool:
    return bool(chat.CLOSING_LINE.match(line.text))


def split_unmarked_lines(lines: Sequence[Line], diagnostics: ParseDiagnostics) -> list[str]:
    """Return one segment per line.

    The last line is dropped as a remark if it is the only separate paragraph and ends in ! or ?.
    """
    step_lines = list(
        dropwhile(lambda line: line.is_heading or chat.is_introduction(line.text), lines)
    )
    if step_lines:
        diagnostics.record_dropped(line.text for line in lines[: -len(step_lines)])
    paragraph_starts = [line.starts_paragraph for line in step_lines[1:]]
    is_separate_paragraph = (
        len(paragraph_starts) > 1 and paragraph_starts[-1] and not any(paragraph_starts[:-1])
    )
    if step_lines and (
        _is_closing_remark(step_lines[-1])
        or (is_separate_paragraph and step_lines[-1].text.endswith(("!", "?")))
    ):
        diagnostics.record_dropped([step_lines[-1].text])
        return [*(line.text for line in step_lines[:-1]), ""]
    return [line.text for line in step_lines or lines]


def split_bullets(line: str) -> list[str]:
    """Split a line that starts with a bullet at each repetition of that bullet."""
    if not (bullet := BULLET.match(line)):
        return [line]
    return re.split(rf"\s{re.escape(line[0])}\s", line[bullet.end() :])
