"""Sentence embeddings, from sentence-transformers."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sentence_transformers import SentenceTransformer

from sif.errors import SifError
from sif.io.files import StrPath
from sif.models import storage
from sif.models.device import get_device_config

MAX_SENTENCE_TOKENS = 128
BATCH_SIZE = 128


class Embedder:
    """Uses the model's pooling config, or mean pooling for a plain encoder."""

    def __init__(self, model: SentenceTransformer) -> None:
        model.max_seq_length = min(model.max_seq_length or MAX_SENTENCE_TOKENS, MAX_SENTENCE_TOKENS)
        self.model = model
        self.tokenizer: storage.Tokenizer = model.tokenizer
        self._dimension = model.get_embedding_dimension() or 0
        self._cache: dict[str, NDArray[np.float32]] = {}

    @classmethod
    def from_directory(cls, model_directory: StrPath) -> Self:
        _check_modules(Path(model_directory))
        model = SentenceTransformer(
            str(model_directory),
            device=str(get_device_config().device),
            local_files_only=True,
            model_kwargs={"dtype": get_device_config().dtype},
            processor_kwargs={"split_special_tokens": True},  # never parse them in input text
        )
        if model.tokenizer.pad_token_id is None:
            raise SifError(
                f"{model_directory} is not a sentence encoder. "
                "Specify one such as all-MiniLM-L6-v2."
            )
        return cls(model)

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return unit vectors (texts, dimension). Embeddings are cached by text."""
        if uncached_texts := [text for text in dict.fromkeys(texts) if text not in self._cache]:
            vectors = self.model.encode(
                uncached_texts, batch_size=BATCH_SIZE, show_progress_bar=False
            )
            # Normalize in fp32: in bf16, a vector's cosine similarity with itself is not 1.
            vectors = vectors.astype(np.float32)
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
            self._cache.update(zip(uncached_texts, vectors, strict=True))
        return np.array([self._cache[text] for text in texts], np.float32).reshape(
            -1, self._dimension
        )


def _check_modules(model_directory: Path) -> None:
    """Raise if a subdirectory listed in modules.json, such as the pooling config, is missing."""
    modules_path = model_directory / "modules.json"
    for module in json.loads(modules_path.read_bytes()) if modules_path.exists() else ():
        if (
            not module["type"].endswith("Normalize")
            and not (model_directory / module["path"]).is_dir()
        ):
            raise SifError(
                f"{model_directory} lacks the directory {module['path']}. Copy the whole model, "
                "or download it again (in a run: --forcerun fetch_model)."
            )
