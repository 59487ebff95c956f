"""The training loop of all models."""

import hashlib
import logging
import math
from collections.abc import Callable, Iterator, Sequence, Sized
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import islice
from statistics import fmean
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm
from transformers import get_linear_schedule_with_warmup

from sif.config.models import TrainingConfig
from sif.errors import SifError
from sif.models.batching import MicroBatcher
from sif.models.device import get_device_config
from sif.models.fast.packing import is_packed
from sif.models.storage import Model
from sif.models.training.checkpoints import CheckpointStore
from sif.models.training.freezing import select_trainable_parameters
from sif.models.training.static_step import StaticLosses, StaticStep
from sif.seeds import derive_seed, make_rng

log = logging.getLogger(__name__)

CURVE_COLUMNS = ("step", "rate", "loss", "accuracy")
CURVE_POINT_COUNT = 100
MAX_GRADIENT_NORM = 1.0
MAX_SKIPPED_STEPS = 30  # each halves the loss scale, which starts at 2**16


@dataclass(frozen=True)
class Validation:
    compute_accuracy: Callable[[], float]
    checks_per_epoch: int
    patience: int


@dataclass
class TrainerState:
    """The field names are checkpoint keys, so they must not change."""

    step: int = 0
    curve: list[dict[str, Any]] = field(default_factory=list)
    recent_losses: list[float] = field(default_factory=list)
    best_accuracy: float = -1.0
    checks_since_best: int = 0
    skipped_steps: int = 0
    """Consecutive steps, up to the current one, skipped because fp16 gradients overflowed."""

    def record_validation(self, accuracy: float) -> bool:
        """Return whether `accuracy` is the best so far."""
        log.info("Step %d: validation accuracy %.1f%%.", self.step, 100 * accuracy)
        is_best = accuracy > self.best_accuracy
        self.best_accuracy = max(accuracy, self.best_accuracy)
        self.checks_since_best = 0 if is_best else self.checks_since_best + 1
        return is_best

    def add_curve_point(self, rate: float, accuracy: float | None = None) -> None:
        point = self.step, rate, fmean(self.recent_losses), accuracy
        self.curve.append(dict(zip(CURVE_COLUMNS, point, strict=True)))
        self.recent_losses.clear()


