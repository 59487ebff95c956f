"""Edge F1 on proScript dev: of a random baseline, the pretrained LM and a trained edge predictor.

python benchmarks/edges.py TRAIN DEV MODEL_DIRECTORY [--lm-scripts N] [--cache FILE]

Trains `judges.edges` of config/config.yaml into MODEL_DIRECTORY, unless that directory exists.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import yaml
from repair_models import load_verifier

from sif.bundle import ROOT
from sif.config.models import ValidatedTrainingConfig
from sif.induction.corpus.folds import FOLD_COLUMNS, PAPER_FOLDS
from sif.induction.defaults import DEFAULT_EMBEDDER
from sif.induction.loaders import load_embedder
from sif.induction.partial_order.data import read_proscript
from sif.induction.partial_order.evaluation import (
    EDGE_SCORE_COLUMNS,
    fit_edge_calibration,
    score_edges,
)
from sif.induction.partial_order.examples import build_edge_example, split_graphs
from sif.induction.partial_order.model import EdgePredictor, train_edge_predictor
from sif.induction.partial_order.pair_scores import PairScoreFunction, make_calibrated_lm_scorer
from sif.io.tables import Record, print_table, read_table
from sif.models.hub.loading import fetch_model
from sif.models.training.checkpoints import CheckpointStore
from sif.seeds import make_rng

CONFIG = yaml.safe_load((ROOT / "config/config.yaml").read_bytes())
TRAINING_CONFIG = ValidatedTrainingConfig(**CONFIG["judges"]["edges"])


def make_random_chain_predictor() -> PairScoreFunction:
    rng = np.random.default_rng(0)

    def sample_chain_logits(event_count: int) -> np.ndarray:
        ranks = rng.permutation(event_count)
        order_logits = 10.0 * np.sign(ranks - ranks[:, None])
        return np.stack([order_logits, 0 * order_logits, 0 * order_logits], axis=-1)

    return lambda scripts: [sample_chain_logits(len(events)) for _, events in scripts]


def score_predictors(options: argparse.Namespace) -> Iterator[Record]:
    dev_graphs, model_directory = read_proscript(options.dev), options.model_directory
    descript_scenarios = {row["scenario"] for row in read_table(PAPER_FOLDS, FOLD_COLUMNS)}
    splits = split_graphs(
        read_proscript(options.train),
        dev_graphs,
        descript_scenarios,
        load_embedder(fetch_model(DEFAULT_EMBEDDER)),
    )
    training_examples, validation_examples = (
        [build_edge_example(graph) for graph in split] for split in splits
    )
    if not model_directory.exists():
        checkpoints = CheckpointStore(model_directory.with_suffix(".checkpoints"))
        pretrained = fetch_model(TRAINING_CONFIG.model)
        train_edge_predictor(
            pretrained,
            training_examples,
            validation_examples,
            TRAINING_CONFIG,
            0,
            checkpoints,
            model_directory,
        )
    uncalibrated_predictor = EdgePredictor.from_directory(model_directory)
    loglikelihood = load_verifier(options.cache)
    trained_predictor = fit_edge_calibration(splits[1], uncalibrated_predictor).wrap_predictor(
        uncalibrated_predictor
    )
    print(f"Trained on {len(training_examples)} plans.", file=sys.stderr)

    # The same sample as in the repair audit.
    dev_subset = make_rng(0, "audit").sample(dev_graphs, options.lm_scripts or len(dev_graphs))
    for name, predictor, graphs in [
        ("a random chain", make_random_chain_predictor(), dev_graphs),
        ("trained", trained_predictor, dev_graphs),
        ("trained, on the LM's plans", trained_predictor, dev_subset),
        ("pretrained LM", make_calibrated_lm_scorer(loglikelihood), dev_subset),
    ]:
        yield from ({"judge": name, **row} for row in score_edges(graphs, predictor))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("train", "dev", "model_directory", "--cache"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--lm-scripts", type=int)
    print_table(sys.stdout, ("judge", *EDGE_SCORE_COLUMNS), score_predictors(parser.parse_args()))
