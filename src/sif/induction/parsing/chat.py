"""Removing Markdown, greetings and closing remarks from a chat model's response."""

import re

from sif.induction.parsing.diagnostics import ParseDiagnostics

FENCE = re.compile(r"^[ \t]*(?:```|~~~)[\w+-]*[ \t]*$", re.MULTILINE)
# Code spans, dunder names, paths, globs and `**kwargs` contain no emphasis.
EMPHASIS = re.compile(
    r"`[^`\n]+`|\b__[a-z][a-z0-9_]*__\b"
    r"|(?<![A-Za-z0-9/])(\*\*)(?=[^\s/])((?:[^*\n]|(?<= )\*(?= ))+)(?!(?<=[^:.] )\*\*\w)\*\*"
    r"|(?<![\w*/])(\*)(?=[^\s./])([^*\n]+)(?<=[^\s/])\*(?!\.?\w)"
    r"|(?<![\w/])(__?)(?=\S)([^_\n]+)(?<=\S)\5(?![./]?\w)"
)
HORIZONTAL_RULE = re.compile(r"\s*(?:[-*_=]\s*){3,}")
GREETING = re.compile(
    r"(?:sure|certainly|of course|absolutely)(?: thing)?(?:[!,.]|$)"
    r"|(?:here|below)(?:.s| is| are)\b.*\b(?:steps?|list|script|guide|how|events|plan)\b"
    r"|i(?:.d| would|.m| am)(?: be)? (?:happy|glad) to\b",
    re.IGNORECASE,
)
ANNOUNCEMENT = re.compile(r"\b(?:these|the following)(?: \w+)? steps[.!]$", re.IGNORECASE)
CLOSING_PHRASE = r"(?:i )?hope (?:this|that|these)\b.{0,20}\bhelp|(?:please )?let me know\b"
CLOSING_LINE = re.compile(
    rf"{CLOSING_PHRASE}|would you like me\b|feel free to (?:ask|reach|let)\b", re.IGNORECASE
)
CLOSING_SENTENCE = re.compile(
    rf"(?<=[.!?])\s?(?:{CLOSING_PHRASE})|\n(?:{CLOSING_LINE.pattern}|enjoy\b|good luck|have fun)",
    re.IGNORECASE,
)


def remove_emphasis(text: str) -> str:
    for _ in range(2):  # italics may be nested in bold
        text = EMPHASIS.sub(lambda match: match[2] or match[4] or match[6] or match[0], text)
    return text


def is_introduction(text: str) -> bool:
    """Whether `text`, which precedes a list, is an introduction and not an event."""
    text = text.strip()
    is_title = text.endswith((":", "\N{FULLWIDTH COLON}")) or text.startswith("# ")
    return is_title or bool(GREETING.match(text) or ANNOUNCEMENT.search(text))


def remove_closing_remark(segments: list[str], diagnostics: ParseDiagnostics) -> list[str]:
    """Replace a closing remark in the last segment with an empty final segment."""
    if not (remark := CLOSING_SENTENCE.search(last_segment := segments[-1])):
        return segments
    diagnostics.record_dropped([last_segment[remark.start() :]])
    return [*segments[:-1], last_segment[: remark.start()].strip(), ""]
