"""The data of the sentence browser: each response, with a word diff of its correction."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher

from sif.report.columns import TextRow
from sif.report.compression import compress_json

RESPONSE_FIELDS = ("generator", "method", "seed", "outcome", "prompt", "evidence")
TOKEN_PATTERN = re.compile(r"\w+|\W")

type Segment = tuple[str, str]
"""Aligned spans of the original and the relabeled text."""


def compress_responses(rows: Iterable[TextRow]) -> str:
    return compress_json(
        [
            {**{field: row[field] for field in RESPONSE_FIELDS}, "segments": _align_versions(row)}
            for row in rows
        ]
    )


def diff_words(text: str, relabeled: str) -> list[Segment]:
    """Align the two texts. Adjacent changed words form one segment."""
    original_tokens = TOKEN_PATTERN.findall(text)
    relabeled_tokens = TOKEN_PATTERN.findall(relabeled)
    matcher = SequenceMatcher(None, original_tokens, relabeled_tokens, autojunk=False)
    segments: list[Segment] = []
    for _, original_start, original_end, relabeled_start, relabeled_end in matcher.get_opcodes():
        removed_text = "".join(original_tokens[original_start:original_end])
        inserted_text = "".join(relabeled_tokens[relabeled_start:relabeled_end])
        if removed_text != inserted_text and len(segments) > 1 and segments[-1] == (" ", " "):
            removed_text = f"{segments[-2][0]} {removed_text}"
            inserted_text = f"{segments[-2][1]} {inserted_text}"
            del segments[-2:]
        segments.append((removed_text, inserted_text))
    return segments


def _align_versions(row: TextRow) -> list[Segment]:
    text, relabeled = row["text"], row["relabeled"]
    is_edited = row["outcome"] != "resampled" and text != relabeled
    return diff_words(text, relabeled) if is_edited else [(text, relabeled)]
