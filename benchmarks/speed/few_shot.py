"""Sampling and scoring after a shared prefix: the tasks, and the `sif` and `stock` engines.

Each engine prefills the prefix before timing starts, as a run does once for all its scenarios.
"""

import copy
import random
from itertools import cycle, islice, permutations, takewhile

import numpy as np
import torch
import transformers

from sif.config.models import SamplingConfig
from sif.induction.metrics.critic import Critic
from sif.induction.parsing import join_numbered_steps
from sif.induction.script import group_by_scenario
from sif.induction.stages.verified import likelihood
from sif.induction.stages.verified.order import move_misplaced_events
from sif.models.batching import pad_sequences
from sif.models.device import get_device_config
from sif.models.generation import Sampler
from sif.models.interfaces import Context, GenerationRequest
from sif.models.scoring import Scorer
from timing import measure_rates
from workload import Timing, Workload

SAMPLING_OPTIONS = {"temperature": 0.7, "top_k": 50, "top_p": 0.9}
EXAMPLE_COUNT = 6
SAMPLES_PER_SCENARIO = 8
NEW_TOKEN_COUNT = 32
TIMEOUT_SECONDS = 10  # no repeat starts after this time


class Engine:
    """An inference engine. Its inputs follow `prefix_text`, by default few-shot examples."""

    def __init__(self, workload: Workload, prefix_text: str = "") -> None:
        self.workload = workload
        self.model_directory = workload.get_model_directory("few-shot")
        scripts = [script for script in workload.fold.train if 8 <= len(script.events) <= 10]
        example_scripts = [group[0] for group in group_by_scenario(scripts).values()]
        self.prefix_text = prefix_text or "Everyday activities, and their steps." + "".join(
            f"{_format_prompt(script.scenario)} {join_numbered_steps(script.events)}"
            for script in example_scripts[:EXAMPLE_COUNT]
        )
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(self.model_directory)
        bos_token_id = self.tokenizer.bos_token_id
        self.prefix_ids = [self.tokenizer.eos_token_id if bos_token_id is None else bos_token_id]
        self.prefix_ids += self.encode_text(self.prefix_text)
        self.load_model()

    def encode_text(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False)

    def compute_loglikelihoods(self, pairs: list[tuple[str, str]]) -> np.ndarray:
        """Adapt `score_pairs` to a `LoglikelihoodFunction`, whose contexts include the prefix."""
        suffix_pairs = [(context.removeprefix(self.prefix_text), text) for context, text in pairs]
        return np.array(self.score_pairs(suffix_pairs))[:, None]

    def load_model(self) -> None:
        raise NotImplementedError

    def sample_tokens(self, prompts: list[str], new_token_count: int, seed: int) -> int:
        """Return the number of generated tokens."""
        raise NotImplementedError

    def score_pairs(self, pairs: list[tuple[str, str]]) -> list[float]:
        """Return the log-probability of each (context, continuation) pair's continuation."""
        raise NotImplementedError


class SifEngine(Engine):
    def load_model(self) -> None:
        self.scorer = Scorer(self.model_directory)
        self.sampler = Sampler(
            self.model_directory, SamplingConfig(**SAMPLING_OPTIONS, max_new_tokens=1)
        )

    def sample_tokens(self, prompts, new_token_count, seed):
        self.sampler.settings = SamplingConfig(**SAMPLING_OPTIONS, max_new_tokens=new_token_count)
        requests = [
            GenerationRequest(self.prefix_text + prompt, 1000 * seed + index)
            for index, prompt in enumerate(prompts)
        ]
        completions = self.sampler(requests)
        return sum(
            new_token_count if completion.cut_off else len(self.encode_text(completion.text))
            for completion in completions
        )

    def score_pairs(self, pairs):
        scores = self.scorer([(self.prefix_text + context, text) for context, text in pairs])
        return [float(token_scores.sum()) for token_scores in scores]


class StockEngine(Engine):
    """Copies the prefix's KV cache to each row, as the `transformers` documentation advises."""

    @torch.inference_mode()
    def load_model(self) -> None:
        auto_class, device = transformers.AutoModelForCausalLM, get_device_config().device
        self.model = auto_class.from_pretrained(
            self.model_directory, dtype=get_device_config().dtype
        ).to(device)
        self.cache = transformers.DynamicCache(config=self.model.config)
        self.model(torch.tensor([self.prefix_ids], device=device), cache=self.cache, use_cache=True)

    @torch.inference_mode()
    def sample_tokens(self, prompts, new_token_count, seed):
        torch.manual_seed(seed)
        ids, mask, cache = self._prepend_prefix(
            [self.encode_text(prompt) for prompt in prompts], pad_left=True
        )
        eos_token_id = self.tokenizer.eos_token_id
        output_ids = self.model.generate(
            ids,
            attention_mask=mask,
            cache=cache,
            do_sample=True,
            use_cache=True,
            max_new_tokens=new_token_count,
            **SAMPLING_OPTIONS,
            pad_token_id=eos_token_id,
        )
        return int((output_ids[:, ids.shape[1] :] != eos_token_id).sum())

    @torch.inference_mode()
    def score_pairs(self, pairs):
        encoded_pairs = [tuple(map(self.encode_text, pair)) for pair in pairs]
        # Single-token continuations of one context share a row.
        rows = [(*context, *continuation[:-1]) for context, continuation in encoded_pairs]
        unique_rows = list(dict.fromkeys(rows))
        ids, mask, cache = self._prepend_prefix(list(map(list, unique_rows)), pad_left=False)
        output = self.model(ids[:, len(self.prefix_ids) :], attention_mask=mask, cache=cache)
        logits_by_row = dict(zip(unique_rows, output.logits, strict=True))
        return [
            sum_log_probabilities(logits_by_row[row][len(context) - 1 :], continuation)
            for row, (context, continuation) in zip(rows, encoded_pairs, strict=True)
        ]

    def _prepend_prefix(self, rows, pad_left: bool):
        prefix_ids, prefix_mask = pad_sequences([self.prefix_ids] * len(rows), 0)
        ids, mask = pad_sequences(rows, 0, pad_left)
        cache = copy.deepcopy(self.cache)
        cache.batch_repeat_interleave(len(rows))
        return torch.hstack([prefix_ids, ids]), torch.hstack([prefix_mask, mask]), cache


