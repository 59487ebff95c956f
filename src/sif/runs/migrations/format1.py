"""Migrating a run of format 1, which has no model cards, no journal and no params in its receipts.

Its provenance records say which config made each file. No table or model is changed. Models and
downloads get the receipts that they would have today, and the next run makes all else again.
The paths here are those of format 1, and must not follow later changes to the studies.
"""

import json
import shutil
from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

from sif.bundle import RESOURCES
from sif.config.models import (
    ClassifierTrainingConfig,
    JointTrainingConfig,
    LanguageModelConfig,
    TrainingConfig,
)
from sif.io.files import write_json
from sif.io.tables import read_table
from sif.runs.journal import JournalEntry, write_entries
from sif.runs.model_cards import ModelCard, write_fingerprint
from sif.runs.paths import CARD, MODEL, PRETRAINED, RunDirectory
from sif.runs.receipts import (
    JobSignature,
    hash_content,
    read_receipt,
    read_record,
    store_config,
    write_receipt,
)
from sif.runs.status import read_failure_cause

TRAINING_RECIPE = 2
FORMAT_1_KEYS = {"refined", "metrics_model"}
"""Config keys that releases before format 1 lack. Their models were trained differently."""
EXPERIMENT_ID = "lm_{lm}/prompt_{prompt}/fold_{fold}/seed_{seed}"
TEXTS = "induction/texts/prompt_{prompt}/fold_{fold}/train.tsv"
CLASSIFIER_DIRECTORY = "induction/judges/{judge}/fold_{fold}/seed_{seed}"
POSTS_PREDICTOR = "connectives/predictors/posts/seed_{seed}"
TRAINING_DIRECTORIES = (  # the predictor `dialogues` starts from `posts`, so it comes later
    ("induction/" + EXPERIMENT_ID, {}),
    (CLASSIFIER_DIRECTORY, {}),
    ("connectives/generators/{generator}/seed_{seed}", {}),
    *(
        ("connectives/predictors/{predictor}/seed_{seed}", {"predictor": predictor})
        for predictor in ("posts", "dialogues", "refined")
    ),
)
EXAMPLE_SETS = {"posts": "posts", "dialogues": "dialogues_paper", "refined": "dialogues_refined"}

Json = dict[str, Any]
TrainingJob = tuple[Json, list[str | Path]]
"""Its params, and its inputs: relative paths in the run, or records of pretrained models."""


