"""The verified stages, with a stub bigram LM and with a tiny real LM."""

import logging
import math
from itertools import combinations, pairwise, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tiny
from sif.cli import main
from sif.induction import input_validation, trained_run
from sif.induction.defaults import DEFAULT_CRITIC, DEFAULT_EMBEDDER, DEFAULT_VERIFIER
from sif.induction.script import Script
from sif.induction.stages.moves import apply_move, rank_improving_moves
from sif.induction.stages.verified.dedup import drop_verified_repeats
from sif.induction.stages.verified.edits import WINDOW_SIZE, get_sliding_windows
from sif.induction.stages.verified.likelihood import END
from sif.induction.stages.verified.order import move_misplaced_events
from sif.induction.stages.verified.relevance import drop_verified_irrelevant_events
from sif.models.hub.loading import fetch_model
from sif.models.scoring import Scorer

TEA_EVENTS = ("boil the water", "get the cup", "add the tea", "pour the water in", "drink the tea")


def make_bigram_lm(*scripts):
    """A stub LM that assigns a high probability to the event bigrams of `scripts`."""
    known_bigrams = {
        pair for script in scripts for pair in zip(("", *script), (*script, END), strict=True)
    }

    def score_pairs(pairs):
        score_pairs.pair_count += len(pairs)
        for context, continuation in pairs:
            last_line = context.splitlines()[-1]
            lines = [last_line if last_line.startswith("- ") else "", *continuation.splitlines()]
            events = [line.removeprefix("- ") for line in lines]
            bigrams = pairwise(events)
            yield np.array([-1.0 if bigram in known_bigrams else -9.0 for bigram in bigrams])

    score_pairs.pair_count = 0
    return score_pairs


def make_script(*events):
    return Script("making tea", "1", events)


def apply_each_stage(scripts, loglikelihood, **settings):
    return [
        drop_verified_irrelevant_events(
            scripts, loglikelihood, tiny.embed_bag_of_words, **settings
        ),
        drop_verified_repeats(scripts, loglikelihood, tiny.embed_bag_of_words, **settings),
        move_misplaced_events(scripts, loglikelihood, **settings),
    ]


def test_correct_and_short_scripts_are_unchanged():
    scripts = [
        make_script(*TEA_EVENTS),
        make_script(),
        make_script("drink"),
        make_script(*TEA_EVENTS[:2]),
    ]
    for repair in apply_each_stage(scripts, make_bigram_lm(TEA_EVENTS)):
        assert (repair.scripts, repair.changes) == (scripts, [])


@given(st.integers(0, 4), st.integers(0, 4))
def test_misplaced_event_is_restored_with_one_change(source, target):
    corrupted = apply_move(TEA_EVENTS, (source, target))
    repair = move_misplaced_events([make_script(*corrupted)], make_bigram_lm(TEA_EVENTS))
    assert repair.scripts[0].events == TEA_EVENTS
    if abs(source - target) > 1:
        [row] = repair.changes
        assert (row["event"], row["step"], row["new_step"]) == (
            TEA_EVENTS[source],
            target + 1,
            source + 1,
        )
        first, second = row.get("follows", row["event"]), row.get("precedes", row["event"])
        assert corrupted.index(first) > corrupted.index(second), (
            "the evidence pair was already in order"
        )


def test_second_verifier_scores_only_candidate_moves_and_can_reject():
    corrupted = apply_move(TEA_EVENTS, (0, 3))
    agreeing_lm, disagreeing_lm = make_bigram_lm(TEA_EVENTS), make_bigram_lm(corrupted)
    assert not move_misplaced_events(
        [make_script(*TEA_EVENTS)], make_bigram_lm(TEA_EVENTS), agreeing_lm
    ).changes
    assert agreeing_lm.pair_count == 0
    assert (
        move_misplaced_events([make_script(*corrupted)], make_bigram_lm(TEA_EVENTS), agreeing_lm)
        .scripts[0]
        .events
        == TEA_EVENTS
    )
    assert not move_misplaced_events(
        [make_script(*corrupted)], make_bigram_lm(TEA_EVENTS), disagreeing_lm
    ).changes


@given(st.integers(0, 5))
def test_irrelevant_event_is_removed_at_any_index(index):
    corrupted = make_script(*TEA_EVENTS[:index], "Feed a llama", *TEA_EVENTS[index:])
    repair = drop_verified_irrelevant_events(
        [corrupted], make_bigram_lm(TEA_EVENTS), tiny.embed_bag_of_words
    )
    assert repair.scripts[0].events == TEA_EVENTS
    assert [(row["step"], row["reason"]) for row in repair.changes] == [(index + 1, "irrelevant")]


