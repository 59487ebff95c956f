"""Paraphrase detection and the event metrics, against DeScript's gold paraphrase sets.

python benchmarks/paraphrases.py DESCRIPT

The gold sets cover the scenarios of folds 1 and 2. Thresholds were tuned on fold 1.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from xml.etree import ElementTree

import numpy as np
from scipy.stats import spearmanr

from sif.induction import loaders
from sif.induction.config import RefinedConfig
from sif.induction.corpus.folds import FOLD_COLUMNS, PAPER_FOLDS
from sif.induction.defaults import DEFAULT_METRICS_MODEL
from sif.induction.metrics.event_clusters import EventClusters
from sif.induction.metrics.event_metrics import EventReferences
from sif.induction.paraphrases import EmbedFunction, compute_similarities, normalize_event
from sif.induction.stages.verified.dedup import MIN_SIMILARITY
from sif.io.tables import Record, print_table, read_table
from sif.models.hub.loading import fetch_model

NON_SCRIPT_LABELS = ("unrelev", "relnscrev")
THRESHOLDS = np.arange(800, 1000) / 1000
TARGET_PRECISION = 0.9

GoldScripts = list[list[tuple[str, str]]]
"""The scripts of one file, as (event, label)."""


def read_gold_scripts(file: Path) -> GoldScripts:
    scripts: dict[tuple[str, str], dict[tuple[int, str], str]] = {}
    for label in ElementTree.parse(file).iter("label"):
        name = label.attrib["event"]
        for item in label.iter("item") if name.lower() not in NON_SCRIPT_LABELS else ():
            script = scripts.setdefault((item.attrib["source"], item.attrib["script"]), {})
            script[int(item.attrib["slot"]), item.attrib["original"]] = name
    return [[(key[1], script[key]) for key in sorted(script)] for script in scripts.values()]


def evaluate_detection(
    scripts_by_file: list[GoldScripts], embed: EmbedFunction, metrics_embed: EmbedFunction
) -> Iterator[Record]:
    """Precision and recall on all pairs of events within each file."""
    values_by_method: dict[str, list[np.ndarray]] = {}
    for gold_scripts in scripts_by_file:
        events, labels = zip(*(pair for script in gold_scripts for pair in script), strict=True)
        clusters = EventClusters(
            [[event for event, _ in script] for script in gold_scripts], metrics_embed
        )
        matrices = {
            "gold": build_equality_matrix(labels),
            "exact match": build_equality_matrix([event.lower() for event in events]),
            "cosines": compute_similarities(events, embed, THRESHOLDS[0]),
            "clusters of the metrics": build_equality_matrix(
                list(map(clusters.get_cluster, events))
            ),
        }
        for name, matrix in matrices.items():
            values_by_method.setdefault(name, []).append(matrix[np.triu_indices(len(events), 1)])
    is_paraphrase, cosines = (
        np.concatenate(values_by_method.pop(name)) for name in ("gold", "cosines")
    )
    predictions = {name: np.concatenate(parts) for name, parts in values_by_method.items()}
    min_threshold = next(
        threshold
        for threshold in THRESHOLDS
        if is_paraphrase[cosines >= threshold].mean() >= TARGET_PRECISION
    )
    for name, threshold in (("the default", MIN_SIMILARITY), ("90% precision", min_threshold)):
        predictions[f"dedup at {name}, {threshold}"] = cosines >= threshold
    for name, predicted in predictions.items():
        yield {
            "check": name,
            "precision": is_paraphrase[predicted].mean(),
            "recall": predicted[is_paraphrase].mean(),
        }


def evaluate_metrics(scripts_by_file: list[GoldScripts], embed: EmbedFunction) -> Iterator[Record]:
    """Leave-one-out event metrics within each file, by the embedder and by the gold labels."""
    embedder_scores, gold_scores = [], []
    for gold_scripts in scripts_by_file:
        texts = [[event for event, _ in script] for script in gold_scripts]
        labels = [[label for _, label in script] for script in gold_scripts]
        for scores, scripts, embedder in (
            (embedder_scores, texts, embed),
            (gold_scores, labels, make_one_hot_embedder(labels)),
        ):
            references = EventReferences(scripts, embedder)
            scores += [references.compute_scores(script, leave_one_out=True) for script in scripts]
    for metric in ("coverage", "order_agreement", "repetition"):
        pairs = np.array(
            [
                [actual[metric], expected[metric]]
                for actual, expected in zip(embedder_scores, gold_scores, strict=True)
            ]
        )
        pairs = pairs[~np.isnan(pairs).any(axis=1)]
        means = {"mean": fmean(pairs[:, 0]), "gold_mean": fmean(pairs[:, 1])}
        yield {"check": metric, "spearman": spearmanr(*pairs.T).statistic, **means}


def build_equality_matrix(values) -> np.ndarray:
    return np.array(values)[:, None] == np.array(values)


def make_one_hot_embedder(scripts: list[list[str]]) -> EmbedFunction:
    names = sorted({normalize_event(label) for script in scripts for label in script})
    return lambda texts: np.eye(len(names), dtype=np.float32)[list(map(names.index, texts))]


def evaluate_folds(descript_directory: str) -> Iterator[Record]:
    embed, metrics_embed = (
        loaders.load_embedder(fetch_model(model_name))
        for model_name in (RefinedConfig().embedder, DEFAULT_METRICS_MODEL)
    )
    for fold in "12":
        scripts_by_file = [
            read_gold_scripts(file)
            for row in read_table(PAPER_FOLDS, FOLD_COLUMNS)
            if (row["fold"], row["role"]) == (fold, "test")
            for file in sorted(Path(descript_directory).glob(f"gold_*/*/{row['scenario']}.new.xml"))
        ]
        for row in (
            *evaluate_detection(scripts_by_file, embed, metrics_embed),
            *evaluate_metrics(scripts_by_file, metrics_embed),
        ):
            yield {"fold": fold, **row}


if __name__ == "__main__":
    columns = "fold", "check", "precision", "recall", "spearman", "mean", "gold_mean"
    print_table(sys.stdout, columns, evaluate_folds(sys.argv[1]))