def train_model[E: Sized](
    model: Model,
    examples: Sequence[E],
    compute_losses: Callable[[Sequence[E]], Tensor],
    settings: TrainingConfig,
    seed: int,
    checkpoints: CheckpointStore,
    fingerprint: str,
    validation: Validation | None = None,
    new_token_ids: Sequence[int] = (),
    static_losses: StaticLosses | None = None,
) -> list[dict[str, Any]]:
    """Train in place and return the learning curve. `fingerprint` identifies the checkpoint.

    An example's `len` is its token count, and `compute_losses` returns one loss per example. With
    `validation`, the weights with the best accuracy are restored at the end. On a GPU,
    `static_losses` replaces `compute_losses` if the model is packed and every batch fits in one
    forward pass.
    """
    steps_per_epoch = math.ceil(len(examples) / settings.batch_size)
    step_count = steps_per_epoch * settings.epochs
    master_weights = select_trainable_parameters(model, settings, new_token_ids)
    parameters = master_weights.parameters
    optimizer = torch.optim.AdamW(parameters, settings.rate, weight_decay=0.0, fused=True)
    schedule = get_linear_schedule_with_warmup(
        optimizer, int(settings.warmup * step_count), step_count
    )
    scaler = torch.GradScaler(
        get_device_config().device.type, enabled=get_device_config().dtype == torch.float16
    )
    components: dict[str, Any]
    components = {
        "weights": master_weights,
        "optimizer": optimizer,
        "schedule": schedule,
        "scaler": scaler,
    }
    batcher = MicroBatcher.from_model(model)
    is_single_pass = settings.batch_size * max(map(len, examples)) <= batcher.max_batch_tokens
    static_step = None
    if not (get_device_config().is_gpu and is_packed(model) and is_single_pass):
        static_losses = None

    trainer_state, best_weights = TrainerState(), None
    if checkpoint := checkpoints.load_checkpoint(fingerprint):
        for key, component in components.items():
            if state := checkpoint.pop(key):  # the scaler's state is empty unless it was fp16
                component.load_state_dict(state)
        best_weights = checkpoint.pop("best_weights")
        trainer_state = TrainerState(**checkpoint)
        log.info("Resuming after step %d of %d.", trainer_state.step, step_count)

    def compute_gradients(batch: Sequence[E]) -> Tensor:
        """Return the batch's mean loss. An out-of-memory error ends the use of static steps."""
        nonlocal static_step, static_losses
        if static_losses:
            try:
                static_step = static_step or StaticStep(static_losses, master_weights, scaler)
                seed_dropout()
                return static_step(batch)
            except torch.OutOfMemoryError:
                log.warning("Out of memory in a static step: continuing with dynamic shapes.")
                static_step = static_losses = None
        return batcher.retry_on_oom(partial(accumulate_gradients, batch))

    def seed_dropout() -> None:
        torch.manual_seed(derive_seed(seed, "dropout", trainer_state.step))

    def accumulate_gradients(batch: Sequence[E]) -> Tensor:
        """Accumulate the gradient of the batch's mean loss over its micro-batches."""
        seed_dropout()
        optimizer.zero_grad()
        total_loss = torch.zeros((), device=get_device_config().device)
        for indices in batcher.split_batches([len(example) for example in batch]):
            with get_device_config().autocast():
                loss = compute_losses([batch[i] for i in indices]).sum() / len(batch)
            scaler.scale(loss).backward()
            total_loss += loss.detach()
        return total_loss

    pending_losses: list[Tensor] = []  # calling `item` at every step would stall the GPU

    def flush_losses() -> None:
        trainer_state.recent_losses += [loss.item() for loss in pending_losses]
        pending_losses.clear()

    validation_steps = _get_validation_steps(steps_per_epoch, settings.epochs, validation)
    curve_steps = range(step_count, 0, -math.ceil(step_count / CURVE_POINT_COUNT))
    batches = islice(_iterate_batches(examples, settings, seed), trainer_state.step, None)
    model.train(settings.dropout)
    with checkpoints.handle_signals():
        for batch in tqdm(batches, "training", step_count, initial=trainer_state.step, unit="step"):
            rate = schedule.get_last_lr()[0]
            pending_losses.append(compute_gradients(batch))
            scaler.unscale_(optimizer)
            gradient_norm = torch.nn.utils.clip_grad_norm_(parameters, MAX_GRADIENT_NORM)
            scaler.step(optimizer)
            master_weights.update_model()
            scaler.update()
            schedule.step()
            trainer_state.step += 1
            was_skipped = scaler.is_enabled() and not gradient_norm.isfinite()
            trainer_state.skipped_steps = trainer_state.skipped_steps + 1 if was_skipped else 0
            if trainer_state.skipped_steps >= MAX_SKIPPED_STEPS:
                break

            if validation and trainer_state.step in validation_steps:
                optimizer.zero_grad()  # frees the gradients' memory
                accuracy = validation.compute_accuracy()
                model.train(settings.dropout)
                flush_losses()
                trainer_state.add_curve_point(rate, accuracy)
                if trainer_state.record_validation(accuracy):
                    best_weights = [weight.detach().to("cpu", copy=True) for weight in parameters]
                elif trainer_state.checks_since_best >= validation.patience:
                    log.info(
                        "Early stopping: no improvement in %d validations.", validation.patience
                    )
                    break
            elif trainer_state.step in curve_steps:
                flush_losses()
                trainer_state.add_curve_point(rate)

            if checkpoints.is_due:
                flush_losses()
                states = {key: component.state_dict() for key, component in components.items()}
                checkpoints.save_checkpoint(
                    fingerprint, {**states, **asdict(trainer_state), "best_weights": best_weights}
                )

    optimizer.zero_grad()
    has_overflowed = trainer_state.skipped_steps >= MAX_SKIPPED_STEPS and not best_weights
    if has_overflowed or trainer_state.skipped_steps == trainer_state.step:
        raise _make_overflow_error(trainer_state)
    if best_weights:
        master_weights.load_state_dict(best_weights)
    elif not all(parameter.isfinite().all() for parameter in parameters):
        raise SifError(
            f"Training diverged: the weights are not finite. Lower `rate` ({settings.rate})."
        )
    model.eval()
    return trainer_state.curve


def compute_fingerprint(
    examples: Sequence[object], settings: TrainingConfig, *dependencies: object
) -> str:
    """Hash `examples`, `settings` and `dependencies`, which determine the trained weights."""
    digest = hashlib.sha256(repr((settings.to_params(), dependencies)).encode())
    for example in examples:
        digest.update(repr(example).encode())
    return digest.hexdigest()[:20]


def sample_training_subset[T](
    items: Sequence[T], settings: TrainingConfig, seed: int
) -> Sequence[T]:
    if not items:
        raise SifError("There are no examples to train on. Check this job's input table.")
    if settings.max_examples is None or settings.max_examples >= len(items):
        return items
    log.info("Training on %d of %d examples.", settings.max_examples, len(items))
    return make_rng(seed, "subset").sample(items, settings.max_examples)


def _make_overflow_error(trainer_state: TrainerState) -> SifError:
    return SifError(
        "Training failed in fp16: the loss or its gradient was not finite in the last "
        f"{trainer_state.skipped_steps} of {trainer_state.step} steps, so they changed no weight. "
        "Use a GPU with bf16 (A100 or newer), another model, or a lower `rate`."
    )


def _iterate_batches[T](
    examples: Sequence[T], settings: TrainingConfig, seed: int
) -> Iterator[list[T]]:
    for epoch in range(settings.epochs):
        shuffled_examples = make_rng(seed, "order", epoch).sample(examples, len(examples))
        for start in range(0, len(shuffled_examples), settings.batch_size):
            yield shuffled_examples[start : start + settings.batch_size]


def _get_validation_steps(
    steps_per_epoch: int, epochs: int, validation: Validation | None
) -> set[int]:
    checks_per_epoch = validation.checks_per_epoch if validation else 0
    return {
        math.ceil(n * steps_per_epoch / checks_per_epoch)
        for n in range(1, checks_per_epoch * epochs + 1)
    }
