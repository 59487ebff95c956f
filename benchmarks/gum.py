"""GUM's sentences and gold connectives, from the CoNLL-U files of DISRPT."""

from collections.abc import Iterator
from pathlib import Path

from sif.connectives.extraction.spans import ConnectiveSpan
from sif.connectives.relations import LEXICON


def read_sentences(path: str) -> Iterator[tuple[dict[str, str], list[ConnectiveSpan]]]:
    """Yield each row (`text`, and its predecessor as `prompt`) and its gold connectives."""
    prompt = ""
    for block in Path(path).read_text(encoding="utf-8").split("\n\n"):
        text, offsets = _detokenize_sentence(
            [line.split("\t") for line in block.splitlines() if "\t" in line]
        )
        if "# newdoc" in block:
            prompt = ""
        if any(map(str.isalpha, text)):  # some documents are redacted
            spans = (ConnectiveSpan(start, end, text[start:end].lower()) for start, end in offsets)
            yield (
                {"prompt": prompt, "text": text},
                [span for span in spans if span.connective in LEXICON],
            )
            prompt = text


def _detokenize_sentence(tokens: list[list[str]]) -> tuple[str, list[tuple[int, int]]]:
    text, offsets, multiword_range = "", [], range(0)
    for token_id, word, *_, misc_field in tokens:
        if "-" in token_id:  # "do" and "n't" are two tokens of one word
            multiword_range = range(*map(int, token_id.split("-")))
        elif token_id.isdigit():
            if "Conn=B" in misc_field:
                offsets.append((len(text), len(text) + len(word)))
            elif "Conn=I" in misc_field and offsets:
                offsets[-1] = offsets[-1][0], len(text) + len(word)
            text += word + (
                "" if int(token_id) in multiword_range or "SpaceAfter=No" in misc_field else " "
            )
    return text.strip(), offsets
