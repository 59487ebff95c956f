"""The models and data that all systems share, and the result type of a measurement."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
import transformers
import yaml
from tokenizers import ByteLevelBPETokenizer, processors

from sif.bundle import RESOURCES
from sif.config.models import TrainingConfig
from sif.induction.config import PromptConfig
from sif.induction.corpus import folds
from sif.induction.corpus.reading import read_corpus
from sif.induction.generation import prompts
from sif.induction.script import Script, group_by_scenario, read_scripts, write_scripts
from sif.induction.stages.joint.examples import write_joint_examples
from sif.induction.stages.paper import examples as classifier_examples
from sif.io.tables import read_table, write_table
from sif.models.device import get_device_config
from sif.models.hub.loading import fetch_model, get_model_directory
from sif.models.training import lm
from sif.models.training.checkpoints import CheckpointStore
from sif.runs.pretrained import ModelRevision

REPEAT_COUNT = 3
BATCH_SIZE = 16
POOL_SIZE = 64
MODEL_SHAPES = {  # layers, hidden size and heads of the LM and of the encoder
    "tiny": ((2, 32, 2), (2, 32, 2)),
    "small": ((12, 768, 12), (12, 768, 12)),
    "paper": ((36, 1280, 20), (24, 1024, 16)),
}
MODEL_NAMES = {
    "small": ("openai-community/gpt2", "FacebookAI/roberta-base"),
    "paper": ("openai-community/gpt2-large", "FacebookAI/roberta-large"),
}


@dataclass(frozen=True)
class Timing:
    rates: list[float]
    """Units per second in each repeat, after the warm-up."""
    flops: float = 0
    """Nominal FLOPs per unit: 2 per parameter and non-padding token, or 6 in training."""


@dataclass(frozen=True)
class Workload:
    directory: Path
    scale: int
    """Multiplies the work per repeat. Saturating a GPU takes more work than a CPU."""
    gguf_path: Path | None = None
    """The few-shot LM, converted for llama.cpp."""

    def prepare_data(self, corpus_path: str) -> None:
        corpus = read_corpus(corpus_path)
        write_scripts(self.directory / "corpus.tsv", corpus)
        roles = folds.split_scenarios(group_by_scenario(corpus), fold_count=8, seed=1)
        write_table(self.directory / "folds.tsv", folds.FOLD_COLUMNS, roles)
        prompt = PromptConfig(
            **yaml.safe_load((RESOURCES / "prompts.yaml").read_bytes())["sequence"]
        )
        prompts.write_lm_texts(
            self.fold, prompt, {}, self.directory / "lm.tsv", self.directory / "test.tsv"
        )
        write_joint_examples(self.fold, 1, self.directory / "joint.tsv")
        for task in classifier_examples.EXAMPLE_COLUMNS:
            classifier_examples.write_examples(
                task, self.fold, "train", 1, self.directory / f"{task}.tsv"
            )

    def prepare_few_shot_lm(self, name: str, size: str, from_config: bool) -> None:
        if from_config and size == "paper":  # that config's defaults are SmolLM3-3B's
            name = self._build_random_model("few-shot", "smollm3", {"dtype": "bfloat16"})
        elif from_config:
            name = self._build_random_model(
                "few-shot", "llama", _get_size_options(*MODEL_SHAPES[size][0])
            )
        fetch_model(name).write_record(self.directory / "few-shot.record.tsv")

    def prepare_trained_models(self, size: str, from_config: bool) -> None:
        for index, (role, model_type) in enumerate({"lm": "gpt2", "encoder": "roberta"}.items()):
            sizes = _get_size_options(*MODEL_SHAPES[size][index])
            name = (
                self._build_random_model(role, model_type, sizes)
                if from_config
                else MODEL_NAMES[size][index]
            )
            fetch_model(name).write_record(self.directory / f"{role}.record.tsv")
        # Only a fine-tuned LM emits the end-of-sequence token at a script's usual length.
        training_config = TrainingConfig(
            model="", rate=3e-4, batch_size=4, max_examples=64 * self.scale
        )
        training_pairs = [("", text) for text in self.training_texts]
        checkpoints = CheckpointStore(self.directory / "state")
        lm.finetune_lm(
            self.get_pretrained_model("lm"),
            training_pairs,
            [],
            training_config,
            1,
            checkpoints,
            self.directory / "tuned",
        )

    def get_pretrained_model(self, role: str) -> ModelRevision:
        return ModelRevision.from_path(self.directory / f"{role}.record.tsv")

    def get_model_directory(self, role: str) -> Path:
        return Path(get_model_directory(self.get_pretrained_model(role)))

    @cached_property
    def fold(self) -> folds.Fold:
        return folds.read_fold(self.directory / "corpus.tsv", self.directory / "folds.tsv", 1)

    @cached_property
    def training_texts(self) -> list[str]:
        return [text for _, text in prompts.read_training_texts(self.directory / "lm.tsv")]

    @cached_property
    def test_prompts(self) -> list[str]:
        return [row["opening"] for row in read_table(self.directory / "test.tsv", ("opening",))]

    @cached_property
    def references(self) -> dict[str, list[Script]]:
        corpus = group_by_scenario(read_scripts(self.directory / "corpus.tsv"))
        return {scenario: corpus[scenario] for scenario in self.fold.test_scenarios}

    def read_examples(self, task: str) -> list[tuple[classifier_examples.ClassifierInput, str]]:
        return classifier_examples.read_examples(task, self.directory / f"{task}.tsv")

    def sample_scripts(self, script_count: int) -> list[Script]:
        """Return `script_count` scripts truncated to 8 events, the mean length in DeScript."""
        scripts = [script for script in self.fold.train if len(script.events) >= 8]
        return [
            script.with_events(script.events[:8])
            for script in random.Random(1).sample(scripts, script_count)
        ]

    def _build_random_model(self, role: str, model_type: str, sizes: dict) -> str:
        """Save random weights, and a tokenizer trained on the corpus, which yields fewer tokens."""
        bpe, special_tokens = ByteLevelBPETokenizer(), ["<s>", "<pad>", "</s>"]
        bpe.train_from_iterator(
            self.training_texts, special_tokens=special_tokens, show_progress=False
        )
        if role == "encoder":
            bpe.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
        token_options = dict(
            zip(("bos_token", "pad_token", "eos_token"), special_tokens, strict=True)
        )
        token_options["unk_token"] = "<pad>"  # CTranslate2 needs one
        tokenizer = transformers.PreTrainedTokenizerFast(
            tokenizer_object=bpe._tokenizer, **token_options
        )
        token_ids = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
        config = transformers.AutoConfig.for_model(
            model_type, tie_word_embeddings=True, **token_ids, **sizes
        )
        if config.hidden_size < 768:
            config.vocab_size = len(tokenizer)
        torch.manual_seed(1)
        with get_device_config().device:
            transformers.AutoModel.from_config(config).save_pretrained(self.directory / role)
        tokenizer.save_pretrained(self.directory / role)
        return str(self.directory / role)


def _get_size_options(layer_count: int, hidden_size: int, head_count: int) -> dict:
    sizes = {
        "num_hidden_layers": layer_count,
        "hidden_size": hidden_size,
        "num_attention_heads": head_count,
    }
    return sizes | {"intermediate_size": 4 * hidden_size}


def select_representative_batches[T](items: Sequence[T], batch_count: int) -> list[T]:
    """Return `batch_count` batches from evenly spaced quantiles of the items' length.

    They match the length distribution of `items`, and minimize the padding for `stock`.
    """
    sorted_items = sorted(items, key=lambda item: len(str(item)))
    start_indices = (
        int((index + 0.5) / batch_count * (len(sorted_items) - BATCH_SIZE))
        for index in range(batch_count)
    )
    return [
        item
        for start_index in start_indices
        for item in sorted_items[start_index : start_index + BATCH_SIZE]
    ]


def count_matmul_parameters(model_directory: str | Path) -> int:
    config = transformers.AutoConfig.from_pretrained(model_directory)
    output_parameter_count = (
        config.vocab_size * config.hidden_size if config.model_type == "gpt2" else 0
    )
    return 12 * config.num_hidden_layers * config.hidden_size**2 + output_parameter_count
