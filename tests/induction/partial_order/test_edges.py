"""Partial orders: training data, predictors, calibration and edge F1."""

from dataclasses import replace
from itertools import permutations

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import tiny
from sif.config.models import ValidatedTrainingConfig
from sif.errors import SifError
from sif.induction.partial_order.data import ScriptGraph
from sif.induction.partial_order.decoding import predict_partial_orders
from sif.induction.partial_order.evaluation import fit_edge_calibration, score_edges
from sif.induction.partial_order.examples import build_edge_example, split_graphs
from sif.induction.partial_order.graphs import (
    compute_transitive_closure,
    compute_transitive_reduction,
)
from sif.induction.partial_order.model import EdgePredictor, train_edge_predictor
from sif.induction.partial_order.pair_scores import (
    PairCalibration,
    compute_pair_probabilities,
    make_calibrated_lm_scorer,
)
from sif.induction.script import Script
from sif.models import device, ordering_crf
from sif.models.hub.loading import fetch_model
from sif.models.pair_head import FEATURES
from sif.models.scoring import Scorer
from sif.models.training.checkpoints import CheckpointStore
from sif.seeds import make_rng

# a precedes b and c, which are mutually unordered and precede d.
EDGES = (4, 2), (2, 1), (2, 3), (1, 0), (3, 0), (0, 5)
DIAMOND = ScriptGraph("goal", ("d", "b", "a", "c", "NONE", "goal"), EDGES, start=4, goal=5)


def make_alphabetical_predictor(unordered_pair=frozenset()):
    """A confident predictor of alphabetical order, except for `unordered_pair`."""

    def compute_logits(first, second):
        order = 5.0 * np.sign(ord(second[0]) - ord(first[0]))
        return order, 20.0 * ({first, second} == unordered_pair), 0.0

    return lambda scripts: [
        np.array([[compute_logits(a, b) for b in events] for a in events]) for _, events in scripts
    ]


def test_f1_is_reported_for_all_and_inner_edges():
    assert [
        row["f1"] for row in score_edges([DIAMOND], make_alphabetical_predictor({"b", "c"}))
    ] == [100, 100]
    all_edges, inner_edges = score_edges([DIAMOND], make_alphabetical_predictor())  # a chain
    assert (all_edges["precision"], all_edges["recall"]) == pytest.approx((400 / 5, 400 / 6))
    assert (inner_edges["precision"], inner_edges["recall"]) == pytest.approx((200 / 3, 200 / 4))


def test_unordered_pair_has_no_edge_and_probability_is_preserved():
    predictor = make_alphabetical_predictor({"b", "c"})
    rows = list(predict_partial_orders([Script("s", "1", tuple("abcd"))], predictor))
    assert " ".join(row["event"] + row.get("later_event", "") for row in rows) == "ab ac bd cd d"
    assert (
        rows[0]["probability"] == compute_pair_probabilities(predictor([("s", "ab")])[0])[0, 1, 0]
    )


@given(st.integers(0, 30), st.integers(0, 9))
def test_edges_form_reduced_forward_graph(event_count, seed):
    def predict_random_logits(scripts):
        return [
            np.random.default_rng(seed).normal(size=(len(events), len(events), 3))
            for _, events in scripts
        ]

    rows = list(
        predict_partial_orders([Script("s", "1", ("event",) * event_count)], predict_random_logits)
    )
    graph = nx.DiGraph((row["step"], row["later_step"]) for row in rows if "later_step" in row)
    assert {row["step"] for row in rows} == set(range(1, event_count + 1))
    assert all(first < second for first, second in graph.edges)
    assert set(nx.transitive_reduction(graph).edges) == set(graph.edges)


def test_non_english_script_keeps_order_without_probabilities(caplog):
    rows = list(
        predict_partial_orders(
            [Script("чай", "1", ("налить", "пить"))], make_alphabetical_predictor()
        )
    )
    assert [(row.get("later_step"), row.get("probability")) for row in rows] == [
        (2, None),
        (None, None),
    ]
    assert "keep their order" in caplog.text


def test_calibration_matches_empirical_accuracy(tmp_path):
    graphs = [ScriptGraph("s", ("a", "b"), (edge,), None, None) for edge in [(0, 1)] * 3 + [(1, 0)]]
    fit_edge_calibration(graphs, make_alphabetical_predictor()).write_table(
        tmp_path / "calibration.tsv"
    )
    predictor = PairCalibration.from_path(tmp_path / "calibration.tsv").wrap_predictor(
        make_alphabetical_predictor()
    )
    assert compute_pair_probabilities(predictor([("s", "ab")])[0])[0, 1] == pytest.approx(
        [0.75, 0, 0.25], abs=0.01
    )
    errors = [
        next(score_edges(graphs, scorer))["calibration_error"]
        for scorer in (make_alphabetical_predictor(), predictor)
    ]
    assert errors == pytest.approx([24.5, 0], abs=1)


