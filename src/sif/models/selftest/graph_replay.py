"""Comparing CUDA graph replay with eager execution, to decide `cuda_graphs: auto`.

The comparison runs in a subprocess, because a faulty capture can corrupt the CUDA context.
"""

import logging
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sif.config.base import CUDA_GRAPHS_VARIABLE
from sif.config.models import TrainingConfig
from sif.models.classifier import create_classifier
from sif.models.fast.cuda_graphs import get_marker_path
from sif.models.fast.static_batch import compute_lm_losses
from sif.models.fast.static_decoding import StaticDecoder
from sif.models.hub.loading import get_model_directory
from sif.models.inference import LanguageModel
from sif.models.selftest import tiny_models
from sif.models.training import lm
from sif.models.training.checkpoints import CheckpointStore
from sif.models.training.classifier import encode_labeled_inputs
from sif.models.training.loop import train_model
from sif.runs.pretrained import ModelRevision

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 180
DROPOUT = 0.1
DECODING_STEP_COUNT = 80
LABELS = tiny_models.WORDS[:2]
TRAINING = TrainingConfig(model="", rate=1e-3, batch_size=8, epochs=20)


def record_graph_support() -> None:
    """Create the marker file of this device if the comparison passes, and delete it if not."""
    failure = _run_comparison_subprocess()
    try:
        marker_path = get_marker_path()
        if failure:
            log.warning("`cuda_graphs: auto` will not use CUDA graphs on this GPU: %s", failure)
            marker_path.unlink(missing_ok=True)
        else:
            marker_path.parent.mkdir(parents=True, exist_ok=True)
            marker_path.touch()
            log.info("CUDA graph replay equals eager execution and is faster on this GPU.")
    except OSError as error:
        log.warning("The result for `cuda_graphs: auto` cannot be stored: %s.", error)


def _run_comparison_subprocess() -> str | None:
    """Return the failure reason, or None if the comparison passes."""
    command = [sys.executable, "-P", "-m", __name__]
    try:
        subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=True)
    except subprocess.TimeoutExpired:
        return f"the comparison timed out after {TIMEOUT_SECONDS} s."
    except subprocess.CalledProcessError as error:
        return error.stderr.strip().rpartition("\n")[2] or f"exit status {error.returncode}."
    return None


def compare_replay_with_eager(directory: Path) -> str | None:
    """Return the reason why graphs must not be used, if there is one."""
    cases = [(_time_training, model_type) for model_type in ("roberta", "gpt2", "llama")]
    cases += [(_time_decoding, model_type) for model_type in ("gpt2", "llama")]
    for time_case, model_type in cases:
        pretrained = tiny_models.build_tiny_model(model_type, Path(tempfile.mkdtemp(dir=directory)))
        results = []
        for value in ("false", "false", "true"):  # the first run loads the CUDA kernels
            os.environ[CUDA_GRAPHS_VARIABLE] = value
            results.append(time_case(model_type, pretrained))
        _, (expected, eager_seconds), (actual, replay_seconds) = results
        case_name = f"{time_case.__name__.removeprefix('_time_')} with {model_type}"
        if not torch.equal(actual, expected):
            return f"in {case_name}, replay differs from eager execution."
        if replay_seconds >= eager_seconds:
            return f"{case_name} is not faster with replay."
    return None


@torch.inference_mode()
def _time_decoding(model_type: str, pretrained: ModelRevision) -> tuple[Tensor, float]:
    """Return the logits of greedy decoding, and the median seconds of a step."""
    language_model = LanguageModel(get_model_directory(pretrained))
    prompts = [(5, 6, 7), (5, 8, 9, 10), (5, 11)]
    decoder = StaticDecoder(language_model, prompts, len(prompts), DECODING_STEP_COUNT)
    rows = torch.arange(len(prompts), device=language_model.model.device)
    logits, step_end_times = [], []
    for _ in range(DECODING_STEP_COUNT):
        logits.append(decoder.compute_next_logits())
        decoder.append_tokens(rows, logits[-1].argmax(dim=1))
        step_end_times.append(time.perf_counter())
    return torch.stack(logits).cpu(), float(np.median(np.diff(step_end_times)))


def _time_training(model_type: str, pretrained: ModelRevision) -> tuple[Tensor, float]:
    """Return the trained weights, and the median seconds of a step."""
    torch.manual_seed(0)
    pairs = tiny_models.make_text_pairs(20)
    if model_type == "roberta":
        classifier = create_classifier(
            get_model_directory(pretrained), LABELS, "first_token", TRAINING.max_tokens
        )
        examples = encode_labeled_inputs(
            classifier, [(pair, LABELS[n % 2]) for n, pair in enumerate(pairs)]
        )
        model = classifier.model
        compute_losses, static_losses = classifier.compute_losses, classifier.compute_static_losses
    else:
        model, tokenizer = lm.load_for_training(get_model_directory(pretrained))
        examples = lm.encode_texts(model, tokenizer, pairs, TRAINING.max_tokens)
        compute_losses, static_losses = (
            partial(lm.compute_example_losses, model),
            partial(compute_lm_losses, model),
        )
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = DROPOUT
    timer = StepTimer(Path(get_model_directory(pretrained)))
    train_model(
        model, examples, compute_losses, TRAINING, 0, timer, "check", static_losses=static_losses
    )
    weights = torch.nn.utils.parameters_to_vector(model.parameters()).cpu()
    return weights, float(np.median(np.diff(timer.step_end_times)))


class StepTimer(CheckpointStore):
    """Records the time at each read of `is_due`, which `train_model` reads once per step."""

    def __init__(self, directory: Path) -> None:
        super().__init__(directory)
        self.step_end_times: list[float] = []

    @property
    def is_due(self) -> bool:
        self.step_end_times.append(time.perf_counter())
        return False


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        sys.exit(compare_replay_with_eager(Path(temporary_directory)))