def test_second_verifier_can_reject_removal():
    extended_script = make_script(*TEA_EVENTS[:3], "feed a llama", *TEA_EVENTS[3:])

    def score_against_removal(pairs):
        return [3 * scores for scores in make_bigram_lm(extended_script.events)(pairs)]

    assert drop_verified_irrelevant_events(
        [extended_script],
        make_bigram_lm(TEA_EVENTS),
        tiny.embed_bag_of_words,
        make_bigram_lm(TEA_EVENTS),
    ).changes
    assert not drop_verified_irrelevant_events(
        [extended_script],
        make_bigram_lm(TEA_EVENTS),
        tiny.embed_bag_of_words,
        score_against_removal,
    ).changes


def test_outlier_is_kept_if_likely():
    events = (*TEA_EVENTS[:3], "wait", *TEA_EVENTS[3:])
    assert not drop_verified_irrelevant_events(
        [make_script(*events)], make_bigram_lm(events), tiny.embed_bag_of_words
    ).changes


@given(st.integers(2, 5))
def test_redundant_repeat_is_removed_with_evidence(index):
    corrupted = make_script(*TEA_EVENTS[:index], "Get the cup.", *TEA_EVENTS[index:])
    repair = drop_verified_repeats([corrupted], make_bigram_lm(TEA_EVENTS), tiny.embed_bag_of_words)
    assert repair.scripts[0].events == TEA_EVENTS
    assert [(row["step"], row["repeats"]) for row in repair.changes] == [(index + 1, TEA_EVENTS[1])]


def test_repeat_is_kept_if_likely():
    events = ("apply shampoo", "rinse", "apply conditioner", "rinse", "dry")
    assert not drop_verified_repeats(
        [make_script(*events)], make_bigram_lm(events), tiny.embed_bag_of_words
    ).changes


@pytest.mark.parametrize(
    "pair",
    [
        ("lock the door", "unlock the door"),
        ("bake for 20 minutes", "bake for 10 minutes"),
        ("stir the tea", "stir the tea again"),
        ("fly the kite", "keep flying the kite"),
        ("position the blade", "re-position the blade"),
        ("load the tray", "reload the tray"),
        ("add the flour", "add the remaining flour"),
        ("stir the sauce", "continue to stir the sauce"),
    ],
)
def test_marked_differences_prevent_dedup(pair):
    def embed_as_constant_vector(texts):
        return np.ones((len(texts), 1), np.float32)

    assert not drop_verified_repeats(
        [make_script(*pair)], make_bigram_lm(), embed_as_constant_vector, margin=-99
    ).changes


@pytest.mark.parametrize("event", ["вскипятить воду", "stir " * 200])
def test_unreadable_script_is_skipped_with_warning(event, caplog):
    scripts = [make_script(*TEA_EVENTS[::-1], event, event)]
    with caplog.at_level(logging.WARNING):
        assert all(
            repair.scripts == scripts
            for repair in apply_each_stage(scripts, make_bigram_lm(TEA_EVENTS))
        )
    assert caplog.text.count("skipped sample 1 of 'making tea'") == 3


def test_unlikely_script_is_skipped_with_warning(caplog):
    def score_as_unlikely(pairs):
        return [token_scores - 100 for token_scores in make_bigram_lm(TEA_EVENTS)(pairs)]

    assert not move_misplaced_events(
        [make_script(*apply_move(TEA_EVENTS, (0, 3)))], score_as_unlikely
    ).changes
    assert "too unlikely" in caplog.text


def test_lm_calls_are_linear_in_script_length():
    pair_counts = []
    for event_count in (100, 500):
        events = tuple(f"do step number {number}" for number in range(event_count))
        lm = make_bigram_lm(events)
        repair = move_misplaced_events(
            [make_script(*apply_move(events, (event_count - 30, event_count - 27)))], lm
        )
        assert repair.scripts[0].events == events
        pair_counts.append(lm.pair_count)
    assert pair_counts[1] < 6 * pair_counts[0]


@given(st.integers(2, 60))
def test_windows_are_bounded_and_cover_adjacent_pairs(event_count):
    windows = [range(event_count)[window] for window in get_sliding_windows(event_count)]
    assert max(map(len, windows)) <= WINDOW_SIZE
    assert all(any({n, n + 1} <= set(window) for window in windows) for n in range(event_count - 1))


