"""The few-shot tasks in other engines, with 8-bit weights. They run on the CPU."""

import os

import numpy as np
import torch

from few_shot import SAMPLING_OPTIONS, Engine, sum_log_probabilities
from workload import Workload


class CTranslate2(Engine):
    @staticmethod
    def convert_model(workload: Workload) -> None:
        from ctranslate2.converters import TransformersConverter

        converter = TransformersConverter(str(workload.get_model_directory("few-shot")))
        converter.convert(str(workload.directory / "ctranslate2"), quantization="int8")

    def load_model(self) -> None:
        import ctranslate2

        os.environ["CT2_USE_EXPERIMENTAL_PACKED_GEMM"] = "1"
        self.generator = ctranslate2.Generator(
            str(self.workload.directory / "ctranslate2"),
            compute_type="int8",
            intra_threads=torch.get_num_threads(),
        )
        self.static_prompt = self.tokenizer.convert_ids_to_tokens(self.prefix_ids)

    def sample_tokens(self, prompts, new_token_count, seed):
        results = self.generator.generate_batch(
            [self.tokenizer.tokenize(prompt) for prompt in prompts],
            static_prompt=self.static_prompt,
            include_prompt_in_result=False,
            max_length=new_token_count,
            sampling_temperature=SAMPLING_OPTIONS["temperature"],
            sampling_topk=SAMPLING_OPTIONS["top_k"],
            sampling_topp=SAMPLING_OPTIONS["top_p"],
        )
        return sum(len(result.sequences_ids[0]) for result in results)

    def score_pairs(self, pairs):
        """`score_batch` has no static prompt, so it recomputes the prefix for each pair."""
        encoded_pairs = [tuple(map(self.tokenizer.tokenize, pair)) for pair in pairs]
        sequences = [
            [*self.static_prompt, *context, *continuation]
            for context, continuation in encoded_pairs
        ]
        results = self.generator.score_batch(sequences, max_batch_size=2, max_input_length=0)
        return [
            sum(result.log_probs[-len(continuation) :])
            for result, (_, continuation) in zip(results, encoded_pairs, strict=True)
        ]


class LlamaCpp(Engine):
    """Each row is a sequence of one unified cache, and all share the prefix's entries."""

    MAX_SEQUENCES, CONTEXT_LENGTH = 64, 4096

    def load_model(self) -> None:
        import llama_cpp as api

        self.api = api
        api.llama_backend_init()
        model = api.llama_model_load_from_file(
            os.fsencode(self.workload.gguf_path), api.llama_model_default_params()
        )
        context_params = api.llama_context_default_params()
        context_params.n_ctx = context_params.n_batch = self.CONTEXT_LENGTH
        context_params.n_seq_max, context_params.kv_unified = 1 + self.MAX_SEQUENCES, True
        context_params.n_threads = context_params.n_threads_batch = torch.get_num_threads()
        self.context = api.llama_init_from_model(model, context_params)
        self.vocabulary_size = api.llama_vocab_n_tokens(api.llama_model_get_vocab(model))
        self.batch = api.llama_batch_init(self.CONTEXT_LENGTH, 0, self.MAX_SEQUENCES)
        self._decode_batch(
            [
                (token, index, [self.MAX_SEQUENCES], False)
                for index, token in enumerate(self.prefix_ids)
            ]
        )

    def sample_tokens(self, prompts, new_token_count, seed):
        api = self.api
        chain = api.llama_sampler_chain_init(api.llama_sampler_chain_default_params())
        for sampler in (
            api.llama_sampler_init_top_k(SAMPLING_OPTIONS["top_k"]),
            api.llama_sampler_init_temp(SAMPLING_OPTIONS["temperature"]),
            api.llama_sampler_init_top_p(SAMPLING_OPTIONS["top_p"], 1),
            api.llama_sampler_init_dist(seed),
        ):
            api.llama_sampler_chain_add(chain, sampler)
        sequences = [self.encode_text(prompt) for prompt in prompts]
        batch_indices = [
            index_range[-1]
            for index_range in self._prefill_sequences(
                sequences, [len(token_ids) - 1 for token_ids in sequences]
            )
        ]
        for step in range(1, new_token_count + 1):
            entries = []
            for row, (token_ids, batch_index) in enumerate(
                zip(sequences, batch_indices, strict=True)
            ):
                token_ids.append(api.llama_sampler_sample(chain, self.context, batch_index))
                entries.append(
                    (token_ids[-1], len(self.prefix_ids) + len(token_ids) - 1, [row], True)
                )
            if step < new_token_count:
                self._decode_batch(entries)
            batch_indices = range(len(sequences))
        return new_token_count * len(sequences)

    def score_pairs(self, pairs):
        encoded_pairs = [
            (self.encode_text(context), self.encode_text(continuation))
            for context, continuation in pairs
        ]
        index_ranges = self._prefill_sequences(
            [[*context, *continuation[:-1]] for context, continuation in encoded_pairs],
            [len(context) - 1 for context, _ in encoded_pairs],
        )
        return [
            sum_log_probabilities(self._get_logits(index_range[-len(continuation) :]), continuation)
            for index_range, (_, continuation) in zip(index_ranges, encoded_pairs, strict=True)
        ]

    def _prefill_sequences(
        self, sequences: list[list[int]], first_logit_indices: list[int]
    ) -> list[range]:
        """Prefill each distinct sequence after the prefix, and return its batch indices."""
        memory = self.api.llama_get_memory(self.context)
        entries, batch_indices = [], {}
        for row, (token_ids, first_logit_index) in enumerate(
            zip(sequences, first_logit_indices, strict=True)
        ):
            self.api.llama_memory_seq_rm(memory, row, -1, -1)
            self.api.llama_memory_seq_cp(memory, self.MAX_SEQUENCES, row, -1, -1)
            if tuple(token_ids) not in batch_indices:
                batch_indices[tuple(token_ids)] = range(len(entries), len(entries) + len(token_ids))
                rows = [
                    index for index, other_ids in enumerate(sequences) if other_ids == token_ids
                ]
                entries += [
                    (token, len(self.prefix_ids) + index, rows, index >= first_logit_index)
                    for index, token in enumerate(token_ids)
                ]
        self._decode_batch(entries)
        return [batch_indices[tuple(token_ids)] for token_ids in sequences]

    def _decode_batch(self, entries: list[tuple[int, int, list[int], bool]]) -> None:
        """Each entry is a token, its position, its rows, and whether its logits are needed."""
        batch = self.batch
        batch.n_tokens = len(entries)
        for index, (token, position, rows, needs_logits) in enumerate(entries):
            batch.token[index], batch.pos[index] = token, position
            batch.logits[index] = needs_logits
            batch.n_seq_id[index] = len(rows)
            for row_index, row in enumerate(rows):
                batch.seq_id[index][row_index] = row
        if status := self.api.llama_decode(self.context, batch):
            raise RuntimeError(f"llama_decode returned {status}")

    def _get_logits(self, batch_indices: range) -> torch.Tensor:
        rows = (
            self.api.llama_get_logits_ith(self.context, batch_index)
            for batch_index in batch_indices
        )
        arrays = [np.ctypeslib.as_array(row, (self.vocabulary_size,)) for row in rows]
        return torch.from_numpy(np.stack(arrays))