def test_split_excludes_test_and_corpus_scenarios():
    def make_graphs(*names):
        return [ScriptGraph(name, ("a", "b"), ((0, 1),), None, None) for name in names]

    candidates = make_graphs("Ride a train.", "take a bath", "sing", "sing", "dance")
    splits = split_graphs(
        candidates, make_graphs("ride a train"), ["taking a bath"], tiny.embed_bag_of_words
    )
    assert sorted(sorted({graph.scenario for graph in split}) for split in splits) == [
        ["dance"],
        ["sing"],
    ]
    with pytest.raises(SifError, match="Fewer than 2"):
        split_graphs(candidates, candidates, [], tiny.embed_bag_of_words)


@pytest.mark.slow
def test_predictor_learns_order_and_is_permutation_equivariant(tmp_path):
    def make_graph(number):
        events = make_rng(number).sample(["first", "then", "last"], 3)
        first, then, last = map(events.index, ("first", "then", "last"))
        return ScriptGraph("a day", tuple(events), ((first, then), (then, last)), None, None)

    graphs = [make_graph(number) for number in range(64)]
    examples, encoder = (
        list(map(build_edge_example, graphs)),
        tiny.save_encoder(tmp_path / "encoder"),
    )
    settings = ValidatedTrainingConfig(
        model=encoder, rate=5e-3, epochs=6, max_tokens=32, patience=6
    )
    checkpoints, model_directory = CheckpointStore(tmp_path / "checkpoints"), tmp_path / "judge"
    train_edge_predictor(
        fetch_model(encoder), examples, examples[:16], settings, 0, checkpoints, model_directory
    )
    predictor = EdgePredictor.from_directory(model_directory)
    assert (
        next(
            score_edges(graphs, fit_edge_calibration(graphs, predictor).wrap_predictor(predictor))
        )["f1"]
        == 100
    )
    [forward], [backward] = predictor([("a day", ["a", "b"])]), predictor([("a day", ["b", "a"])])
    assert forward == pytest.approx(backward[::-1, ::-1])
    assert np.isfinite(predictor([("a day", ["long " * 50] * 12)])[0]).all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_predictor_accepts_event_counts_up_to_limit(dtype, tmp_path):
    with device.use_device(replace(device.get_device_config(), dtype=dtype)):
        predictor = EdgePredictor.create_for_training(tiny.save_encoder(tmp_path), FEATURES, 32)
        for event_count in (0, 1, 2, 12):
            with device.get_device_config().autocast():
                [logits] = predictor([("a day", ["then"] * event_count)])
            assert logits.shape == (event_count, event_count, 3)
            assert np.isfinite(logits).all()
        with pytest.raises(SifError, match="'a day' has 17 events"):
            predictor([("a day", ["then"] * 17)])


@given(st.integers(2, 5), st.integers(0, 99))
def test_crf_matches_brute_force(event_count, seed):
    rng = np.random.default_rng(seed)
    precedence_scores, adjacency_scores = rng.normal(0, 3, (2, event_count, event_count))
    precedes = np.triu(rng.random((event_count, event_count)) < 0.3, 1)
    positions = np.array(list(permutations(range(event_count))))
    offsets = positions[:, None, :] - positions[:, :, None]  # (orders, a, b): b minus a
    weights = np.exp(
        ((offsets > 0) * precedence_scores + (offsets == 1) * adjacency_scores).sum(axis=(1, 2))
    )
    is_allowed = (offsets[:, precedes] > 0).all(axis=1)

    potentials = torch.tensor(precedence_scores), torch.tensor(adjacency_scores)
    log_partition = ordering_crf.compute_log_partition(*potentials, torch.tensor(precedes))
    assert log_partition.item() == pytest.approx(np.log(weights[is_allowed].sum()))
    for marginals, indicator in zip(
        ordering_crf.compute_marginals(*potentials), (offsets > 0, offsets == 1), strict=True
    ):
        assert marginals.numpy() == pytest.approx(np.average(indicator, axis=0, weights=weights))


def test_lm_pair_probabilities_are_symmetric(tmp_path):
    predictor = make_calibrated_lm_scorer(
        Scorer(tiny.save_lm(tmp_path, "llama", intermediate_size=32))
    )
    probabilities = compute_pair_probabilities(
        predictor([("making tea", ["boil", "pour", "drink"])])[0]
    )
    assert probabilities == pytest.approx(probabilities.transpose(1, 0, 2)[..., ::-1])


@given(st.integers(0, 8), st.integers(0, 99))
def test_closure_and_reduction_match_networkx(node_count, seed):
    rng = np.random.default_rng(seed)
    nodes = rng.permutation(node_count)
    adjacency = np.triu(rng.random((node_count, node_count)) < 0.4, 1)[np.ix_(nodes, nodes)]
    graph = nx.from_numpy_array(adjacency, create_using=nx.DiGraph)
    for actual, expected in (
        (compute_transitive_closure(adjacency), nx.transitive_closure_dag(graph)),
        (compute_transitive_reduction(adjacency), nx.transitive_reduction(graph)),
    ):
        assert set(map(tuple, np.argwhere(actual))) == set(expected.edges)
