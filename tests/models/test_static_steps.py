"""Static steps equal the plain path, and meet the conditions of CUDA graph capture."""

import random
import re
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

import tiny
from sif.config.models import SamplingConfig, TrainingConfig
from sif.errors import SifError
from sif.models import device
from sif.models.batching import Example
from sif.models.classifier import create_classifier
from sif.models.fast import cuda_graphs, packing, static_decoding
from sif.models.fast.static_batch import StaticPackedIndex, collate_examples, compute_lm_losses
from sif.models.generation import Sampler
from sif.models.interfaces import GenerationRequest
from sif.models.selftest import graph_replay
from sif.models.selftest.cases import InterruptingCheckpointStore
from sif.models.training import lm, static_step
from sif.models.training.checkpoints import CheckpointStore
from sif.models.training.loop import train_model
from sif.models.training.mixed_precision import MasterWeights
from sif.models.training.static_step import StaticStep
from two_devices import SimulatedGpuConfig

FAST_DEVICE = SimulatedGpuConfig(torch.device("cpu"), torch.float32, "simulated GPU")
PLAIN_DEVICE = replace(FAST_DEVICE, fast_paths=False)
MODEL_CASES = [
    *((model_type, None) for model_type in packing.DECODER_TYPES),
    *((model_type, "first_token") for model_type in packing.ENCODER_TYPES),
    ("bert", "contrast"),
]
HOST_READ_TAGS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
HOST_OPERATORS = ("lift_fresh", "item", "is_nonzero")
EOS_TOKEN_ID = 2
PROMPTS = ["cooking at home:", "cooking at work: find the pan", "cooking"]


@pytest.fixture(autouse=True)
def use_fast_device():
    with device.use_device(FAST_DEVICE):
        yield


def save_model(directory, model_type, head):
    if head:
        return tiny.save_encoder(directory, model_type)
    return tiny.save_lm(directory, model_type, **tiny.LM_CONFIGS[model_type])


def load_task(model_directory, head=None):
    torch.manual_seed(0)
    if head:
        classifier = create_classifier(model_directory, "ab", head, 150)
        model = classifier.model
        compute_losses, static_losses = classifier.compute_losses, classifier.compute_static_losses
    else:
        model, _ = lm.load_for_training(model_directory)
        compute_losses, static_losses = (
            partial(lm.compute_example_losses, model),
            partial(compute_lm_losses, model),
        )
    return SimpleNamespace(model=model, compute_losses=compute_losses, static_losses=static_losses)


def make_examples(lengths, seed=0):
    """Two segments each, so that they are valid for every head."""
    rng, examples = random.Random(seed), []
    for length in lengths:
        token_ids, target_start = rng.choices(range(4, 200), k=length), rng.randint(2, length - 1)
        token_ids[target_start - 1] = token_ids[-1] = EOS_TOKEN_ID
        examples.append(Example(token_ids, target_start, rng.randrange(2)))
    return examples


def make_step(task):
    master_weights = MasterWeights(task.model, list(task.model.parameters()))
    scaler = torch.GradScaler("cpu", enabled=device.get_device_config().dtype == torch.float16)
    return StaticStep(task.static_losses, master_weights, scaler)


def train_lm(model_directory, checkpoints, **overrides):
    task = load_task(model_directory)
    settings = TrainingConfig(model="", rate=1e-3, batch_size=4, epochs=2, **overrides)
    examples = make_examples(range(5, 19))
    curve = train_model(
        *(task.model, examples, task.compute_losses, settings, 1, checkpoints, "test"),
        new_token_ids=[EOS_TOKEN_ID],
        static_losses=task.static_losses,
    )
    return [point["loss"] for point in curve], task.model.state_dict()


@given(st.lists(st.integers(3, 150), min_size=1, max_size=16))
def test_packing_round_trip_preserves_tokens_and_gradients(lengths):
    batch = collate_examples(make_examples(lengths))
    index = StaticPackedIndex(batch.unpack_indices, batch.pack_indices, None)
    values = batch.input_ids.float().requires_grad_()
    restored_values = index.unpack_tokens(index.pack_tokens(values)) * batch.attention_mask
    restored_values.sum().backward()
    assert torch.equal(restored_values, values)
    assert torch.equal(values.grad, batch.attention_mask.float())
    assert len(batch.pack_indices) <= max(sum(lengths) + 64, (sum(lengths) + 1) * 9 / 8)


