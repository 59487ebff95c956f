"""The tasks in `sif`: with the paper's settings if `is_exact`, or else compute-saving ones."""

import random
from functools import partial

import numpy as np

from sif.config.models import SamplingConfig, TrainingConfig
from sif.induction.metrics.overlap import BleuReferences, compute_bleu
from sif.induction.stages.joint.examples import read_joint_examples
from sif.induction.stages.joint.model import FEATURES, JointClassifier
from sif.induction.stages.joint.order import reorder_by_probability
from sif.induction.stages.paper import examples as classifier_examples
from sif.induction.stages.paper import order
from sif.models import storage
from sif.models.classifier import create_classifier
from sif.models.device import get_device_config
from sif.models.fast.static_batch import compute_lm_losses
from sif.models.generation import Sampler
from sif.models.interfaces import GenerationRequest
from sif.models.training import lm
from sif.models.training.checkpoints import CheckpointStore
from sif.models.training.classifier import encode_labeled_inputs
from sif.models.training.loop import train_model
from timing import compute_epoch_rates, get_synchronized_time, measure_rates
from workload import (
    POOL_SIZE,
    REPEAT_COUNT,
    Timing,
    Workload,
    count_matmul_parameters,
    select_representative_batches,
)

TRAINED_LAYER_FRACTIONS = {"finetune": 1 / 3, "classifier": 1 / 2, "joint": 3 / 4}
"""Counted from the top layer. benchmarks/shortcuts.py measures the effect on held-out scores."""


class StepTimer(CheckpointStore):
    """Records each step's end time, when the training loop checks whether a checkpoint is due."""

    def __init__(self, workload: Workload) -> None:
        super().__init__(workload.directory / "state")
        self.step_end_times: list[float] = []

    @property
    def is_due(self) -> bool:
        self.step_end_times.append(get_synchronized_time())
        return False


def time_finetuning(workload: Workload, is_exact: bool) -> Timing:
    model, tokenizer = lm.load_for_training(workload.get_model_directory("lm"))
    training_pairs = [
        ("", text)
        for text in select_representative_batches(workload.training_texts, 2 * workload.scale)
    ]
    examples = lm.encode_texts(model, tokenizer, training_pairs, 150)
    compute_losses = partial(lm.compute_example_losses, model)
    static_losses = partial(compute_lm_losses, model)
    return _time_training(
        workload, model, examples, compute_losses, None if is_exact else "finetune", static_losses
    )


def time_classifier_training(workload: Workload, is_exact: bool) -> Timing:
    classifier = create_classifier(
        workload.get_model_directory("encoder"),
        classifier_examples.LABELS,
        "first_token",
        150,
    )
    examples = encode_labeled_inputs(
        classifier,
        select_representative_batches(workload.read_examples("order"), 4 * workload.scale),
    )
    reduced_task = None if is_exact else "classifier"
    return _time_training(
        workload,
        classifier.model,
        examples,
        classifier.compute_losses,
        reduced_task,
        classifier.compute_static_losses,
    )


def time_joint_training(workload: Workload) -> Timing:
    classifier = JointClassifier.create_for_training(
        workload.get_model_directory("encoder"), FEATURES, 150
    )
    scripts = read_joint_examples(workload.directory / "joint.tsv")
    examples = classifier.encode_scripts(random.Random(1).sample(scripts, 32 * workload.scale))
    compute_losses = partial(classifier.compute_script_losses, relevance_weight=0.1)
    return _time_training(
        workload, classifier.model, examples, compute_losses, "joint", batch_size=8
    )


def time_sampling(workload: Workload, is_exact: bool) -> Timing:
    """`is_exact` changes only the sample count: the paper needs 5 scripts per scenario."""
    sample_count = 5 if is_exact else POOL_SIZE
    sampler = Sampler(workload.directory / "tuned", SamplingConfig(top_k=50, top_p=0.9))

    def run_repeat(repeat_index: int) -> int:
        prompts = workload.test_prompts * sample_count if repeat_index else workload.test_prompts
        completions = sampler(
            [
                GenerationRequest(prompt, 1000 * repeat_index + index)
                for index, prompt in enumerate(prompts)
            ]
        )
        texts = [completion.text for completion in completions]
        return sum(map(len, storage.tokenize_texts(sampler.tokenizer, texts)))

    return Timing(
        measure_rates(run_repeat), 2 * count_matmul_parameters(workload.directory / "tuned")
    )


def time_reordering(workload: Workload, is_exact: bool) -> Timing:
    model_directory = workload.get_model_directory("encoder")
    if is_exact:
        classifier = create_classifier(
            model_directory, classifier_examples.LABELS, "first_token", 150
        )
        reorder_scripts, scripts = order.reorder_events, workload.sample_scripts(5 * workload.scale)
    else:
        classifier = JointClassifier.create_for_training(model_directory, FEATURES, 150)
        reorder_scripts = partial(reorder_by_probability, trust=0.5)
        scripts = workload.sample_scripts(25 * workload.scale)
    classifier.model.to(get_device_config().dtype)
    token_counts = []
    classifier.model.get_input_embeddings().register_forward_hook(
        lambda _, inputs, __: token_counts.append(inputs[0].numel())
    )
    rates = measure_rates(
        lambda _: len(reorder_scripts(scripts, classifier.predict_probabilities).scripts)
    )
    tokens_per_script = sum(token_counts) / (1 + REPEAT_COUNT) / len(scripts)
    return Timing(rates, 2 * count_matmul_parameters(model_directory) * tokens_per_script)


def time_bleu(workload: Workload) -> Timing:
    def run_repeat(_: int) -> int:
        counts = []
        for scripts in workload.references.values():
            references = BleuReferences(script.events for script in scripts[5:])
            counts.append(references.compute_counts(script.events for script in scripts[:5]))
        return len(compute_bleu(np.sum(counts, axis=0, keepdims=True)))

    return Timing(measure_rates(run_repeat))


def _time_training(
    workload: Workload,
    model,
    examples,
    compute_losses,
    reduced_task: str | None,
    static_losses=None,
    **config_overrides,
) -> Timing:
    if reduced_task:
        layer_count = max(
            1, round(TRAINED_LAYER_FRACTIONS[reduced_task] * model.config.num_hidden_layers)
        )
        config_overrides |= {
            "dropout": False,
            "train_embeddings": False,
            "train_layers": layer_count,
        }
    timer = StepTimer(workload)
    settings = TrainingConfig(model="", epochs=1 + REPEAT_COUNT, **config_overrides)
    train_model(
        model, examples, compute_losses, settings, 1, timer, "", static_losses=static_losses
    )
    flops = (
        6 * count_matmul_parameters(model.name_or_path) * sum(map(len, examples)) / len(examples)
    )
    return Timing(compute_epoch_rates(timer.step_end_times, len(examples)), flops)
