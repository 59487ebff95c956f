"""The effect of compute-saving training settings on held-out scores, on development fold 1.

python benchmarks/shortcuts.py DESCRIPT lm          # GPT-2: loss on the test scenarios' scripts
python benchmarks/shortcuts.py DESCRIPT classifier  # RoBERTa-base: relevance, validation scenario
"""

import random
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import yaml

from sif.bundle import RESOURCES
from sif.config.models import ClassifierTrainingConfig, TrainingConfig
from sif.induction.config import PromptConfig
from sif.induction.corpus import folds
from sif.induction.corpus.reading import read_corpus
from sif.induction.generation import prompts
from sif.induction.script import Script, group_by_scenario
from sif.induction.stages.paper import examples as classifier_examples
from sif.io.tables import Record, print_table
from sif.models.batching import MicroBatcher
from sif.models.hub.loading import fetch_model
from sif.models.training import lm
from sif.models.training.checkpoints import CheckpointStore
from sif.models.training.classifier import train_classifier

REDUCED_TRAINING = {"dropout": False, "train_embeddings": False}
HELD_OUT_SCRIPT_COUNT = 100


def measure_lm_losses(scripts: dict[str, list[Script]], output_directory: Path) -> Iterator[Record]:
    prompt = PromptConfig(**yaml.safe_load((RESOURCES / "prompts.yaml").read_bytes())["sequence"])

    def format_example(script: Script) -> tuple[str, str]:
        context = prompts.format_prompt(prompt, script.scenario, {})
        return context, f" {prompts.format_events(prompt, script)}"

    training_pairs = [
        ("", "".join(format_example(script))) for script in scripts["train"] + scripts["validation"]
    ]
    held_out_pairs = list(
        map(format_example, random.Random(1).sample(scripts["test"], HELD_OUT_SCRIPT_COUNT))
    )
    variants = {
        "exact": {"rate": 1e-4},
        "top 4 layers": {"rate": 6e-4, "train_layers": 4, **REDUCED_TRAINING},
    }
    for name, options in variants.items():
        settings = TrainingConfig(model="openai-community/gpt2", max_examples=320, **options)
        pretrained = fetch_model(settings.model)
        checkpoints = CheckpointStore(output_directory / "state")
        start_time = time.monotonic()
        lm.finetune_lm(
            pretrained, training_pairs, [], settings, 1, checkpoints, output_directory / name
        )
        seconds = round(time.monotonic() - start_time)
        model, tokenizer = lm.load_for_training(output_directory / name)
        losses = MicroBatcher.from_model(model).map_batches(
            lambda batch, model=model: lm.compute_example_losses(model, batch)[:, None],
            lm.encode_texts(model, tokenizer, held_out_pairs, settings.max_tokens),
            size=1,
        )
        yield {"settings": name, "seconds": seconds, "score": losses.mean().item()}


def measure_relevance_accuracies(
    scripts: dict[str, list[Script]], output_directory: Path
) -> Iterator[Record]:
    fold, examples = folds.Fold(scripts["train"], scripts["validation"], []), []
    for role in ("train", "valid"):
        classifier_examples.write_examples("relevance", fold, role, 1, output_directory / role)
        examples.append(classifier_examples.read_examples("relevance", output_directory / role))
    variants = {
        "exact": {"rate": 2e-5},
        "top 6 layers": {"rate": 6e-5, "train_layers": 6, **REDUCED_TRAINING},
    }
    for name, options in variants.items():
        settings = ClassifierTrainingConfig(
            model="FacebookAI/roberta-base", warmup=0.06, max_examples=960, retries=0, **options
        )
        pretrained = fetch_model(settings.model)
        checkpoints = CheckpointStore(output_directory / "state")
        start_time = time.monotonic()
        curve = train_classifier(
            pretrained,
            classifier_examples.LABELS,
            *examples,
            settings,
            1,
            checkpoints,
            output_directory / name,
        )
        seconds = round(time.monotonic() - start_time)
        yield {"settings": name, "seconds": seconds, "score": curve[-1]["accuracy"]}


if __name__ == "__main__":
    corpus = group_by_scenario(read_corpus(sys.argv[1]))
    scripts_by_role: dict[str, list[Script]] = {}
    for row in folds.split_scenarios(corpus, fold_count=8, seed=1):
        if row["fold"] == 1:
            scripts_by_role.setdefault(row["role"], []).extend(corpus[row["scenario"]])
    measure_variants = {"lm": measure_lm_losses, "classifier": measure_relevance_accuracies}[
        sys.argv[2]
    ]
    with tempfile.TemporaryDirectory() as temporary_directory:
        print_table(
            sys.stdout,
            ("settings", "seconds", "score"),
            measure_variants(scripts_by_role, Path(temporary_directory)),
        )
