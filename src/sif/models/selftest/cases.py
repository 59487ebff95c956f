"""A small workload for each model path. Up to rounding, its results are equal on all devices."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike

from sif.config.models import LoraConfig, SamplingConfig, TrainingConfig
from sif.errors import SifError
from sif.models import storage
from sif.models.classifier import Classifier, create_classifier, load_classifier
from sif.models.device import get_device_config
from sif.models.embedder import Embedder
from sif.models.generation import FEW_SHOT_PREFIX_LENGTH, Sampler, create_decoder
from sif.models.hub.loading import get_model_directory
from sif.models.interfaces import GenerationRequest
from sif.models.scoring import Scorer
from sif.models.selftest.tiny_models import WORDS, make_text_pairs, make_texts
from sif.models.token_sampling import sample_next_token
from sif.models.training.checkpoints import CheckpointStore
from sif.models.training.classifier import encode_labeled_inputs
from sif.models.training.lm import finetune_lm
from sif.models.training.loop import Validation, train_model
from sif.runs.pretrained import ModelRevision

LABELS = WORDS[:3]
FEW_SHOT_PREFIX = " ".join(WORDS[:FEW_SHOT_PREFIX_LENGTH])
TRAINING = TrainingConfig(model="", rate=1e-3, epochs=4, dropout=False)
"""Each step uses all examples, so the loss changes only through learning."""
SOURCE_ROWS_BY_STEP = ([0, 1, 2, 0, 1], [0, 1, 2, 3, 4], [4, 1, 2, 3], [0, 0, 3])
"""The source rows of each decoding step: rows are duplicated, kept, removed and reordered."""


class CheckCase(NamedTuple):
    name: str
    model_type: str
    compute_values: Callable[[ModelRevision, Path], ArrayLike]
    """Takes the model and an empty directory, and returns the values to compare."""


class InterruptingCheckpointStore(CheckpointStore):
    def save_checkpoint(self, fingerprint: str, state: dict[str, Any]) -> None:
        super().save_checkpoint(fingerprint, state)
        if state["step"] == TRAINING.epochs // 2:
            raise InterruptedError


def train_lm(
    model: ModelRevision,
    directory: Path,
    checkpoints: CheckpointStore | None = None,
    **overrides: Any,
) -> ArrayLike:
    settings = TRAINING.model_copy(update=overrides)
    checkpoints = checkpoints or CheckpointStore(directory)
    curve = finetune_lm(
        model, make_text_pairs(), ["<new>"], settings, 0, checkpoints, directory / "model"
    )
    return [point["loss"] for point in curve]


def resume_training(model: ModelRevision, directory: Path) -> ArrayLike:
    with suppress(InterruptedError):
        train_lm(model, directory, InterruptingCheckpointStore(directory, interval_minutes=0))
    return train_lm(model, directory)


def train_classifier(model: ModelRevision, directory: Path) -> ArrayLike:
    torch.manual_seed(0)
    classifier = create_classifier(
        get_model_directory(model), LABELS, "first_token", TRAINING.max_tokens
    )
    examples = encode_labeled_inputs(
        classifier, [(pair, LABELS[n % 3]) for n, pair in enumerate(make_text_pairs())]
    )
    validation = Validation(
        lambda: float(classifier.predict_encoded(examples).max()), 1, TRAINING.epochs
    )
    settings = TRAINING.model_copy(update={"dropout": True, "rate": 2e-4})
    compute_losses, checkpoints = classifier.compute_losses, CheckpointStore(directory)
    curve = train_model(
        classifier.model,
        examples,
        compute_losses,
        settings,
        0,
        checkpoints,
        "check",
        validation,
        static_losses=classifier.compute_static_losses,
    )
    return [point["loss"] for point in curve]


@torch.inference_mode()
def sample_texts(model: ModelRevision, _: Path, prefix: str = "") -> ArrayLike:
    """Return log-probabilities along fixed tokens, since rounding can change a sampled text."""
    sampler = Sampler(
        get_model_directory(model), SamplingConfig(top_k=50, top_p=0.9, max_new_tokens=8)
    )
    prompts = [f"{prefix} {text}" for text in make_texts(3, max_words=8)]
    completions = sampler(
        [GenerationRequest(prompt, seed) for prompt in prompts for seed in range(4)]
    )
    if len(set(completions)) <= len(prompts):
        raise SifError("Different seeds produced identical completions")

    lm, device = sampler.lm, get_device_config().device
    prompt_ids = [
        lm.special_tokens.wrap_prompt(ids) for ids in storage.tokenize_texts(lm.tokenizer, prompts)
    ]
    decoder = create_decoder(
        lm, prompt_ids, max(map(len, SOURCE_ROWS_BY_STEP)), len(SOURCE_ROWS_BY_STEP)
    )
    logits = [decoder.compute_next_logits()]
    for step, rows in enumerate(SOURCE_ROWS_BY_STEP, 1):
        tokens = torch.arange(len(rows), device=device) + 10 * step
        decoder.append_tokens(torch.tensor(rows, device=device), tokens)
        logits.append(decoder.compute_next_logits())
    return torch.cat(logits).log_softmax(dim=1).cpu().numpy()


def sample_tokens(_model: ModelRevision, _directory: Path) -> ArrayLike:
    """Sample from fixed logits, with a realistic vocabulary size."""
    rng, device = np.random.default_rng(0), get_device_config().device
    logits = torch.tensor(rng.normal(0, 6, (4, 70_000)), dtype=torch.float32, device=device)
    rows, uniform_draws = torch.arange(4, device=device), torch.linspace(0.1, 0.8, 4, device=device)
    sampling_configs = (
        SamplingConfig(top_k=50, top_p=0.9),
        SamplingConfig(top_p=0.9),
        SamplingConfig(temperature=1.2),
    )
    return [
        sample_next_token(logits, rows, uniform_draws, config).tolist()
        for config in sampling_configs
    ]


def score_texts(model: ModelRevision, _: Path, prefix: str = "") -> ArrayLike:
    pairs = [(f"{prefix} {context}", text) for context, text in make_text_pairs(6)]
    return np.concatenate(Scorer(get_model_directory(model))(pairs))


def classify_pairs(model: ModelRevision, directory: Path, head: str) -> ArrayLike:
    torch.manual_seed(0)
    classifier = create_classifier(get_model_directory(model), LABELS, head, TRAINING.max_tokens)
    return load_classifier(_save_classifier(classifier, directory)).predict_probabilities(
        make_text_pairs()
    )


def create_untrained_classifier[C: Classifier](
    classifier_class: type[C], labels: Sequence[str], model: ModelRevision, directory: Path
) -> C:
    """Add a seeded random head to `model`, save it in `directory`, and load it for inference."""
    torch.manual_seed(0)
    classifier = classifier_class.create_for_training(
        get_model_directory(model), labels, TRAINING.max_tokens
    )
    return classifier_class.from_directory(_save_classifier(classifier, directory))


def embed_texts(model: ModelRevision, _: Path) -> ArrayLike:
    return Embedder.from_directory(get_model_directory(model))(make_texts(16, max_words=20))


def _save_classifier(classifier: Classifier, directory: Path) -> Path:
    storage.save_model(classifier.model, classifier.tokenizer, directory / "model")
    return directory / "model"


CHECK_CASES = (
    CheckCase("train", "gpt2", partial(train_lm, dropout=True)),
    *(CheckCase("train", model_type, train_lm) for model_type in ("llama", "bart", "t5")),
    CheckCase("train LoRA", "llama", partial(train_lm, lora=LoraConfig())),
    CheckCase("train classifier", "roberta", train_classifier),
    CheckCase("resume", "gpt2", resume_training),
    *(CheckCase("sample", model_type, sample_texts) for model_type in ("gpt2", "bart", "t5")),
    CheckCase("sample few-shot", "llama", partial(sample_texts, prefix=FEW_SHOT_PREFIX)),
    CheckCase("draw", "gpt2", sample_tokens),
    CheckCase("score", "gpt2", score_texts),
    CheckCase("score few-shot", "llama", partial(score_texts, prefix=FEW_SHOT_PREFIX)),
    *(
        CheckCase(f"classify {head}", "roberta", partial(classify_pairs, head=head))
        for head in ("first_token", "contrast", "cloze")
    ),
    CheckCase("embed", "roberta", embed_texts),
)
