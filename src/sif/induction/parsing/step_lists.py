"""Parsing a list of steps, from a table field or from an LM's completion."""

import re
from itertools import zip_longest

from sif.induction.parsing import chat, lines
from sif.induction.parsing.diagnostics import ParseDiagnostics
from sif.induction.parsing.graphs import parse_graph
from sif.induction.parsing.literals import LITERAL_BLOCK, LITERAL_START, parse_list_literal
from sif.induction.parsing.markup import replace_layout_tags
from sif.induction.parsing.numbering import (
    DIGIT_NUMBERINGS,
    LABEL_NUMBERINGS,
    NUMBERINGS,
    PERIOD_NUMBERING,
    Marker,
)
from sif.induction.parsing.sections import remove_inline_supplement, select_script_lines
from sif.models.reasoning import remove_reasoning

EVENT_TAG = re.compile("<[BE]EVENT>", re.IGNORECASE)
LINE_END = re.compile(r"\r\n?|\N{LINE SEPARATOR}")
MAX_REMARK_LINES = 3
"""If more lines surround a code block that has no list, those lines are the steps."""


def split_script(text: str, diagnostics: ParseDiagnostics | None = None) -> list[str]:
    """Return the events of a list of steps, or of a script with the AllTokens prompt's tags."""
    segments = EVENT_TAG.split(text) if EVENT_TAG.search(text) else split_steps(text, diagnostics)
    return [event for segment in segments if (event := segment.strip())]


def split_steps(text: str, diagnostics: ParseDiagnostics | None = None) -> list[str]:
    """Return the steps, which may be empty. The last segment extends to the end of `text`.

    If a length limit truncated `text`, only the last segment can therefore be a fragment.
    `diagnostics` receives what was dropped or is ambiguous.
    """
    diagnostics = diagnostics or ParseDiagnostics()
    parts = chat.FENCE.split(remove_reasoning(LINE_END.sub("\n", text)))
    prose_blocks, code_blocks = parts[::2], parts[1::2]
    if not code_blocks:
        return _parse_block(parts[0], diagnostics)
    if _is_code_in_steps("".join(code_blocks), prose_blocks[0], "".join(prose_blocks[1:])):
        return _parse_document(_inline_code_blocks(prose_blocks, code_blocks), diagnostics)
    diagnostics.record_dropped(prose_blocks)
    return _parse_block("".join(code_blocks), diagnostics) + [""] * (
        len(prose_blocks) > len(code_blocks)
    )


def split_numbered_steps(text: str) -> list[str]:
    """Like `split_steps`, but split only at `1.` markers, and drop no other text."""
    text = text.strip()
    return _split_at_markers(PERIOD_NUMBERING.find_markers(text), text)


def _has_list(text: str) -> bool:
    text = chat.remove_emphasis(text).strip()
    return bool(lines.find_numbered_items(lines.parse_lines(text))) or _is_step_numbering(
        _find_inline_markers(text), text
    )


def _is_code_in_steps(block: str, text_before: str, text_after: str) -> bool:
    """Whether the steps are in the text around `block`, and not in `block` itself."""
    if _has_list(text_before):
        return True
    if _has_list(block):
        return False
    parsed_lines, items = (
        lines.parse_lines(text_before + text_after),
        parse_list_literal(block.strip()),
    )
    block_length = len(lines.parse_lines(block) if items is None else items)
    if block_length > 1 and not lines.BULLET.match(text_before.strip().rpartition("\n")[2]):
        return items is None and (_has_list(text_after) or len(parsed_lines) > MAX_REMARK_LINES)
    return (
        bool(lines.find_numbered_items(parsed_lines) or lines.find_bulleted_items(parsed_lines))
        or len(parsed_lines) > 2
    )


def _inline_code_blocks(prose_blocks: list[str], code_blocks: list[str]) -> str:
    """Append each code block to the line before it, so that no code is parsed as a list."""
    return "".join(
        f"{_remove_markup(prose).rstrip()} {' '.join(code.split())}"
        for prose, code in zip_longest(prose_blocks, code_blocks, fillvalue="")
    )


def _remove_markup(text: str) -> str:
    return chat.remove_emphasis(replace_layout_tags(text))


def _parse_block(text: str, diagnostics: ParseDiagnostics) -> list[str]:
    literal, context = text.strip(), []
    if (block := LITERAL_BLOCK.search(text)) and chat.is_introduction(text[: block.start()]):
        context = [text[: block.start()], text[block.end() :]]
        literal = "" if _is_code_in_steps(block[0], *context) else block[0]
    if (items := parse_list_literal(literal)) is not None:
        diagnostics.record_dropped(context)
        return [*_parse_items(items, diagnostics), ""]
    if LITERAL_START.match(text.strip()):  # a malformed literal, whose lines are not events
        return [text.strip()]
    if (events := parse_graph(text, diagnostics)) is not None:
        return [*events, ""]
    return _parse_document(_remove_markup(text), diagnostics)


def _parse_items(items: list[str], diagnostics: ParseDiagnostics) -> list[str]:
    """The items of a literal list are events, edges or whole responses."""
    if len(items) == 1:
        (text,) = items
        has_layout = "\n" in text.strip() or _has_list(text) or lines.BULLET.match(text)
        if has_layout or remove_reasoning(text) != text or parse_list_literal(text.strip()):
            return split_steps(text, diagnostics)
    elif items and all(map(_is_whole_script, items)):
        diagnostics.has_alternatives = True
        return split_steps(items[0], diagnostics)
    return parse_graph("\n".join(items), diagnostics) or _remove_item_markers(items, diagnostics)


