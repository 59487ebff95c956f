"""Packed batches give the same results as padded batches."""

import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoConfig

import tiny
from sif.induction.stages.joint.model import FEATURES, JointClassifier
from sif.models.batching import Example
from sif.models.classifier import create_classifier
from sif.models.fast import packing
from sif.models.training import lm

pytestmark = pytest.mark.usefixtures("fp32_on_the_cpu")

TEXTS = [
    ("", f"{script.scenario}: {' '.join(script.events[: n % 4])}")
    for n, script in enumerate(tiny.make_corpus(2))
]
TEXTS += [TEXTS[3], ("cooking at", " home: use the pan")]
PAIRS = [
    (script.scenario, " ".join(script.events[: n % 3]), "use it")
    for n, script in enumerate(tiny.make_corpus(1))
]


def compute_losses_and_gradients(model, losses):
    model.zero_grad()
    losses.sum().backward()
    return [
        losses.detach(),
        *(weight.grad.clone() for weight in model.parameters() if weight.grad is not None),
    ]


def assert_tensors_close(actual_tensors, expected_tensors):
    for actual, expected in zip(actual_tensors, expected_tensors, strict=True):
        torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("model_type", packing.DECODER_TYPES)
def test_packed_lm_matches_unbatched_loss_and_gradients(tmp_path, model_type):
    directory = tiny.save_lm(tmp_path, model_type, **tiny.LM_CONFIGS.get(model_type, {}))
    model, tokenizer = lm.load_for_training(directory)
    reference_model = copy.deepcopy(model)
    reference_model.set_attn_implementation("eager")
    examples = lm.encode_texts(model, tokenizer, TEXTS, 150)
    assert packing.is_packed(model)
    assert not packing.is_packed(reference_model)
    assert_tensors_close(
        compute_losses_and_gradients(model, lm.compute_example_losses(model, examples)),
        compute_losses_and_gradients(
            reference_model,
            torch.cat(
                [lm.compute_example_losses(reference_model, [example]) for example in examples]
            ),
        ),
    )


@pytest.mark.parametrize("head", ["first_token", "contrast", "cloze"])
@pytest.mark.parametrize("model_type", packing.ENCODER_TYPES)
def test_packed_classifier_matches_padded_loss_and_gradients(tmp_path, model_type, head):
    classifier = create_classifier(
        tiny.save_encoder(tmp_path, model_type), ("and", "but"), head, 150
    )
    model, inputs = classifier.model, [pair[:2] if head == "cloze" else pair for pair in PAIRS]
    assert packing.is_packed(model)
    packed_tensors = compute_losses_and_gradients(
        model, classifier.compute_losses(classifier.encode_inputs(inputs))
    )
    model.set_attn_implementation("eager")
    assert_tensors_close(
        packed_tensors,
        compute_losses_and_gradients(
            model, classifier.compute_losses(classifier.encode_inputs(inputs))
        ),
    )


def test_packing_skips_padding_and_repeated_prefixes(models):
    model, _ = lm.load_for_training(models.lm)
    input_ids = []
    model.get_input_embeddings().register_forward_hook(lambda _, ids, __: input_ids.append(ids[0]))
    batch = [Example([1, 5, 6, 7, 2], 1), Example([1, 5, 8, 2], 1)]
    lm.compute_example_losses(model, batch)
    lm.compute_example_losses(model.train(), batch)  # with dropout
    assert [ids.tolist() for ids in input_ids] == [[[1, 5, 6, 7, 8]], [[1, 5, 6, 7, 1, 5, 8]]]


@pytest.fixture(scope="module")
def joint_classifier(models):
    return JointClassifier.create_for_training(models.encoder, FEATURES, 150)


WORDS = st.lists(st.sampled_from(["at", "home", "work", "pan"]), max_size=3).map(" ".join)


@given(st.lists(st.tuples(WORDS, WORDS) | st.tuples(WORDS, WORDS, WORDS), max_size=6))
def test_joint_classifier_is_batch_invariant_and_antisymmetric(joint_classifier, inputs):
    for segments, probabilities in zip(
        inputs, joint_classifier.predict_probabilities(inputs), strict=True
    ):
        assert probabilities == pytest.approx(
            joint_classifier.predict_probabilities([segments])[0], abs=1e-3
        )
        if len(segments) == 3:
            swapped_probabilities = joint_classifier.predict_probabilities(
                [(segments[0], segments[2], segments[1])]
            )[0]
            assert probabilities == pytest.approx(swapped_probabilities[::-1], abs=1e-3)


LONGROPE = {"rope_type": "longrope", "short_factor": [1.0] * 48, "long_factor": [2.0] * 48}


@pytest.mark.parametrize(
    ("model_type", "overrides", "expected"),
    [
        ("mistral", {"sliding_window": None}, True),
        ("mistral", {"sliding_window": 4096, "max_position_embeddings": 4096}, True),
        ("mistral", {"sliding_window": 4096, "max_position_embeddings": 32768}, False),
        ("phi3", {"rope_parameters": LONGROPE, "max_position_embeddings": 131072}, False),
    ],
)
def test_length_dependent_attention_uses_plain_path(model_type, overrides, expected):
    assert packing.supports_packing(AutoConfig.for_model(model_type, **overrides)) == expected
