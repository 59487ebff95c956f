"""Selecting the script from a text that also lists ingredients, tips or alternative methods."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from sif.induction.parsing.diagnostics import ParseDiagnostics
from sif.induction.parsing.lines import BULLET, Line
from sif.induction.parsing.numbering import DIGIT_NUMBERINGS, LABEL_NUMBERINGS

QUALIFIERS = (
    r"(?:(?:the|a few|some|list of|required|necessary|optional|additional|extra|dry|wet|main|basic"
    r"|helpful|useful|important|safety|pro|general|final|common|cooking|kitchen) ){0,3}"
)
REQUIREMENT_PHRASE = r"you(?:.ll| will)? need(?: the following(?! steps)(?: \w+)?)?"
SUPPLEMENT_HEADING = re.compile(
    rf"\W*(?:{QUALIFIERS}(?:ingredients?|materials?|tools|supplies|equipment|utensils|reagents"
    r"|items|requirements|prerequisites|shopping list|tips?|notes?|warnings?|precautions"
    r"|variations|mistakes|troubleshooting|references|sources)"
    r"(?: (?:needed|required|list|you(?:.ll| will)? need|(?:and|&|for|to) [^.:]{1,40}))?"
    rf"|(?:what |things )?{REQUIREMENT_PHRASE}"
    rf"|[^:]{{0,80}}(?:, |here(?:.s| is) what ){REQUIREMENT_PHRASE}(?=:))"
    r"(?: \([^()]*\))?:?",
    re.IGNORECASE,
)
INSTRUCTIONS_HEADING = re.compile(
    r"\W*(?:step.by.step )?(?:instructions|directions|steps|method|procedure|preparation):?", re.I
)
INLINE_INSTRUCTIONS = re.compile(r"(?<=\s)(?:instructions|directions|steps|method):", re.I)
METHOD = r"(?:method|option|approach|way|version|variation|technique)"
ALTERNATIVE_HEADING = re.compile(
    rf"\W*(?:{METHOD} #?(?:[2-9b]|two|ii)\b|(?:another|second) {METHOD}\b|alternat(?:iv|e )"
    r"|or\b(?:.*:|\W*)$)",
    re.IGNORECASE,
)
METHOD_HEADING = re.compile(
    rf"\W*(?:using|by|with|without|via)\b[^.]*$|[^.:]{{1,40}} {METHOD}(?: \([^()]*\))?:?$", re.I
)
MULTIPLE_METHODS_PHRASE = re.compile(
    rf"\b(?:two|three|four|few|several)(?: \w+)? {METHOD}e?s\b", re.I
)


class Section(NamedTuple):
    lines: list[Line]
    """The first is the heading, if the section has one."""
    is_inside_list: bool
    """The next numbered line continues a list, so the section is part of a step."""


def remove_inline_supplement(line: str, diagnostics: ParseDiagnostics) -> str:
    """Return the steps of a one-line text like "Tools: 1. a saw 2. glue Steps: 1. cut"."""
    heading = line.partition(":")[0]
    if SUPPLEMENT_HEADING.fullmatch(heading) and (match := INLINE_INSTRUCTIONS.search(line)):
        diagnostics.record_dropped([line[: match.end()]])
        return line[match.end() :]
    return line


def select_script_lines(lines: Sequence[Line], diagnostics: ParseDiagnostics) -> list[Line]:
    sections = _remove_supplements(_split_sections(lines), diagnostics)
    if (index := _find_second_method(sections)) is not None:
        sections, diagnostics.has_alternatives = sections[:index], True
    return [line for section in sections for line in section.lines]


def _get_number(line: Line) -> int | None:
    markers = (
        numbering.match_prefix(line.text) for numbering in (*LABEL_NUMBERINGS, *DIGIT_NUMBERINGS)
    )
    return next((marker.number for marker in markers if marker), None)


def _get_list_type(line: Line) -> str | None:
    if _get_number(line) is not None:
        return "numbered"
    return "bulleted" if BULLET.match(line.text) else None


def _has_heading(lines: Sequence[Line], pattern: re.Pattern[str]) -> bool:
    return bool(pattern.fullmatch(lines[0].text)) and not _get_list_type(lines[0])


def _split_sections(lines: Sequence[Line]) -> list[Section]:
    max_indent = min((line.indent for line in lines), default=0) + 1
    groups: list[list[Line]] = []
    for line in lines:
        if not groups or (line.indent <= max_indent and _is_section_start(line, groups[-1])):
            groups.append([])
        groups[-1].append(line)
    sections, next_number = [], 0
    for group in reversed(groups):
        numbers = (_get_number(line) for line in group if line.indent <= max_indent)
        next_number = next((number for number in numbers if number is not None), next_number)
        sections.append(Section(group, next_number > 1))
    return sections[::-1]


def _is_section_start(line: Line, section: Sequence[Line]) -> bool:
    has_body = len(section) > 1
    if (number := _get_number(line)) is not None:
        return line.is_heading or (has_body and number <= 1)
    if BULLET.match(line.text):
        return False
    return bool(
        line.is_heading
        or line.text.endswith(":")
        or (has_body and line.starts_paragraph)
        or SUPPLEMENT_HEADING.fullmatch(line.text)
        or INSTRUCTIONS_HEADING.fullmatch(line.text)
        or ALTERNATIVE_HEADING.match(line.text)
    )


def _remove_supplements(sections: list[Section], diagnostics: ParseDiagnostics) -> list[Section]:
    """Remove the lists of ingredients, tools and tips, unless no steps would remain."""
    supplement_indices = {
        index
        for index, section in enumerate(sections)
        if _has_heading(section.lines, SUPPLEMENT_HEADING) and not section.is_inside_list
    }
    if not supplement_indices:
        return sections
    for index, section in enumerate(sections):
        if _has_heading(section.lines, INSTRUCTIONS_HEADING):
            # Include subsections, such as "For the dough:".
            supplement_indices.update(range(min(supplement_indices), index))
            break
    remaining_sections = [
        section for index, section in enumerate(sections) if index not in supplement_indices
    ]
    lines = [line for section in remaining_sections for line in section.lines]
    has_steps = any(map(_get_list_type, lines)) or any(
        len(section.lines) > 2 or _has_heading(section.lines, INSTRUCTIONS_HEADING)
        for section in remaining_sections
    )
    if not has_steps:
        return sections
    diagnostics.record_dropped(
        line.text for index in sorted(supplement_indices) for line in sections[index].lines
    )
    return remaining_sections


def _find_second_method(sections: Sequence[Section]) -> int | None:
    """Return the index of the first section that replaces an earlier list of the same type."""
    list_types = [
        next(filter(None, map(_get_list_type, section.lines)), None) for section in sections
    ]
    earlier_types: set[str | None] = set()
    has_method_heading = has_multiple_methods = False
    for index, section in enumerate(sections):
        heading = "" if _get_list_type(section.lines[0]) else section.lines[0].text
        # A description may come between the heading and its list.
        list_type = next(filter(None, list_types[index : index + 3]), None)
        if heading and list_type and list_type in earlier_types and not section.is_inside_list:
            is_parallel = has_multiple_methods or (
                has_method_heading and METHOD_HEADING.match(heading)
            )
            if is_parallel or ALTERNATIVE_HEADING.match(heading):
                return index
        if not any(earlier_types):
            has_method_heading |= bool(METHOD_HEADING.match(heading))
            has_multiple_methods |= bool(MULTIPLE_METHODS_PHRASE.search(heading))
        earlier_types.add(list_types[index])
    return None