def _is_whole_script(text: str) -> bool:
    text = chat.remove_emphasis(text).strip()
    markers = _find_inline_markers(text)
    if [marker.number for marker in markers[:2]] != [1, 2]:
        return False
    return not markers[0].start or bool(chat.GREETING.match(text))


def _remove_item_markers(items: list[str], diagnostics: ParseDiagnostics) -> list[str]:
    """Return one event per item, without its number or bullet."""
    items = [chat.remove_emphasis(item.strip()) for item in items]
    parsed_lines = [lines.Line(0, item, False, False) for item in items]
    text_by_index = {item.line_index: item.text for item in lines.find_numbered_items(parsed_lines)}
    events = [
        lines.remove_prefix(lines.BULLET, text_by_index.get(index, item))
        for index, item in enumerate(items)
    ]
    if text_by_index and 0 not in text_by_index and chat.is_introduction(items[0]):
        diagnostics.record_dropped([events.pop(0)])
    return events


def _parse_document(text: str, diagnostics: ParseDiagnostics) -> list[str]:
    parsed_lines = lines.parse_lines(text)
    script_lines = select_script_lines(parsed_lines, diagnostics)
    if len(script_lines) < len(parsed_lines):
        text = lines.join_lines(script_lines)
    elif len(parsed_lines) == 1:
        text = remove_inline_supplement(text, diagnostics)
    segments = chat.remove_closing_remark(_parse_prose(text, diagnostics), diagnostics)
    return (
        [*segments, ""] if parsed_lines and script_lines[-1] is not parsed_lines[-1] else segments
    )


def _parse_prose(text: str, diagnostics: ParseDiagnostics) -> list[str]:
    parsed_lines, text = lines.parse_lines(text), text.strip()
    markers = _find_inline_markers(text)
    if len(parsed_lines) > 1:
        if items := lines.find_numbered_items(parsed_lines):
            if not _has_inline_items(markers, items, text):
                return lines.split_at_items(parsed_lines, items, diagnostics)
        elif items := lines.find_bulleted_items(parsed_lines):
            return lines.split_at_items(parsed_lines, items, diagnostics)
        elif not _is_step_numbering(markers, text):
            segments = lines.split_unmarked_lines(parsed_lines, diagnostics)
            return [part for segment in segments for part in lines.split_bullets(segment)]
    if lines.BULLET.match(text):
        return lines.split_bullets(text)
    return _split_inline_list(markers, text, diagnostics)


def _find_inline_markers(text: str) -> list[Marker]:
    """Return the markers of the numbering that starts `text`, or else the longest sequence."""
    for numbering in NUMBERINGS:
        if first_marker := numbering.match_prefix(text):
            markers = numbering.find_markers(text)
            is_unambiguous = numbering in (*LABEL_NUMBERINGS, *DIGIT_NUMBERINGS) or len(markers) > 1
            if numbering is PERIOD_NUMBERING or (first_marker.number <= 1 and is_unambiguous):
                return markers
    chains = (numbering.find_markers(text) for numbering in NUMBERINGS)
    numbered_chains = [
        chain
        for chain in chains
        if len(chain) > 1 and chain[0].number <= 1 and chain[1].number <= 2
    ]
    return max([*numbered_chains, PERIOD_NUMBERING.find_markers(text)], key=len)


def _is_step_numbering(markers: list[Marker], text: str) -> bool:
    """Whether the markers number steps, unlike the 1 in "go to gate 1. Then wait"."""
    if not markers:
        return False
    text_before = text[: markers[0].start]
    is_single_line = len(markers) > 1 and "\n" not in text[markers[0].start : markers[1].start]
    return (
        not text_before
        or text_before.endswith("\n")
        or chat.is_introduction(text_before)
        or is_single_line
    )


def _has_inline_items(markers: list[Marker], items: list[lines.ListItem], text: str) -> bool:
    """Whether the list has markers in the middle of lines, as in hard-wrapped text."""
    line_start_numbers = {item.number for item in items}
    inline_markers = [
        marker
        for marker in markers
        if marker.number not in line_start_numbers
        and any(map(str.isalpha, text[text.rfind("\n", 0, marker.start) + 1 : marker.start]))
    ]
    return 2 * len(inline_markers) > len(items) or (
        bool(inline_markers) and not lines.is_consecutive(items)
    )


def _split_inline_list(
    markers: list[Marker], text: str, diagnostics: ParseDiagnostics
) -> list[str]:
    """Split at `markers`. Text before the first is an event, unless it is an introduction."""
    segments = _split_at_markers(markers, text)
    if markers and markers[0].number <= 1 and chat.is_introduction(segments[0]):
        diagnostics.record_dropped(segments[:1])
        segments[0] = ""
    diagnostics.has_restart = lines.has_restart([marker.number for marker in markers])
    is_labeled = len(markers) > 1 and not text[markers[0].start].isdigit()
    # proScript's format separates labeled steps with semicolons.
    if is_labeled and all(segment.endswith(";") for segment in segments[1:-1]):
        segments = [segment.removesuffix(";") for segment in segments]
    return segments


def _split_at_markers(markers: list[Marker], text: str) -> list[str]:
    start_offsets = [0, *(marker.end for marker in markers)]
    end_offsets = [*(marker.start for marker in markers), len(text)]
    return [text[start:end].strip() for start, end in zip(start_offsets, end_offsets, strict=True)]
