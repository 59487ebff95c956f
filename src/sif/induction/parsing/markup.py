"""Replacing HTML layout tags, while preserving tags that are part of a step's text."""

import re

from sif.models.reasoning import LIST_MARKER

LIST_TAG = re.compile(r"</?(?:ol|ul|li)(?: [^<>]*)?>", re.IGNORECASE)
LIST_START = re.compile(r"(?:^ *|<[ou]l(?: [^<>]*)?>\s*)<li\b|<li>[^<]*</li>", re.I | re.MULTILINE)
BREAK_TAG = re.compile(r"<br ?/?> *", re.IGNORECASE)
ARTICLE = re.compile(r"\b(?:an?|the) $", re.IGNORECASE)


def replace_layout_tags(text: str) -> str:
    """Replace the tags of an HTML list, and each `<br>` between steps, with newlines."""
    if (list_start := LIST_START.search(text)) and not LIST_MARKER.search(
        text, 0, list_start.start()
    ):
        text = LIST_TAG.sub("\n", text)
    has_other_separators = "\n" in text.strip() or bool(LIST_MARKER.search(text))

    def replace_break(tag: re.Match[str]) -> str:
        text_before = text[max(0, tag.start() - 5) : tag.start()]
        text_after = text[tag.end() : tag.end() + 10]
        ends_step = text_after[:1] in ("", "\n") or LIST_MARKER.match(text_after)
        is_inside_step = text_before.endswith(" ") and has_other_separators and not ends_step
        is_quoted = text_before.endswith(("`", '"', "'")) and text_after.startswith(text_before[-1])
        return tag[0] if is_inside_step or is_quoted or ARTICLE.search(text_before) else "\n"

    return BREAK_TAG.sub(replace_break, text)
