"""The training loop, on tiny real models."""

import logging
import os
import signal
from dataclasses import asdict
from functools import partial
from itertools import permutations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

import tiny
from sif.config.models import ClassifierTrainingConfig, TrainingConfig
from sif.errors import SifError
from sif.induction.partial_order.model import EncodedEvents
from sif.induction.stages.joint.model import EncodedScript
from sif.models import device, storage
from sif.models.batching import Example, MicroBatcher
from sif.models.classifier import create_classifier, load_classifier
from sif.models.hub.loading import fetch_model, read_model_config
from sif.models.training import classifier as classifier_training
from sif.models.training import lm, loop
from sif.models.training.checkpoints import CheckpointStore
from sif.models.training.mixed_precision import MasterWeights

TEXTS = [
    ("", f"{script.scenario}: {' '.join(script.events[: 1 + n % 4])}")
    for n, script in enumerate(tiny.make_corpus(4))
]


pytestmark = pytest.mark.usefixtures("fp32_on_the_cpu")


@pytest.fixture(autouse=True)
def restore_signals():
    previous_handlers = {
        signal_number: signal.getsignal(signal_number)
        for signal_number in (signal.SIGTERM, signal.SIGURG)
    }
    yield
    for signal_number, handler in previous_handlers.items():
        signal.signal(signal_number, handler)


def train_lm(
    models, directory, on_forward=lambda batch: None, texts=TEXTS, interval_minutes=10, **settings
):
    settings = TrainingConfig(model=models.lm, rate=1e-3, epochs=2, **settings)
    model, tokenizer = lm.load_for_training(models.lm)
    examples = lm.encode_texts(model, tokenizer, texts, 150)

    def compute_losses(batch):
        on_forward(batch)
        return lm.compute_example_losses(model, batch)

    fingerprint = loop.compute_fingerprint(examples, settings)
    curve = loop.train_model(
        model,
        examples,
        compute_losses,
        settings,
        1,
        CheckpointStore(directory, interval_minutes),
        fingerprint,
    )
    return torch.nn.utils.parameters_to_vector(model.parameters()), curve


def make_forward_callback(index, action):
    call_indices = iter(range(10**6))
    return lambda batch: next(call_indices) == index and action()


def send_sigterm():
    os.kill(os.getpid(), signal.SIGTERM)


def test_loss_matches_transformers_on_target_tokens(models):
    model, tokenizer = storage.load_model(AutoModelForCausalLM, models.lm, training=True)
    examples = lm.encode_texts(
        model, tokenizer, [("cooking at home:", " find the pan"), ("", "use it")], 150
    )
    for example, loss in zip(examples, lm.compute_example_losses(model, examples), strict=True):
        ids = torch.tensor([example.ids])
        labels = ids.masked_fill(torch.arange(ids.shape[1]) < example.start, -100)
        assert loss.item() == pytest.approx(model(ids, labels=labels).loss.item(), abs=1e-5)
    assert tokenizer.decode(examples[0].ids[examples[0].start :]) == " find the pan</s>"


def test_truncated_texts_are_counted(models, caplog):
    caplog.set_level(logging.INFO)
    texts = [("", "a"), ("", "x y " * 50), ("x y " * 50, "a")]
    examples = lm.encode_texts(*lm.load_for_training(models.lm), texts, 20)
    assert "2 of 3 texts exceed `max_tokens` (20)" in caplog.text
    assert all(example.start < len(example.ids) <= 20 for example in examples)


def test_out_of_memory_keeps_effective_batch_size(models, tmp_path):
    def limit_memory(batch):
        if len(batch) > 3:
            raise torch.OutOfMemoryError

    _, expected = train_lm(models, tmp_path, dropout=False)
    _, actual = train_lm(models, tmp_path, limit_memory, dropout=False)
    assert [point["loss"] for point in actual] == pytest.approx(
        [point["loss"] for point in expected], abs=1e-4
    )


