"""Step times at the paper's model sizes, with random weights and tokens. Nothing is downloaded.

Usage: python benchmarks/speed/cuda_steps.py [--tiny] {classifier,finetune,sample} ...

Each system is timed once, after a warm-up run. The time includes its graph captures.
"""

import argparse
import os
import random
import tempfile
import time
from functools import partial
from pathlib import Path

import torch
import transformers

from sif.config.base import CUDA_GRAPHS_VARIABLE
from sif.config.models import SamplingConfig, TrainingConfig
from sif.models.batching import Example, pad_sequences
from sif.models.classifier import create_classifier
from sif.models.device import get_device_config
from sif.models.fast.static_batch import compute_lm_losses
from sif.models.generation import Sampler
from sif.models.interfaces import GenerationRequest
from sif.models.selftest import tiny_models
from sif.models.training import lm
from sif.models.training.checkpoints import CheckpointStore
from sif.models.training.loop import train_model

BATCH_SIZE = 16
NEW_TOKEN_COUNT = 100
TRAINING_STEP_COUNT = 214  # one fine-tuning of the paper
WARM_UP_STEP_COUNT = 4
MODEL_SHAPES = {"roberta": (24, 1024, 16), "gpt2": (36, 1280, 20)}  # layers, hidden size, heads
MEAN_LENGTHS = {"roberta": 18, "gpt2": 70}  # DeScript's event pairs and scripts
LENGTH_SIGMAS = {"roberta": 0.2, "gpt2": 0.35}
SAMPLED_ROW_COUNTS = (20, 512)


def save_random_model(model_type: str, model_directory: Path, is_tiny: bool) -> Path:
    # This also saves the tokenizer, which the full-size model reuses.
    tiny_models.build_tiny_model(model_type, model_directory)
    if not is_tiny:
        layer_count, hidden_size, head_count = MODEL_SHAPES[model_type]
        config = transformers.AutoConfig.for_model(
            model_type,
            num_hidden_layers=layer_count,
            hidden_size=hidden_size,
            num_attention_heads=head_count,
            intermediate_size=4 * hidden_size,
            type_vocab_size=1,
        )
        with get_device_config().device:
            tiny_models.CONFIGS[model_type][0].from_config(config).save_pretrained(model_directory)
    return model_directory


def make_examples(model_type: str, step_count: int) -> list[Example]:
    rng, sigma = random.Random(0), LENGTH_SIGMAS[model_type]
    lengths = (
        min(150, round(MEAN_LENGTHS[model_type] * rng.lognormvariate(-(sigma**2) / 2, sigma)))
        for _ in range(step_count * BATCH_SIZE)
    )
    return [Example(rng.choices(range(5, 250), k=length), 1, length % 2) for length in lengths]


def measure_seconds(function) -> float:
    synchronize = torch.get_device_module(get_device_config().device).synchronize
    synchronize()
    start_time = time.perf_counter()
    function()
    synchronize()
    return time.perf_counter() - start_time


def time_stock_training(model_type: str, model_directory: Path, examples: list[Example]) -> float:
    """Autocast, fused AdamW and gradient clipping, on padded batches."""
    is_lm = model_type == "gpt2"
    auto_class = (
        transformers.AutoModelForCausalLM
        if is_lm
        else transformers.AutoModelForSequenceClassification
    )
    model = (
        auto_class.from_pretrained(model_directory, use_cache=False)
        .to(get_device_config().device)
        .train()
    )

    def run_epoch() -> None:
        optimizer = torch.optim.AdamW(model.parameters(), 1e-5, fused=True)
        for batch in (examples[i : i + BATCH_SIZE] for i in range(0, len(examples), BATCH_SIZE)):
            ids, mask = pad_sequences([example.ids for example in batch], 1)
            labels = ids.where(mask.bool(), -100) if is_lm else mask.sum(dim=1) % 2
            with get_device_config().autocast():
                loss = model(input_ids=ids, attention_mask=mask, labels=labels).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()

    return measure_seconds(run_epoch)


