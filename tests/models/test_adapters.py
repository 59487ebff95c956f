"""Training LoRA adapters, and loading adapters as models."""

import json
import logging
import shutil
from pathlib import Path

import peft
import pytest
import torch
from pydantic import ValidationError
from safetensors.torch import load_file

import tiny
from sif.config.models import ClassifierTrainingConfig, LanguageModelConfig, SamplingConfig
from sif.errors import SifError
from sif.models import adapters, device, storage
from sif.models.generation import Sampler
from sif.models.hub.loading import fetch_model, get_model_directory, is_encoder_decoder
from sif.models.interfaces import GenerationRequest
from sif.models.training import lm
from sif.models.training.checkpoints import CheckpointStore

TEXTS = [
    (f"{script.scenario}:", f"<A> {script.events[0].split()[-1]}") for script in tiny.make_corpus(4)
]

pytestmark = pytest.mark.usefixtures("fp32_on_the_cpu")


@pytest.fixture(scope="module")
def base_models(models, tmp_path_factory):
    """GPT-2 ties its head to its embeddings, and this Llama does not."""
    directory = tmp_path_factory.mktemp("llama")
    llama = tiny.save_lm(directory, "llama", initializer_range=0.2, **tiny.LM_CONFIGS["llama"])
    return {"gpt2": models.lm, "llama": llama, "bart": models.bart, "t5": models.t5}


def finetune_adapter(base, directory, interval_minutes=10, **settings):
    settings = LanguageModelConfig(**{"model": base, "rate": 1e-2, "lora": {"rank": 4}, **settings})
    checkpoints = CheckpointStore(directory / "state", interval_minutes)
    return lm.finetune_lm(
        fetch_model(base), TEXTS, ["<A>"], settings, 1, checkpoints, directory / "model"
    )


def load_lm(directory):
    return storage.load_model(lm.select_auto_class(directory), directory, training=False)


def compute_losses(model, tokenizer):
    return lm.compute_example_losses(
        model.eval(), lm.encode_texts(model, tokenizer, TEXTS[::7], 150)
    )


