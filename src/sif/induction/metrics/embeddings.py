"""A cache of a fold's reference embeddings, shared by all of its scoring jobs."""

import json
from collections.abc import Iterable, Sequence
from functools import wraps

import numpy as np
from numpy.typing import NDArray

from sif.induction.paraphrases import EmbedFunction, normalize_event
from sif.induction.script import Script
from sif.io.files import StrPath, atomic_write


def write_embeddings(path: StrPath, references: Iterable[Script], embed: EmbedFunction) -> None:
    texts = sorted({normalize_event(event) for script in references for event in script.events})
    with atomic_write(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, texts=json.dumps(texts), vectors=embed(texts))


def add_embedding_cache(path: StrPath, embed: EmbedFunction) -> EmbedFunction:
    """Wrap `embed`, so that it encodes only the texts that are not in the file at `path`."""
    with np.load(path) as archive:
        vector_by_text = dict(
            zip(json.loads(archive["texts"].item()), archive["vectors"], strict=True)
        )

    @wraps(embed)  # preserves `embed.tokenizer`, which input validation uses
    def embed_with_cache(texts: Sequence[str]) -> NDArray[np.float32]:
        uncached_texts = [text for text in texts if text not in vector_by_text]
        vector_by_text.update(zip(uncached_texts, vectors := embed(uncached_texts), strict=True))
        return np.array([vector_by_text[text] for text in texts]) if texts else vectors

    return embed_with_cache