def time_sif_training(
    model_type: str, model_directory: Path, examples: list[Example], is_static: bool
) -> float:
    if model_type == "gpt2":
        model, _ = lm.load_for_training(model_directory)
        compute_losses, static_losses = (
            partial(lm.compute_example_losses, model),
            partial(compute_lm_losses, model),
        )
    else:
        classifier = create_classifier(model_directory, "01", "first_token", 150)
        model = classifier.model
        compute_losses, static_losses = classifier.compute_losses, classifier.compute_static_losses
    settings = TrainingConfig(model="", rate=1e-5, epochs=1, batch_size=BATCH_SIZE)
    args = (
        model,
        examples,
        compute_losses,
        settings,
        1,
        CheckpointStore(model_directory / "state"),
        "",
    )
    return measure_seconds(
        lambda: train_model(*args, static_losses=static_losses if is_static else None)
    )


def print_training_times(model_type: str, model_directory: Path, step_count: int) -> None:
    examples = make_examples(model_type, step_count)
    systems = {
        "stock": time_stock_training,
        "dynamic": partial(time_sif_training, is_static=False),
        "static": partial(time_sif_training, is_static=True),
        "graphs": partial(time_sif_training, is_static=True),
    }
    for system, time_training in systems.items():
        os.environ[CUDA_GRAPHS_VARIABLE] = str(system == "graphs")
        time_training(model_type, model_directory, examples[: WARM_UP_STEP_COUNT * BATCH_SIZE])
        seconds = time_training(model_type, model_directory, examples)
        print_row(f"train {model_type}, {step_count} steps", system, seconds / step_count)


def print_sampling_times(model_directory: Path, row_counts: tuple[int, ...]) -> None:
    sampler = Sampler(
        model_directory, SamplingConfig(top_k=50, top_p=0.9, max_new_tokens=NEW_TOKEN_COUNT)
    )
    model = transformers.AutoModelForCausalLM.from_pretrained(
        model_directory, dtype=get_device_config().dtype
    )
    model.to(get_device_config().device)
    prompt = " ".join(tiny_models.WORDS[:12])
    ids, mask = pad_sequences([sampler.tokenizer.encode(prompt)], 0)
    options = {"do_sample": True, "top_k": 50, "top_p": 0.9, "max_new_tokens": NEW_TOKEN_COUNT}
    for row_count in row_counts:
        generate_stock = partial(
            model.generate, ids, attention_mask=mask, num_return_sequences=row_count, **options
        )
        generate_sif = partial(
            sampler, [GenerationRequest(prompt, seed) for seed in range(row_count)]
        )
        systems = {"stock": generate_stock, "static": generate_sif, "graphs": generate_sif}
        for system, function in systems.items():
            os.environ[CUDA_GRAPHS_VARIABLE] = str(system == "graphs")
            function()
            seconds = measure_seconds(function)
            print_row(f"sample gpt2, {row_count} rows", system, seconds / NEW_TOKEN_COUNT)


def print_row(task: str, system: str, step_seconds: float) -> None:
    print(
        get_device_config(),
        task,
        system,
        f"{1000 * step_seconds:.1f} ms/step",
        sep="\t",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="+", choices=("classifier", "finetune", "sample"))
    parser.add_argument(
        "--tiny", action="store_true", help="use tiny models, 2 training steps and 2 rows"
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        for task in args.tasks:
            model_type = "roberta" if task == "classifier" else "gpt2"
            model_directory = save_random_model(
                model_type, Path(temporary_directory, task), args.tiny
            )
            if task == "sample":
                print_sampling_times(model_directory, (2,) if args.tiny else SAMPLED_ROW_COUNTS)
            else:
                print_training_times(
                    model_type, model_directory, 2 if args.tiny else TRAINING_STEP_COUNT
                )


if __name__ == "__main__":
    main()