@pytest.mark.parametrize(("model_type", "head"), MODEL_CASES)
def test_loss_and_gradients_equal_plain_path(tmp_path, model_type, head):
    model_directory = save_model(tmp_path, model_type, head)
    task = load_task(model_directory, head)
    step = make_step(task)
    for lengths in ([30, 4, 9, 5, 17, 3], [8, 8], [5]):
        examples = make_examples(lengths)
        with device.use_device(PLAIN_DEVICE):
            reference = load_task(model_directory, head)
            expected_loss = reference.compute_losses(examples).mean()
            expected_loss.backward()
        torch.testing.assert_close(step(examples), expected_loss)
        torch.testing.assert_close(
            [weight.grad for weight in task.model.parameters()],
            [weight.grad for weight in reference.model.parameters()],
            atol=1e-5,
            rtol=1e-4,
        )


class OperationRecorder(TorchDispatchMode):
    """Records what a CUDA graph captures: operators, scalar arguments and external addresses."""

    def __init__(self):
        super().__init__()
        self.operations, self.host_reads, self._temporaries = [], [], {}

    def __torch_dispatch__(self, operator, _types, args=(), kwargs=None):
        if HOST_READ_TAGS & set(operator.tags) or operator.__name__.startswith(HOST_OPERATORS):
            self.host_reads.append(operator)
        self.operations.append((operator, tree_map(self._describe_argument, (args, kwargs))))
        result = operator(*args, **(kwargs or {}))
        input_addresses = set(self._get_storages((args, kwargs)))
        for address, storage in self._get_storages(result).items():
            if address not in input_addresses:
                self._temporaries[address] = storage  # prevents reuse of the address
        return result

    def _get_storages(self, tree):
        storages = (leaf.untyped_storage() for leaf in tree_leaves(tree) if torch.is_tensor(leaf))
        return {storage.data_ptr(): storage for storage in storages}

    def _describe_argument(self, value):
        if not torch.is_tensor(value):
            return value
        address = value.untyped_storage().data_ptr()
        if address in self._temporaries:
            return value.shape
        is_python_scalar = value.ndim == 0 and value.dtype in (torch.float64, torch.int64)
        return value.item() if is_python_scalar else (value.shape, address)


@pytest.fixture
def recorders(monkeypatch):
    """A list with an `OperationRecorder` for each call of a function that a GPU would capture."""
    recorders = []

    def record_calls(function):
        def call_with_recorder(*buffers):
            with OperationRecorder() as recorder:
                function(*buffers)
            recorders.append(recorder)

        return cuda_graphs.GraphedFunction(call_with_recorder)

    for module in (static_step, static_decoding):
        monkeypatch.setattr(module, "GraphedFunction", record_calls)
    return recorders


def assert_replayable(recorders):
    _warm_up, captured, replayed = recorders
    assert not captured.host_reads
    assert len(captured.operations) > 50
    assert captured.operations == replayed.operations


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize(
    ("model_type", "head"),
    [("gpt2", None), ("llama", None), ("roberta", "first_token"), ("bert", "contrast")],
)
def test_steps_of_one_shape_issue_identical_operations(
    tmp_path, recorders, model_type, head, dtype
):
    with device.use_device(replace(FAST_DEVICE, dtype=dtype)):
        task = load_task(save_model(tmp_path, model_type, head), head)
        task.model.train()
        step = make_step(task)
        for seed, lengths in enumerate([[20, 5, 9], [4, 23, 12], [18, 18, 3]]):
            step(make_examples(lengths, seed))
    assert_replayable(recorders)


@pytest.mark.parametrize("model_type", packing.DECODER_TYPES)
def test_decoding_steps_of_one_shape_issue_identical_operations(tmp_path, recorders, model_type):
    sampler = Sampler(save_model(tmp_path, model_type, None), SamplingConfig(max_new_tokens=4))
    sampler([GenerationRequest(prompt, seed) for prompt in PROMPTS for seed in range(3)])
    assert_replayable(recorders)