def test_out_of_memory_with_one_example_raises_error(models, tmp_path):
    def raise_out_of_memory(batch):
        raise torch.OutOfMemoryError

    with pytest.raises(SifError, match="one example at a time"):
        train_lm(models, tmp_path, raise_out_of_memory)


@given(st.lists(st.integers(1, 200), max_size=40), st.integers(1, 600))
def test_micro_batches_cover_each_example_within_budget(lengths, max_batch_tokens):
    groups = list(MicroBatcher(max_batch_tokens).split_batches(lengths))
    assert sorted(i for group in groups for i in group) == list(range(len(lengths)))
    assert all(
        len(group) == 1 or len(group) * max(lengths[i] for i in group) <= max_batch_tokens
        for group in groups
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_resume_after_sigterm_is_bit_exact(models, tmp_path, caplog, monkeypatch, dtype):
    monkeypatch.setitem(device.get_device_config().__dict__, "dtype", dtype)
    caplog.set_level(logging.INFO)
    weights, curve = train_lm(models, tmp_path / "uninterrupted")
    with pytest.raises(SifError, match="Stopped by SIGTERM"):
        train_lm(models, tmp_path, make_forward_callback(4, send_sigterm))
    resumed_weights, resumed_curve = train_lm(models, tmp_path)
    assert "Resuming after step" in caplog.text
    assert torch.equal(resumed_weights, weights)
    assert resumed_curve == curve


def test_resume_after_crash_is_bit_exact(models, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    with pytest.raises(ZeroDivisionError):
        train_lm(models, tmp_path, make_forward_callback(4, lambda: 1 / 0), interval_minutes=0)
    assert torch.equal(
        train_lm(models, tmp_path)[0], train_lm(models, tmp_path / "uninterrupted")[0]
    )
    assert "Resuming after step" in caplog.text


@pytest.mark.parametrize("change", [{"warmup": 0.5}, {"texts": TEXTS[1:]}])
def test_checkpoint_with_other_fingerprint_is_ignored(models, tmp_path, caplog, change):
    caplog.set_level(logging.INFO)
    with pytest.raises(SifError):
        train_lm(models, tmp_path, make_forward_callback(4, send_sigterm))
    train_lm(models, tmp_path, **change)
    assert "training restarts" in caplog.text
    assert "Resuming" not in caplog.text


def test_fingerprint_and_checkpoint_keys_match_released_checkpoints():
    example = Example([1, 2], 1)
    examples = [example, EncodedScript([example], 1), EncodedEvents([1], [[2]], ((False,),))]
    settings = TrainingConfig(model="", rate=1e-3, epochs=2)
    assert loop.compute_fingerprint(examples, settings, "revision", 1) == "ae7b6b9f84aced646df6"
    assert set(asdict(loop.TrainerState())) == {
        *("step", "curve", "recent_losses"),
        *("best_accuracy", "checks_since_best", "skipped_steps"),
    }


def test_early_stopping_restores_best_weights(models, tmp_path):
    model, tokenizer = storage.load_model(AutoModelForCausalLM, models.lm, training=True)
    accuracies, weights = iter([0.6, 0.8, 0.7, 0.8, 0.9]), []

    def compute_accuracy():
        weights.append(model.lm_head.weight.detach().clone())
        return next(accuracies)

    curve = loop.train_model(
        *(
            model,
            lm.encode_texts(model, tokenizer, TEXTS, 150),
            partial(lm.compute_example_losses, model),
        ),
        *(TrainingConfig(model="", epochs=9), 1, CheckpointStore(tmp_path), "name"),
        loop.Validation(compute_accuracy, checks_per_epoch=1, patience=2),
    )
    assert [point["accuracy"] for point in curve if point["accuracy"]] == [0.6, 0.8, 0.7, 0.8]
    assert torch.equal(model.lm_head.weight, weights[1])


def test_train_layers_freezes_lower_layers(models, tmp_path):
    settings = TrainingConfig(model=models.lm, train_layers=1)
    lm.finetune_lm(
        fetch_model(models.lm), TEXTS, [], settings, 1, CheckpointStore(tmp_path), tmp_path / "m"
    )
    initial_weights, trained_weights = (
        load_file(f"{directory}/model.safetensors") for directory in (models.lm, tmp_path / "m")
    )
    changed_names = {
        name
        for name in initial_weights
        if not torch.equal(initial_weights[name], trained_weights[name])
    }
    assert "transformer.h.1.ln_1.weight" in changed_names
    assert all(name.startswith(("transformer.h.1.", "transformer.ln_f.")) for name in changed_names)


def train_classifier(models, directory, examples, **settings):
    settings = ClassifierTrainingConfig(model=models.encoder, epochs=3, **settings)
    arguments = (
        examples,
        examples,
        settings,
        1,
        CheckpointStore(directory / "state"),
        directory / "model",
    )
    return classifier_training.train_classifier(fetch_model(models.encoder), ("0", "1"), *arguments)


def test_classifier_at_chance_is_retried_then_rejected(models, tmp_path, caplog):
    contradictory_examples = [(("a", "b"), label) for label in "01" * 20]
    with pytest.raises(
        SifError, match=r"chance level at each rate tried \(9.0e-04, 3.0e-04, 1.0e-04\)"
    ):
        train_classifier(models, tmp_path, contradictory_examples, rate=9e-4)
    assert caplog.text.count("its accuracy on 40 examples is 50.0%") == 3
    assert not (tmp_path / "model").exists()
    assert not list(tmp_path.rglob("*.failed"))  # the next run tries each rate again


def test_majority_label_accuracy_is_chance():
    actual = np.array([0] * 90 + [1] * 10)
    assert classifier_training.compute_chance_threshold(np.zeros(100), actual) > 0.9
    assert classifier_training.compute_chance_threshold(actual, actual) < 1


@pytest.mark.parametrize("head", ["first_token", "contrast"])
def test_saved_classifier_is_batch_invariant(models, tmp_path, head):
    examples = [(("cooking", "find the pan"), "1"), (("cooking", "use the soap at home"), "0")] * 32
    train_classifier(models, tmp_path, examples, rate=5e-3, head=head)
    classifier = load_classifier(tmp_path / "model")
    inputs = [segments for segments, _ in examples[:2]] + [("cooking", "long " * 400), ("", "")]
    batched_probabilities = classifier.predict_probabilities(inputs)
    assert batched_probabilities[:2].argmax(axis=1).tolist() == [1, 0]
    assert np.allclose(
        batched_probabilities,
        [classifier.predict_probabilities([segments])[0] for segments in inputs],
        atol=1e-5,
    )
    assert classifier.predict_probabilities([]).shape == (0, 2)


def test_special_token_string_is_tokenized_as_text(models):
    classifier = create_classifier(models.encoder, ("and", "but"), "cloze", 30)
    for example in classifier.encode_inputs([("a <mask> </s>", "b"), ("long " * 90, "long " * 90)]):
        assert [n for n, token in enumerate(example.ids) if token == 3] == [example.start]
        assert example.ids.count(2) == 1
        assert len(example.ids) <= 30


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_model_is_saved_in_its_dtype(models, tmp_path, monkeypatch, dtype):
    monkeypatch.setitem(device.get_device_config().__dict__, "dtype", dtype)
    settings = TrainingConfig(model=models.lm, rate=1e-2, epochs=2)
    curve = lm.finetune_lm(
        fetch_model(models.lm),
        TEXTS,
        ["<A>"],
        settings,
        1,
        CheckpointStore(tmp_path),
        tmp_path / "m",
    )
    assert curve[-1]["loss"] < curve[0]["loss"] - 0.5
    assert read_model_config(tmp_path / "m")["dtype"] == str(dtype).removeprefix("torch.")


@pytest.mark.parametrize(("epochs", "steps"), [(1, "3 of 3"), (50, "30 of 30")])
def test_persistent_fp16_overflow_raises_error(models, tmp_path, monkeypatch, epochs, steps):
    monkeypatch.setitem(device.get_device_config().__dict__, "dtype", torch.float16)
    model, tokenizer = lm.load_for_training(models.lm)
    model.transformer.h[0].mlp.c_proj.bias.data[0] = 1e5  # exceeds the fp16 range
    storage.save_model(model, tokenizer, tmp_path / "base")
    arguments = (
        TrainingConfig(model="", epochs=epochs),
        1,
        CheckpointStore(tmp_path),
        tmp_path / "tuned",
    )
    with pytest.raises(SifError, match=f"fp16: the loss .* not finite in the last {steps} steps"):
        lm.finetune_lm(fetch_model(str(tmp_path / "base")), TEXTS, [], *arguments)
    assert not (tmp_path / "tuned").exists()


@pytest.mark.parametrize("lora", [None, {}])
def test_t5_keeps_large_activations_in_fp32(models, tmp_path, monkeypatch, lora):
    model, tokenizer = lm.load_for_training(models.t5)
    model.encoder.block[0].layer[1].DenseReluDense.wo.weight.data *= 1e6
    storage.save_model(model, tokenizer, tmp_path / "base")
    monkeypatch.setitem(device.get_device_config().__dict__, "dtype", torch.float16)
    settings = TrainingConfig(model="", rate=1e-2, epochs=4, lora=lora)
    base, tuned_directory = fetch_model(str(tmp_path / "base")), tmp_path / "tuned"
    curve = lm.finetune_lm(base, TEXTS, [], settings, 1, CheckpointStore(tmp_path), tuned_directory)
    assert curve[-1]["loss"] < curve[0]["loss"] - 0.2

    model, _ = storage.load_model(
        lm.select_auto_class(tuned_directory), tuned_directory, training=False
    )
    with device.get_device_config().autocast():
        assert (
            lm.compute_example_losses(model, lm.encode_texts(model, tokenizer, TEXTS, 150)).mean()
            < curve[0]["loss"]
        )


@pytest.mark.parametrize(
    ("first_dtype", "second_dtype"), list(permutations([torch.bfloat16, torch.float16]))
)
def test_checkpoint_resumes_in_another_precision(
    models, tmp_path, monkeypatch, first_dtype, second_dtype
):
    monkeypatch.setitem(device.get_device_config().__dict__, "dtype", first_dtype)
    _, uninterrupted_curve = train_lm(models, tmp_path / "uninterrupted")
    with pytest.raises(SifError, match="Stopped by SIGTERM"):
        train_lm(models, tmp_path, make_forward_callback(2, send_sigterm))
    monkeypatch.setitem(device.get_device_config().__dict__, "dtype", second_dtype)
    _, resumed_curve = train_lm(models, tmp_path)
    assert resumed_curve[:2] == uninterrupted_curve[:2]
    assert resumed_curve[-1]["loss"] == pytest.approx(uninterrupted_curve[-1]["loss"], abs=0.05)


def test_master_weights_accumulate_small_updates(monkeypatch):
    monkeypatch.setitem(device.get_device_config().__dict__, "dtype", torch.bfloat16)
    model = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.ones_(model.weight)
    master_weights = MasterWeights(model, [model.weight])
    optimizer = torch.optim.SGD(master_weights.parameters, lr=1e-4)
    for _ in range(500):
        optimizer.zero_grad()
        for _micro_batch in range(2):
            model.weight.sum().backward()
        optimizer.step()
        master_weights.update_model()
    assert model.weight.dtype == torch.bfloat16
    assert model.weight.item() == pytest.approx(0.9, abs=0.004)


def test_dtype_follows_compute_capability():
    assert [device.select_gpu_dtype(major_version) for major_version in (6, 7, 8)] == [
        torch.float32,
        torch.float16,
        torch.bfloat16,
    ]
