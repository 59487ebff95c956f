"""The tasks in `transformers`, with the authors' settings (`recipe`), or optimized (`stock`).

`is_compiled` adds CUDA graphs through `torch.compile`. It needs a GPU, and has never run on one.
"""

import functools
from itertools import combinations, cycle, islice

import torch
import transformers
from nltk.translate.bleu_score import corpus_bleu

from sif.induction.parsing import join_numbered_steps
from sif.models.device import get_device_config
from timing import compute_epoch_rates, get_synchronized_time, measure_rates
from workload import (
    BATCH_SIZE,
    POOL_SIZE,
    REPEAT_COUNT,
    Timing,
    Workload,
    count_matmul_parameters,
    select_representative_batches,
)

MAX_LENGTH = 150
COMPILE_MODE = "reduce-overhead"


def time_finetuning(workload: Workload, is_recipe: bool, is_compiled: bool = False) -> Timing:
    model_directory = workload.get_model_directory("lm")
    tokenizer = transformers.AutoTokenizer.from_pretrained(model_directory)
    texts = select_representative_batches(workload.training_texts, 2 * workload.scale)
    texts = texts[::2] if is_recipe else texts
    bos, eos = tokenizer.bos_token, tokenizer.eos_token
    encodings = tokenizer(
        [bos + text + eos for text in texts], truncation=True, max_length=MAX_LENGTH
    )
    dataset = [{"input_ids": ids, "labels": ids} for ids in encodings["input_ids"]]
    tokenizer.pad_token = eos
    model = transformers.AutoModelForCausalLM.from_pretrained(model_directory, use_cache=False)
    collate = transformers.DataCollatorForSeq2Seq(tokenizer)
    return _time_training(
        model, dataset, collate, is_recipe, is_compiled, batch_size=1 if is_recipe else BATCH_SIZE
    )


def time_classifier_training(
    workload: Workload, is_recipe: bool, is_compiled: bool = False
) -> Timing:
    tokenizer, model = _load_encoder(workload, torch.float32)
    examples = select_representative_batches(workload.read_examples("order"), 4 * workload.scale)
    examples = examples[::4] if is_recipe else examples
    dataset = [
        {"input_ids": _encode_segments(tokenizer, segments), "labels": int(label)}
        for segments, label in examples
    ]
    return _time_training(
        model,
        dataset,
        _create_collator(tokenizer, is_recipe),
        is_recipe,
        is_compiled,
        batch_size=BATCH_SIZE,
    )


def time_sampling(workload: Workload, is_recipe: bool, is_compiled: bool = False) -> Timing:
    """The `generate` calls are independent, so a repeat runs only a subset of a fold's calls."""
    model_directory = workload.directory / "tuned"
    tokenizer = transformers.AutoTokenizer.from_pretrained(model_directory, padding_side="left")
    tokenizer.pad_token = tokenizer.eos_token
    model = transformers.AutoModelForCausalLM.from_pretrained(
        model_directory, dtype=_get_dtype(is_recipe)
    )
    model.to(get_device_config().device)
    if is_compiled:
        model.generation_config.cache_implementation = "static"
        model.generation_config.compile_config = transformers.CompileConfig(mode=COMPILE_MODE)
    torch.manual_seed(1)
    prompts = cycle(tokenizer.bos_token + prompt for prompt in workload.test_prompts)
    batch_size = len(workload.test_prompts) if get_device_config().is_gpu and not is_recipe else 1

    def generate_tokens(max_length: int) -> int:
        inputs = tokenizer(list(islice(prompts, batch_size)), padding=True, return_tensors="pt")
        generated_ids = model.generate(
            **inputs.to(model.device),
            **{"do_sample": True, "top_k": 50, "top_p": 0.9, "max_length": max_length},
            num_return_sequences=5 if is_recipe else POOL_SIZE,
            pad_token_id=tokenizer.eos_token_id,
        )[:, inputs["input_ids"].shape[1] :]
        return int((generated_ids != tokenizer.eos_token_id).sum())

    def run_repeat(repeat_index: int) -> int:
        if not repeat_index:  # a static cache must be compiled at its full length
            return generate_tokens(MAX_LENGTH if is_compiled else 30)
        return sum(generate_tokens(MAX_LENGTH) for _ in range(3 if is_recipe else 1))

    return Timing(measure_rates(run_repeat), 2 * count_matmul_parameters(model_directory))