@pytest.mark.parametrize("model_type", packing.DECODER_TYPES)
def test_samples_equal_plain_path(tmp_path, model_type):
    """Rows are duplicated, removed and reordered. The row count and the length change bucket."""
    model_directory, settings = (
        save_model(tmp_path, model_type, None),
        SamplingConfig(max_new_tokens=70),
    )
    requests = [
        GenerationRequest(prompt, seed, stop=re.compile("[zq]") if seed % 4 else None)
        for prompt in PROMPTS
        for seed in range(12)
    ]
    with device.use_device(PLAIN_DEVICE):
        expected = Sampler(model_directory, settings)(requests)
    assert Sampler(model_directory, settings)(requests) == expected


def test_unused_rows_stay_within_position_limit(tmp_path):
    sampler = Sampler(tiny.save_lm(tmp_path, n_positions=24), SamplingConfig(max_tokens=24))
    completions = sampler([GenerationRequest(prompt, 0) for prompt in PROMPTS])
    assert all(completion.cut_off for completion in completions)


@pytest.mark.parametrize("overrides", [{}, {"train_embeddings": False, "train_layers": 1}], ids=str)
def test_training_curve_equals_plain_path(models, tmp_path, monkeypatch, overrides):
    with device.use_device(PLAIN_DEVICE):
        expected, _ = train_lm(models.lm, CheckpointStore(tmp_path), dropout=False, **overrides)
    monkeypatch.setattr(
        lm, "compute_example_losses", lambda *_: pytest.fail("The step is not static.")
    )
    actual, _ = train_lm(models.lm, CheckpointStore(tmp_path), dropout=False, **overrides)
    assert actual == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_resume_is_bit_exact_with_dropout(models, tmp_path, dtype):
    with device.use_device(replace(FAST_DEVICE, dtype=dtype)):
        expected = train_lm(models.lm, CheckpointStore(tmp_path))
        with pytest.raises(InterruptedError):
            train_lm(models.lm, InterruptingCheckpointStore(tmp_path, interval_minutes=0))
        actual = train_lm(models.lm, CheckpointStore(tmp_path))
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def test_out_of_memory_falls_back_to_dynamic_shapes(models, tmp_path, monkeypatch, caplog):
    expected, _ = train_lm(models.lm, CheckpointStore(tmp_path), dropout=False)
    write_gradients, call_indices = MasterWeights.write_gradients, iter(range(3))

    def fail_third_call(*args):
        if next(call_indices) == 2:
            raise torch.OutOfMemoryError
        write_gradients(*args)

    monkeypatch.setattr(MasterWeights, "write_gradients", fail_third_call)
    actual, _ = train_lm(models.lm, CheckpointStore(tmp_path), dropout=False)
    assert "dynamic shapes" in caplog.text
    assert actual == pytest.approx(expected, rel=1e-5)


def test_auto_follows_last_check_of_same_gpu(tmp_path, monkeypatch):
    monkeypatch.setattr(cuda_graphs, "user_cache_path", lambda _: tmp_path)
    gpu_config = device.DeviceConfig(torch.device("cuda"), torch.bfloat16, "H100 / MIG 1g")

    def is_enabled(value, device_config=gpu_config):
        monkeypatch.setenv("SIF_CUDA_GRAPHS", value)
        with device.use_device(device_config):
            return cuda_graphs.are_graphs_enabled()

    def record_result(failure):
        monkeypatch.setattr(graph_replay, "_run_comparison_subprocess", lambda: failure)
        with device.use_device(gpu_config):
            graph_replay.record_graph_support()

    assert (is_enabled("auto"), is_enabled("True")) == (False, True)
    record_result(None)
    assert (is_enabled("auto"), is_enabled("False")) == (True, False)
    assert not is_enabled("auto", replace(gpu_config, name="T4"))
    assert not is_enabled("true", FAST_DEVICE)
    record_result("exit status -11.")
    assert not is_enabled("auto")
    with pytest.raises(SifError, match="auto, true or false"):
        is_enabled("on")