class Format1Migration:
    def __init__(self, run: RunDirectory) -> None:
        self._run = run
        self._marker = run.journal.with_name("migrated_format_1")

    @property
    def is_pending(self) -> bool:
        return not self._marker.exists() and bool(self._records)

    def migrate_files(self) -> None:
        """Each step is idempotent, so an interrupted migration can be repeated."""
        for _, directory in self._run.find_paths("downloads/{dataset}"):
            manifest = RESOURCES / "manifests" / f"{directory.name}.tsv"
            if manifest.exists() and not read_receipt(self._run, directory):
                write_receipt(
                    self._run, directory, JobSignature.from_job(self._run, {}, [manifest])
                )
        for output in self._run.list_outputs():
            self._add_config(output)
        for pattern, fixed_wildcards in TRAINING_DIRECTORIES:
            for wildcards, directory in self._run.find_paths(pattern, **fixed_wildcards):
                self._migrate_model(wildcards, directory)
        if not self._run.journal.exists():
            write_entries(self._run, self._list_jobs(), overwrite=True)
        self._marker.touch()

    def _add_config(self, output: Path) -> None:
        receipt, config = read_receipt(self._run, output), self._find_record(output).get("config")
        if config and "config" not in receipt:
            # Format 1 had no critic, and two settings have another meaning now.
            refined = config.get("refined", {}) | {"critic": None, "paraphrase_similarity": None}
            refined.pop("confidence", None)
            name = store_config(self._run, config | {"refined": refined})
            write_json(self._run.get_receipt_path(output), receipt | {"config": name})

    def _migrate_model(self, wildcards: dict[str, str], directory: Path) -> None:
        model, tables = directory / MODEL, [*directory.glob("answers.tsv"), directory / "curve.tsv"]
        if not tables[-1].exists() or "inputs" in read_receipt(self._run, tables[-1]):
            return
        record = self._find_record(tables[-1])
        job = _describe_training(self._run, record["config"], wildcards) if record else ({}, [])
        card = ModelCard(job[0].get("training", {}), "unknown")  # as under keep_lms=false
        if model.exists():
            precision = read_record(model / "config.json").get("dtype", "float32")
            scenarios = self._read_scenarios(directory, wildcards, record)
            card = ModelCard(card.settings, precision, None, scenarios, job[0].get("prompt"))
            card.write_json(model)
        if not record.get("config", {}).keys() >= FORMAT_1_KEYS:
            return  # commands can use the model, but the workflow trains it again
        card.write_json(directory)
        signature = self._get_signature(record, job)
        if model.exists():
            for table in tables:
                shutil.copyfile(table, model / table.name)
            write_fingerprint(model, signature.fingerprint)
        for output in (directory / CARD, *tables):
            metadata = read_receipt(self._run, output)  # its hash reveals a later edit
            metadata = {key: metadata[key] for key in metadata.keys() - {"params", "inputs"}}
            write_receipt(self._run, output, signature, **metadata | {"format": 1})

    def _get_signature(self, record: Json, job: TrainingJob) -> JobSignature:
        """The job's signature, with the hashes that its inputs had when it ran."""
        revisions = {
            self._run.get_record_path(model["model"]): model["revision"]
            for model in record["models"]
        }

        def identify_input(path: str | Path) -> list[str]:
            if isinstance(path, Path):
                return [PRETRAINED, revisions.get(path, "unknown")]
            if path.endswith(CARD) and (self._run.root / path).exists():
                return [path, hash_content(self._run.root / path)]
            return [path, record["outputs"].get(path, {}).get("sha256", "unknown")]

        params, inputs = job
        return JobSignature(json.loads(json.dumps(params)), sorted(map(identify_input, inputs)))

    def _read_scenarios(
        self, directory: Path, wildcards: dict[str, str], record: Json
    ) -> list[str] | None:
        """The model's training scenarios, or None if its examples were replaced after training."""
        if "lm" in wildcards:
            tables = [self._run.root / TEXTS.format(**wildcards)]
        else:
            tables = [*directory.glob("train.tsv"), *directory.glob("validation*.tsv")]
        for table in tables:
            recorded_hash = self._get_recorded_hash(record, table)
            if not table.exists() or recorded_hash not in (None, hash_content(table)):
                return None
        rows = (row for table in tables for row in read_table(table, ["scenario"]))
        return sorted({row["scenario"] for row in rows}) or None

    def _list_jobs(self) -> Iterator[JournalEntry]:
        """A journal entry for each log. Only the scoring jobs need their wildcards."""
        scoring_logs = self._run.find_paths(f"logs/score/{EXPERIMENT_ID}/{{method}}")
        wildcards_by_log = {log: keys | {"method": log.stem} for keys, log in scoring_logs}
        for log in sorted(self._run.root.glob("logs/**/*.log")):
            name = log.relative_to(self._run.root)
            rule, wildcards = name.parts[1].removesuffix(".log"), wildcards_by_log.get(log, {})
            yield JournalEntry(
                rule, wildcards, "failed" if read_failure_cause(log) else "done", str(name)
            )

    def _find_record(self, output: Path) -> Json:
        """The first record in which `output` has its last content is of the run that made it."""
        last_hash = read_receipt(self._run, output).get("sha256", "")
        matches = (
            record
            for record in self._records
            if self._get_recorded_hash(record, output) == last_hash
        )
        return next(matches, {})

    def _get_recorded_hash(self, record: Json, output: Path) -> Any:
        name = output.relative_to(self._run.root).as_posix()
        return record.get("outputs", {}).get(name, {}).get("sha256")

    @cached_property
    def _records(self) -> list[Json]:
        """The provenance records of format 1, which precede those of any later format."""
        records = filter(None, map(read_record, sorted(self._run.provenance.glob("*.json"))))
        return list(takewhile(lambda record: "format" not in record, records))


def _describe_training(run: RunDirectory, config: Json, wildcards: dict[str, str]) -> TrainingJob:
    study = config["connectives"]
    params: Json = {}
    training: TrainingConfig
    if "lm" in wildcards:
        training = LanguageModelConfig(**config["lms"][wildcards["lm"]])
        prompt = config["prompt_formats"][wildcards["prompt"]]
        params["prompt"] = {key: value for key, value in prompt.items() if value}
        tables = [TEXTS.format(**wildcards)]
    elif judge := wildcards.get("judge"):
        config_class = JointTrainingConfig if judge == "joint" else ClassifierTrainingConfig
        training = config_class(**config["judges"][judge])
        suffixes = ("_relevance", "_order") if judge == "joint" else ("",)
        names = ("train", *(f"validation{suffix}" for suffix in suffixes))
        tables = [f"{CLASSIFIER_DIRECTORY.format(**wildcards)}/{name}.tsv" for name in names]
    elif predictor := wildcards.get("predictor"):
        values = study["predictors"]["refined" if predictor == "refined" else "paper"]
        training = ClassifierTrainingConfig(
            **values | ({"epochs": 1} if predictor == "dialogues" else {})
        )
        directory = f"connectives/examples/{EXAMPLE_SETS[predictor]}"
        tables = [f"{directory}/train.tsv", f"{directory}/validation.tsv"]
    else:
        training = TrainingConfig(**study["finetuned"]["training"])
        tables = ["connectives/pairs/train_levels.tsv"]
    initial_model: str | Path = run.get_record_path(training.model)
    if wildcards.get("predictor") == "dialogues":
        initial_model = f"{POSTS_PREDICTOR.format(seed=wildcards['seed'])}/{CARD}"
    # Format 1 left new tokens untrained among frozen embeddings, so such a model is not current.
    has_new_tokens = "generator" in wildcards or params.get("prompt", {}).get("tokens")
    is_flawed = has_new_tokens and (training.train_layers or not training.train_embeddings)
    params |= {"training": training.to_params(), "recipe": 0 if is_flawed else TRAINING_RECIPE}
    return params, [*tables, initial_model]
