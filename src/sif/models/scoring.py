"""Log-probabilities of continuations under a causal language model."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from tqdm import tqdm

from sif.errors import SifError
from sif.io.files import StrPath
from sif.models import storage
from sif.models.batching import (
    Example,
    MicroBatcher,
    compute_logits_at,
    get_target_offsets,
    pad_sequences,
)
from sif.models.fast.prefix_cache import (
    MAX_FORWARD_TOKENS,
    Node,
    forward_trie_nodes,
    get_common_prefix_length,
    get_shared_prefix_length,
)
from sif.models.fast.prepacking import recover_fp32_logits
from sif.models.hub.loading import is_encoder_decoder
from sif.models.inference import LanguageModel
from sif.models.interfaces import Context
from sif.models.prompt_codec import PromptCodec


class Scorer:
    """A `LoglikelihoodFunction`. Up to rounding, a pair's scores are independent of other pairs."""

    def __init__(self, model_directory: StrPath) -> None:
        if is_encoder_decoder(model_directory):
            raise SifError(f"{model_directory} is an encoder-decoder. Scoring needs a causal LM.")
        self.lm = LanguageModel.get_shared_instance(model_directory)
        self._codec = PromptCodec(self.lm)

    @torch.inference_mode()
    def __call__(self, pairs: Sequence[tuple[Context, str]]) -> list[NDArray[np.float32]]:
        examples = self._encode_pairs(pairs)
        nonempty_examples = [example for example in examples if len(example) > example.start]
        score_examples = self._score_as_trie if self.lm.is_fast else self._score_padded
        with self.lm.model.get_output_embeddings().register_forward_hook(recover_fp32_logits):
            scores = iter(score_examples(nonempty_examples) if nonempty_examples else [])
        return [
            np.array(next(scores) if len(example) > example.start else [], np.float32)
            for example in examples
        ]

    def _encode_pairs(self, pairs: Sequence[tuple[Context, str]]) -> list[Example]:
        prompts = self._codec.encode_contexts([context for context, _ in pairs])
        continuations = storage.tokenize_texts(self.lm.tokenizer, [text for _, text in pairs])
        examples = []
        for (context, text), prompt_ids, continuation_ids in zip(
            pairs, prompts, continuations, strict=True
        ):
            examples.append(Example([*prompt_ids, *continuation_ids], start=len(prompt_ids)))
            if len(examples[-1]) > self.lm.max_positions:
                full_text = (context if isinstance(context, str) else context[-1].content) + text
                raise SifError(
                    f"The text that ends in {full_text[-60:]!r} has {len(examples[-1])} "
                    f"tokens, but the model's context length is {self.lm.max_positions}. "
                    "Shorten the text."
                )
        return examples

    def _score_as_trie(self, examples: Sequence[Example]) -> list[list[float]]:
        """Compute shared tokens once. Only one path of the trie is kept in the KV cache."""
        prefix_length = get_shared_prefix_length(
            [tuple(example.ids[: example.start]) for example in examples]
        )
        prefix = self.lm.prefix_cache.get_prefix(tuple(examples[0].ids[:prefix_length]))
        nodes, targets_by_example = _build_trie(examples, len(prefix.tokens))
        tokens_by_node = defaultdict(set)
        for targets in targets_by_example:
            for node_index, token in targets:
                tokens_by_node[node_index].add(token)

        log_probabilities: dict[tuple[int, int], float] = {}
        for node_indices in tqdm(_split_node_indices(len(nodes)), "scoring", delay=10, leave=False):
            chunk = [replace(nodes[i], needs_logits=i in tokens_by_node) for i in node_indices]
            logits, prefix = forward_trie_nodes(self.lm.model, prefix, chunk)
            scored_nodes = [i for i in node_indices if i in tokens_by_node]
            row_by_node = {node_index: row for row, node_index in enumerate(scored_nodes)}
            chunk_targets = [(i, token) for i in scored_nodes for token in tokens_by_node[i]]
            rows = [row_by_node[node_index] for node_index, _ in chunk_targets]
            tokens = [token for _, token in chunk_targets]
            scores = self._compute_log_probabilities(logits)[rows, tokens].tolist()
            log_probabilities.update(zip(chunk_targets, scores, strict=True))
        return [[log_probabilities[key] for key in targets] for targets in targets_by_example]

    def _score_padded(self, examples: Sequence[Example]) -> list[list[float]]:
        batcher = MicroBatcher.from_model(self.lm.model)
        scores: dict[int, Tensor] = {}

        def score_batches() -> None:
            for indices in batcher.split_batches([len(example) for example in examples]):
                batch = [examples[i] for i in indices]
                ids, mask = pad_sequences([example.ids for example in batch], 0)  # (rows, tokens)
                target_mask = (mask.bool() & (get_target_offsets(batch, ids) >= 0))[:, 1:]
                inputs = {"input_ids": ids[:, :-1], "attention_mask": mask[:, 1:]}
                logits, _ = compute_logits_at(self.lm.model, target_mask, use_cache=False, **inputs)
                target_ids = ids[:, 1:][target_mask][:, None]
                target_scores = self._compute_log_probabilities(logits).gather(1, target_ids)[:, 0]
                target_counts = target_mask.sum(dim=1).tolist()
                scores.update(zip(indices, target_scores.split(target_counts), strict=True))

        batcher.retry_on_oom(score_batches)
        return [scores[i].tolist() for i in range(len(examples))]

    def _compute_log_probabilities(self, logits: Tensor) -> Tensor:
        return self.lm.check_logits(logits).log_softmax(dim=1)


def _build_trie(
    examples: Sequence[Example], prefix_length: int
) -> tuple[list[Node], list[list[tuple[int, int]]]]:
    """Return the trie of the tokens after `prefix_length`, and each example's targets.

    Nodes are in depth-first order. A target is (index of the predicting node, token id).
    """
    nodes: list[Node] = []
    targets_by_example: list[list[tuple[int, int]]] = [[] for _ in examples]
    path: list[int] = []
    previous_suffix: tuple[int, ...] = ()
    for suffix, index in sorted(
        (tuple(example.ids[prefix_length:-1]), i) for i, example in enumerate(examples)
    ):
        del path[get_common_prefix_length([previous_suffix, suffix]) :]
        for depth in range(len(path), len(suffix)):
            path.append(len(nodes))
            nodes.append(Node(suffix[depth], prefix_length + depth))
        ids, target_start = examples[index].ids, examples[index].start
        targets_by_example[index] = list(
            zip(path[target_start - prefix_length - 1 :], ids[target_start:], strict=True)
        )
        previous_suffix = suffix
    return nodes, targets_by_example


def _split_node_indices(node_count: int) -> list[list[int]]:
    """Return equal chunks of node indices, since even a short forward pass reads all weights."""
    chunk_count = math.ceil(node_count / MAX_FORWARD_TOKENS)
    return [chunk.tolist() for chunk in np.array_split(np.arange(node_count), chunk_count)]