def time_reordering(workload: Workload, is_recipe: bool) -> Timing:
    tokenizer, model = _load_encoder(workload, _get_dtype(is_recipe))
    scripts = workload.sample_scripts((1 if is_recipe else 5) * workload.scale)
    pairs = [
        (script.scenario, *pair) for script in scripts for pair in combinations(script.events, 2)
    ]
    collate = _create_collator(tokenizer, is_recipe)
    batch_size = BATCH_SIZE if is_recipe else 32 * workload.scale

    @torch.inference_mode()
    def run_repeat(_: int) -> int:
        sequences = sorted((_encode_segments(tokenizer, pair) for pair in pairs), key=len)
        for start in range(0, len(sequences), batch_size):
            batch = collate([{"input_ids": ids} for ids in sequences[start : start + batch_size]])
            model(**batch.to(model.device)).logits.argmax(dim=1).tolist()
        return len(scripts)

    mean_token_count = sum(len(_encode_segments(tokenizer, pair)) for pair in pairs) / len(scripts)
    return Timing(
        measure_rates(run_repeat),
        2 * count_matmul_parameters(model.name_or_path) * mean_token_count,
    )


def time_bleu(workload: Workload) -> Timing:
    """Score five scripts for each of a fold's scenarios."""

    def run_repeat(_: int) -> int:
        references, candidates = [], []
        for scripts in workload.references.values():
            texts = [join_numbered_steps(script.events).lower().split() for script in scripts]
            candidates += texts[:5]
            references += [texts[5:]] * 5
        corpus_bleu(references, candidates)
        return 1

    return Timing(measure_rates(run_repeat))


def _time_training(
    model, dataset, collate, is_recipe: bool, is_compiled: bool, batch_size: int
) -> Timing:
    step_end_times = []

    class StepTimer(transformers.TrainerCallback):
        def on_step_end(self, *_, **__):
            step_end_times.append(get_synchronized_time())

    arguments = transformers.TrainingArguments(
        output_dir=".",
        num_train_epochs=1 + REPEAT_COUNT,
        per_device_train_batch_size=batch_size,
        gradient_accumulation_steps=BATCH_SIZE // batch_size,
        train_sampling_strategy="sequential",  # the data is grouped by length already
        optim="adamw_torch" if is_recipe else "adamw_torch_fused",
        bf16=_get_dtype(is_recipe) == torch.bfloat16,
        fp16=_get_dtype(is_recipe) == torch.float16,
        use_cpu=not get_device_config().is_gpu,
        torch_compile_mode=COMPILE_MODE if is_compiled else None,
        save_strategy="no",
        disable_tqdm=True,
    )
    transformers.Trainer(model, arguments, collate, dataset, callbacks=[StepTimer()]).train()
    mean_token_count = sum(len(row["input_ids"]) for row in dataset) / len(dataset)
    flops = 6 * count_matmul_parameters(model.name_or_path) * mean_token_count
    return Timing(compute_epoch_rates(step_end_times, len(dataset)), flops)


def _load_encoder(workload: Workload, dtype: torch.dtype):
    model_directory = workload.get_model_directory("encoder")
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        model_directory, dtype=dtype
    )
    model.to(get_device_config().device)
    return transformers.AutoTokenizer.from_pretrained(model_directory), model


def _encode_segments(tokenizer, segments: tuple[str, ...]) -> list[int]:
    return tokenizer.encode("</s>".join(segments).lower(), truncation=True, max_length=MAX_LENGTH)


def _create_collator(tokenizer, is_recipe: bool):
    collator = functools.partial(transformers.DataCollatorWithPadding, tokenizer)
    return collator("max_length", MAX_LENGTH) if is_recipe else collator()


def _get_dtype(is_recipe: bool) -> torch.dtype:
    """`stock` uses half precision only with hardware support, since emulation is far slower."""
    return torch.float32 if is_recipe else get_device_config().dtype