def sum_log_probabilities(logits: torch.Tensor, token_ids: list[int]) -> float:
    log_probabilities = logits[: len(token_ids)].float().log_softmax(dim=1)
    return float(log_probabilities[range(len(token_ids)), token_ids].sum())


def time_sampling(workload: Workload, engine_class: type[Engine], row_count: int) -> Timing:
    engine, scenarios = engine_class(workload), cycle(workload.references)

    def run_repeat(repeat_index: int) -> int:
        batch_scenarios = islice(scenarios, row_count * workload.scale // SAMPLES_PER_SCENARIO)
        prompts = [_format_prompt(scenario) for scenario in batch_scenarios] * SAMPLES_PER_SCENARIO
        return engine.sample_tokens(prompts, NEW_TOKEN_COUNT if repeat_index else 2, repeat_index)

    return Timing(measure_rates(run_repeat, TIMEOUT_SECONDS))


def time_critic(workload: Workload, engine_class: type[Engine]) -> Timing:
    """Time `Critic` on eight scripts, with its real instruction, questions and chat format."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(workload.get_model_directory("few-shot"))

    def run_critic(scripts, compute_loglikelihoods) -> int:
        def score_as_text(pairs):
            return compute_loglikelihoods(
                [(_render_context(tokenizer, context), answer) for context, answer in pairs]
            )

        # A new `Critic` has an empty cache of scores.
        return len(Critic(score_as_text, bool(tokenizer.chat_template)).compute_log_odds(scripts))

    contexts = []

    def record_contexts(pairs) -> np.ndarray:
        contexts.extend(context for context, _ in pairs)
        return np.zeros((len(pairs), 1))

    # The shared prefix is the leading lines that the prompts of all scenarios have in common.
    run_critic(
        [group[0] for group in group_by_scenario(workload.fold.train).values()], record_contexts
    )
    lines_by_position = zip(*(text.splitlines(keepends=True) for text in contexts), strict=False)
    shared_lines = takewhile(lambda lines: len(set(lines)) == 1, lines_by_position)
    engine = engine_class(workload, "".join(lines[0] for lines in shared_lines))

    def run_repeat(repeat_index: int) -> int:
        scripts = random.Random(repeat_index).sample(
            workload.fold.train, 8 * workload.scale if repeat_index else 1
        )
        return run_critic(scripts, engine.compute_loglikelihoods)

    return Timing(measure_rates(run_repeat, TIMEOUT_SECONDS))


def time_move_scoring(workload: Workload, engine_class: type[Engine]) -> Timing:
    """Time the scoring of 16 reorderings of a script, each with one event moved."""
    engine = engine_class(workload)

    def run_repeat(repeat_index: int) -> int:
        pairs = sample_reorderings(workload, repeat_index)
        return len(engine.score_pairs(pairs if repeat_index else pairs[:2]))

    return Timing(measure_rates(run_repeat, TIMEOUT_SECONDS))


def time_repair(workload: Workload, engine_class: type[Engine]) -> Timing:
    """Time the verified order stage, which dominates `sif repair`, on a script of 8 events."""
    engine, scripts = engine_class(workload, likelihood.FEW_SHOT_PROMPT), workload.sample_scripts(4)

    def run_repeat(repeat_index: int) -> int:
        script = scripts[repeat_index]
        if not repeat_index:
            script = script.with_events(script.events[:2])
        return len(move_misplaced_events([script], engine.compute_loglikelihoods).scripts)

    return Timing(measure_rates(run_repeat, TIMEOUT_SECONDS))


def sample_reorderings(workload: Workload, seed: int) -> list[tuple[str, str]]:
    script, pairs = workload.sample_scripts(4)[seed], {}
    for source, target in permutations(range(len(script.events)), 2):
        events = list(script.events)
        events.insert(target, events.pop(source))
        pairs[_format_prompt(script.scenario), f" {join_numbered_steps(events)}"] = None
    return random.Random(seed).sample(list(pairs), 16)


def _render_context(tokenizer, context: Context) -> str:
    if isinstance(context, str):
        return context
    messages = [message._asdict() for message in context]
    return tokenizer.apply_chat_template(
        messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
    )


def _format_prompt(scenario: str) -> str:
    return f"\n\nActivity: {scenario}\nSteps:"