@pytest.mark.parametrize("model_type", ["gpt2", "llama", "bart", "t5"])
def test_merged_model_equals_trained_model(base_models, tmp_path, monkeypatch, model_type):
    trained_losses, save_adapter = [], adapters.save_adapter

    def record_losses_and_save(peft_model, tokenizer, *args):
        trained_losses.append(compute_losses(peft_model.get_base_model(), tokenizer))
        save_adapter(peft_model, tokenizer, *args)

    monkeypatch.setattr(adapters, "save_adapter", record_losses_and_save)
    curve = finetune_adapter(base_models[model_type], tmp_path, epochs=3)
    assert curve[-1]["loss"] < curve[0]["loss"] - 0.1
    model, tokenizer = load_lm(tmp_path / "model")
    assert type(model) is type(load_lm(base_models[model_type])[0])
    assert not any("lora" in name or "trainable" in name for name in model.state_dict())
    assert is_encoder_decoder(tmp_path / "model") == (model_type in ("bart", "t5"))
    torch.testing.assert_close(
        compute_losses(model, tokenizer), trained_losses[0], atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_base_stays_in_half_precision_and_is_not_saved(base_models, tmp_path, monkeypatch, dtype):
    monkeypatch.setitem(device.get_device_config().__dict__, "dtype", dtype)
    base_dtypes, attach_adapter = [], adapters.attach_adapter
    monkeypatch.setattr(
        adapters,
        "attach_adapter",
        lambda model, *args: base_dtypes.append(model.dtype) or attach_adapter(model, *args),
    )
    finetune_adapter(base_models["llama"], tmp_path, interval_minutes=0, epochs=15)
    assert base_dtypes == [dtype]

    adapter = load_file(tmp_path / "model/adapter_model.safetensors")
    assert all("lora_" in name or "trainable_tokens" in name for name in adapter)
    (checkpoint,) = (tmp_path / "state").iterdir()
    assert sum(map(torch.numel, torch.load(checkpoint)["weights"])) == sum(
        map(torch.numel, adapter.values())
    )
    monkeypatch.setitem(device.get_device_config().__dict__, "dtype", torch.float32)
    sampler = Sampler(
        get_model_directory(fetch_model(str(tmp_path / "model"))),
        SamplingConfig(top_k=1, max_tokens=20),
    )
    assert sampler([GenerationRequest("painting at home:", 0)])[0].text.startswith("<A> brush")


def test_resumed_adapter_equals_uninterrupted_adapter(base_models, tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    curve = finetune_adapter(base_models["gpt2"], tmp_path / "uninterrupted", epochs=2)
    with monkeypatch.context() as patch:
        divisors, compute_original_losses = iter([1, 1, 1, 0]), lm.compute_example_losses
        patch.setattr(
            lm,
            "compute_example_losses",
            lambda *batch: 1 // next(divisors) and compute_original_losses(*batch),
        )
        with pytest.raises(ZeroDivisionError):
            finetune_adapter(base_models["gpt2"], tmp_path, interval_minutes=0, epochs=2)
    assert finetune_adapter(base_models["gpt2"], tmp_path, epochs=2) == curve
    assert "Resuming after step 3" in caplog.text
    assert (
        fetch_model(str(tmp_path / "model")).revision
        == fetch_model(str(tmp_path / "uninterrupted/model")).revision
    )


def test_adapter_records_configured_base_name(base_models, tmp_path, monkeypatch):
    shutil.copytree(base_models["gpt2"], tmp_path / "base")
    monkeypatch.setenv("HOME", str(tmp_path))
    finetune_adapter("~/base", tmp_path)
    config = json.loads((tmp_path / "model/adapter_config.json").read_text())
    assert config["base_model_name_or_path"] == "~/base"
    assert config["revision"] == fetch_model("~/base").revision
    assert not any(bytes(tmp_path) in file.read_bytes() for file in tmp_path.glob("model/*"))


@pytest.mark.parametrize("lora", [None, {}])
def test_adapter_can_be_finetuned_again(base_models, tmp_path, lora):
    first_curve = finetune_adapter(base_models["llama"], tmp_path / "first", epochs=2)
    second_curve = finetune_adapter(
        str(tmp_path / "first/model"), tmp_path, lora=lora, rate=2e-3, epochs=2
    )
    assert second_curve[-1]["loss"] < second_curve[0]["loss"] < first_curve[0]["loss"] - 1
    assert compute_losses(*load_lm(tmp_path / "model")).mean() < second_curve[0]["loss"]


@pytest.mark.parametrize("model_type", ["gpt2", "llama", "t5"])
@pytest.mark.parametrize(
    "settings",
    [
        {"lora": {}},
        {"lora": {}, "train_layers": 1},
        {"lora": None, "train_layers": 1},
        {"lora": None, "train_embeddings": False},
    ],
    ids=str,
)
def test_new_tokens_train_while_other_embeddings_are_frozen(
    base_models, tmp_path, model_type, settings
):
    finetune_adapter(base_models[model_type], tmp_path, **settings)
    initial_model, tokenizer = lm.load_for_training(base_models[model_type], ["<A>"])
    embeddings = [
        model.get_input_embeddings().weight
        for model in (initial_model, load_lm(tmp_path / "model")[0])
    ]
    assert embeddings[0].ne(embeddings[1]).any(dim=1).nonzero().tolist() == [
        tokenizer.encode("<A>")
    ]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("model_type", ["gpt2", "llama"])
@pytest.mark.parametrize(
    ("options", "vocabulary_size"),
    [
        ({}, None),
        ({"use_dora": True}, None),
        ({"target_modules": ["lm_head"]}, None),
        ({"target_modules": ["wte", "embed_tokens"]}, None),
        ({"modules_to_save": ["lm_head"]}, None),
        ({}, 640),
    ],
    ids=str,
)
def test_third_party_adapter_matches_peft(
    base_models, tmp_path, model_type, options, vocabulary_size
):
    base, _ = load_lm(base_models[model_type])
    base.resize_token_embeddings(vocabulary_size, mean_resizing=False)
    peft_model = peft.get_peft_model(base, peft.LoraConfig(**options)).eval()
    for weight in peft_model.parameters():
        if weight.requires_grad:
            torch.nn.init.normal_(weight, std=0.1)
    peft_model.save_pretrained(tmp_path)
    storage.save_model(
        *load_lm(get_model_directory(fetch_model(str(tmp_path)))), tmp_path / "merged"
    )
    model, tokenizer = load_lm(tmp_path / "merged")
    ids = torch.tensor([tokenizer.encode("find the pan")])
    torch.testing.assert_close(model(ids).logits, peft_model(ids).logits, atol=1e-4, rtol=0)


def test_unmergeable_adapter_is_rejected(base_models, tmp_path):
    prompt_config = peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2)
    peft.get_peft_model(load_lm(base_models["gpt2"])[0], prompt_config).save_pretrained(
        tmp_path / "prompt"
    )
    with pytest.raises(SifError, match="it is a learned prompt"):
        load_lm(tmp_path / "prompt")

    finetune_adapter(base_models["gpt2"], tmp_path)
    config = Path(tmp_path, "model/adapter_config.json")
    wider_model = tiny.save_lm(tmp_path / "wider", hidden_size=64)
    config.write_text(config.read_text().replace(base_models["gpt2"], wider_model))
    with pytest.raises(SifError, match="is incompatible with its base model"):
        load_lm(config.parent)


def test_invalid_lora_settings_are_rejected(base_models, tmp_path):
    with pytest.raises(SifError, match=r"q_proj.*Change `lora.target_modules`"):
        finetune_adapter(base_models["gpt2"], tmp_path, lora={"target_modules": "q_proj"})
    with pytest.raises(ValidationError, match="kind `scratch` has none"):
        LanguageModelConfig(model="a", kind="scratch", lora={})
    with pytest.raises(ValidationError, match="only a language model takes `lora`"):
        ClassifierTrainingConfig(model="a", lora={})
