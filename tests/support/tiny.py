"""Tiny real models, and a synthetic corpus that they can learn."""

import random
import zlib
from types import SimpleNamespace

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from sif.bundle import RESOURCES
from sif.connectives.relations import CONNECTIVES
from sif.induction.script import Script

TOOL_BY_ACTIVITY = {"cooking": "pan", "fixing": "wrench", "painting": "brush", "washing": "soap"}
LOCATIONS = ("at home", "at work", "at school")
VERBS = ("find", "take", "use", "clean", "store")
GROUPED_HEADS = {"intermediate_size": 32, "num_key_value_heads": 1, "head_dim": 16}
LM_CONFIGS = {
    "gpt2": {},
    "gpt_neox": {"intermediate_size": 32},
    **dict.fromkeys(("llama", "qwen2", "qwen3", "smollm3", "gemma2"), GROUPED_HEADS),
    **dict.fromkeys(("olmo2", "phi3"), GROUPED_HEADS),
    "mistral": GROUPED_HEADS | {"sliding_window": None},
    "opt": {"ffn_dim": 32, "word_embed_proj_dim": 32},
    "bloom": {},
    "mamba": {"state_size": 4},
}


def make_corpus(scripts_per_scenario=12):
    """The verbs determine the event order, and the tool identifies the activity."""
    rng = random.Random(0)
    return [
        Script(
            f"{activity} {location}",
            str(sample),
            tuple(f"{VERBS[i]} the {tool}" for i in sorted(rng.sample(range(len(VERBS)), 4))),
        )
        for activity, tool in TOOL_BY_ACTIVITY.items()
        for location in LOCATIONS
        for sample in range(1, scripts_per_scenario + 1)
    ]


def make_few_shot_prefix():
    return " ".join(
        f"{script.scenario}: {' '.join(script.events)}." for script in make_corpus(1)[:3]
    )


def record_token_counts(lm):
    """Return a list to which each forward pass appends its token count."""
    counts = []
    embeddings = lm.model.get_input_embeddings()
    embeddings.register_forward_hook(lambda _, ids, __: counts.append(ids[0].numel()))
    return counts


def embed_bag_of_words(texts):
    """An embedder whose cosine similarities are easy to compute in a test."""
    vectors = np.zeros((len(texts), 2048), dtype=np.float32)
    for row, text in enumerate(texts):
        for word in text.split():
            vectors[row, zlib.crc32(word.encode()) % 2048] += 1
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def train_tokenizer(add_special_tokens):
    texts = [f"{script.scenario}: {' '.join(script.events)}" for script in make_corpus()]
    texts += [" ".join(script.events[i:]) for script in make_corpus() for i in range(4)]
    texts += [f"x {word}" for word in CONNECTIVES] * 50 + ["x 1. 2. 3. 4."] * 50
    texts += (RESOURCES / "starter" / "train_dialogues.txt").read_text().splitlines()
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    special_tokens = ["<pad>", "<s>", "</s>", "<mask>"]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    backend.train_from_iterator(
        texts,
        trainers.BpeTrainer(
            vocab_size=600, special_tokens=special_tokens, initial_alphabet=alphabet
        ),
    )
    if add_special_tokens:
        backend.post_processor = processors.TemplateProcessing(
            single="<s> $A </s>", special_tokens=[("<s>", 1), ("</s>", 2)]
        )
    token_arguments = dict(
        zip(("pad_token", "bos_token", "eos_token", "mask_token"), special_tokens, strict=True)
    )
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **token_arguments)


def _save_model(auto_class, config, tokenizer, directory):
    torch.manual_seed(0)
    auto_class.from_config(config).save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return str(directory)


def save_lm(directory, model_type="gpt2", **config_values):
    tokenizer = train_tokenizer(add_special_tokens=False)
    config_values = {
        "hidden_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        **config_values,
    }
    config = transformers.AutoConfig.for_model(
        model_type,
        vocab_size=len(tokenizer),
        bos_token_id=1,
        eos_token_id=2,
        pad_token_id=0,
        **config_values,
    )
    return _save_model(transformers.AutoModelForCausalLM, config, tokenizer, directory)


def save_encoder_decoder(directory, model_type="bart"):
    tokenizer = train_tokenizer(add_special_tokens=model_type == "bart")
    if model_type == "bart":
        stack_config = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
        config_values = {
            f"{stack}_{key}": value
            for stack in ("encoder", "decoder")
            for key, value in stack_config.items()
        }
        config_values |= {
            "bos_token_id": 1,
            "decoder_start_token_id": 2,
            "forced_eos_token_id": None,
        }
    else:
        tokenizer.bos_token = None
        config_values = {
            "num_layers": 1,
            "num_heads": 2,
            "d_kv": 16,
            "d_ff": 32,
            "decoder_start_token_id": 0,
        }
    config = transformers.AutoConfig.for_model(
        model_type,
        vocab_size=len(tokenizer),
        d_model=32,
        eos_token_id=2,
        pad_token_id=0,
        **config_values,
    )
    return _save_model(transformers.AutoModelForSeq2SeqLM, config, tokenizer, directory)


def save_encoder(directory, model_type="bert"):
    tokenizer = train_tokenizer(add_special_tokens=True)
    config = transformers.AutoConfig.for_model(
        model_type,
        vocab_size=len(tokenizer),
        pad_token_id=0,
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=64,
        initializer_range=0.2,
    )
    return _save_model(transformers.AutoModelForMaskedLM, config, tokenizer, directory)


def build_models(directory):
    return SimpleNamespace(
        lm=save_lm(directory / "lm"),
        # The context length fits few-shot prompts in this small vocabulary.
        scorer=save_lm(
            directory / "scorer", "llama", max_position_embeddings=4096, **LM_CONFIGS["llama"]
        ),
        encoder=save_encoder(directory / "encoder"),
        **{
            model_type: save_encoder_decoder(directory / model_type, model_type)
            for model_type in ("bart", "t5")
        },
    )


def write_dialogue_data(directory):
    """Write dialogues and posts in which the second clause determines the connective."""
    rng = random.Random(0)
    clause_by_connective = {
        "and": "i have the pan",
        "but": "i am the soap",
        "because": "i find the brush",
    }

    def make_sentence():
        connective = rng.choice(list(clause_by_connective))
        first_clause = f"i take {rng.randrange(1000)} {rng.choice(list(TOOL_BY_ACTIVITY.values()))}"
        return f"{first_clause} {connective} {clause_by_connective[connective]} ."

    for name, dialogue_count in (("train.txt", 60), ("valid.txt", 10)):
        lines = (
            f"{turn} {make_sentence()}\t{make_sentence()}\n"
            for _ in range(dialogue_count)
            for turn in (1, 2)
        )
        (directory / name).write_text("".join(lines))
    posts = "".join(f"{n},{make_sentence()} {make_sentence()}\n" for n in range(120))
    (directory / "posts.csv").write_text(f"id,selftext\n{posts}")
