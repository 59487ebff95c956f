"""Streaming posts from tables, and splitting them into sentences."""

import html
import re
from collections.abc import Iterator
from pathlib import Path

from sif.io.files import StrPath, find_input_files, get_format_suffix
from sif.io.tables import TABLE_SUFFIXES, read_table

TEXT_FIELDS = ("selftext", "text", "content", "body")
SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+|[\r\n]+")


def list_post_files(path: StrPath) -> list[Path]:
    """Skip .json files if there are other tables, because ConvoKit stores metadata in them."""
    files = find_input_files(path, TABLE_SUFFIXES)
    return [file for file in files if get_format_suffix(file) != ".json"] or files


def read_posts(path: StrPath) -> Iterator[tuple[str, str]]:
    """Yield the (id, text) of each post."""
    for file in list_post_files(path):
        for post in read_table(file, *(("id", field) for field in TEXT_FIELDS)):
            yield post["id"], next(post[field] for field in TEXT_FIELDS if field in post)


def split_sentences(post: str) -> list[str]:
    # Reddit's dumps encode & < > as HTML entities.
    return [sentence.strip() for sentence in SENTENCE_BREAK.split(html.unescape(post))]