def test_margin_controls_edits_with_real_lm(tmp_path, monkeypatch):
    monkeypatch.setattr(
        input_validation, "MAX_NATS_PER_CHARACTER", math.inf
    )  # the LM's weights are random
    loglikelihood = Scorer(tiny.save_lm(tmp_path, "llama", intermediate_size=32))
    scripts = [make_script(*TEA_EVENTS, "Feed a llama", TEA_EVENTS[1])]
    assert not any(
        repair.changes for repair in apply_each_stage(scripts, loglikelihood, margin=math.inf)
    )
    for repair in apply_each_stage(scripts, loglikelihood, margin=-math.inf):
        removed_events = [row["event"] for row in repair.changes if row["change"] == "removed"]
        assert repair.changes
        assert sorted([*repair.scripts[0].events, *removed_events]) == sorted(scripts[0].events)


def remove_repeats(*events, **settings):
    repair = drop_verified_repeats(
        [make_script(*events)], make_bigram_lm(), tiny.embed_bag_of_words, **settings
    )
    return repair.scripts[0].events


@pytest.mark.parametrize(
    "events",
    [
        ("Whisk well.", "Add the cream.", "Whisk well."),
        ("Then gently stir", "add the rice", "then gently stir"),
        ("rinse the slide", "rinse the slide", "rinse the slide"),
        ("apply a coat of primer", "apply a coat of primer"),
        ("leave for 2 hours", "add the brine", "leave for 2 hours"),
        ("don't stir", "add the syrup", "don't stir"),
        ("open the valve", "close the valve", "open the valve"),
        ("add potatoes", "add onions", "add cheese", "add potatoes", "add onions"),
    ],
)
def test_plausible_repeat_stays_at_any_margin(events):
    assert remove_repeats(*events, margin=-math.inf) == events


@pytest.mark.parametrize(
    "events",
    [
        ("buy a ticket", "buy a ticket"),
        ("stir the soup", "stir the soup"),
        ("buy a ticket", "find a seat", "buy a ticket"),
        ("open the menu", "close the door", "open the menu"),
    ],
)
def test_repeat_without_a_protecting_rule_is_removed(events):
    assert remove_repeats(*events, margin=-math.inf) == events[:-1]


@pytest.mark.parametrize(("surprisal", "expected_count"), [(3.0, 0), (15.0, 1)])
def test_repeat_is_removed_only_if_its_surprisal_is_high(surprisal, expected_count):
    def score_pairs(pairs):
        return [np.array([-surprisal if text == "- scan the pass\n" else -1]) for _, text in pairs]

    scripts = [make_script("scan the pass", "walk to the gate", "scan the pass", "board")]
    assert (
        len(drop_verified_repeats(scripts, score_pairs, tiny.embed_bag_of_words).changes)
        == expected_count
    )


@given(st.integers(0, 6), st.integers(0, 99))
def test_move_ranking_matches_brute_force(event_count, seed):
    rng = np.random.default_rng(seed)
    order = tuple(rng.permutation(event_count).tolist())
    precedence, adjacency = rng.integers(-3, 4, (2, event_count + 1, event_count + 1)) / 2

    def score_order(events):
        precedence_score = sum(precedence[pair] for pair in combinations(events, 2))
        return precedence_score + sum(adjacency[pair] for pair in pairwise((-1, *events, -1)))

    gains = {
        (source, target): score_order(apply_move(order, (source, target))) - score_order(order)
        for source, target in permutations(range(event_count), 2)
        if target != source - 1
    }
    expected = sorted((move for move in gains if gains[move] > 0), key=lambda move: -gains[move])
    assert rank_improving_moves(order, precedence, adjacency) == expected


@pytest.mark.parametrize(
    ("options", "expected_models"),
    [
        ([], {DEFAULT_VERIFIER, DEFAULT_EMBEDDER, DEFAULT_CRITIC}),
        (["--quick"], {DEFAULT_VERIFIER, DEFAULT_EMBEDDER}),
    ],
)
def test_quick_repair_omits_second_verifier(
    tmp_path, monkeypatch, capsys, models, options, expected_models
):
    fetched_models = set()

    def fetch_tiny_model(name):
        fetched_models.add(name)
        return fetch_model(models.encoder if name == DEFAULT_EMBEDDER else models.scorer)

    monkeypatch.setattr(trained_run, "fetch_model", fetch_tiny_model)
    path = tmp_path / "scripts.csv"
    path.write_text("scenario,text\nmaking tea,1. boil 2. pour\n")
    assert main(["repair", str(path), *options]) == 0
    assert "boil" in capsys.readouterr().out
    assert fetched_models == expected_models
