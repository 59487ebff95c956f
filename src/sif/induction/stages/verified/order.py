"""Moving misplaced events: pair scores propose moves, and the script's likelihood verifies them."""

from collections.abc import Sequence
from functools import partial

from sif.induction.script import Repair, Script
from sif.induction.stages.moves import Move, apply_move, rank_improving_moves
from sif.induction.stages.verified.edits import (
    Edit,
    apply_verified_edits,
    compute_confirmed_gain,
    get_sliding_windows,
)
from sif.induction.stages.verified.likelihood import (
    Events,
    ScriptLikelihood,
    compute_order_log_odds,
)
lazy from sif.models.interfaces import LoglikelihoodFunction

MARGIN = 7.0
SINGLE_VERIFIER_MARGIN = 8.5
MIN_CANDIDATE_GAIN = 2.5  # the second verifier runs only for moves with at least this gain
PROPOSAL_COUNT = 3
ADJACENCY_WEIGHT = 3.0
CONTEXT_SIZE = 3  # events of context on each side of a window
MAX_EDIT_FRACTION = 0.34  # of a script's events


def move_misplaced_events(
    scripts: Sequence[Script],
    loglikelihood: LoglikelihoodFunction,
    second_verifier: LoglikelihoodFunction | None = None,
    margin: float | None = None,
) -> Repair:
    """Repeatedly apply the best move, while it raises the log-likelihood by `margin` nats or more.

    `loglikelihood` scores the proposed moves. `second_verifier` rescores the best move, and the
    two gains are averaged.
    """
    default_margin = MARGIN if second_verifier else SINGLE_VERIFIER_MARGIN
    threshold = default_margin if margin is None else margin

    def find_edit(lm: ScriptLikelihood, events: Events) -> Edit | None:
        for window in get_sliding_windows(len(events)):
            gains = _compute_gains(lm, events, window, _propose_moves(lm, events, window))
            if not gains or max(gains.values()) < min(threshold, MIN_CANDIDATE_GAIN):
                continue
            source, target = best_move = max(gains, key=gains.__getitem__)
            gain = compute_confirmed_gain(
                partial(_compute_gain, events=events, window=window, move=best_move),
                lm,
                second_verifier,
            )
            if gain >= threshold:
                relation = "precedes" if target < source else "follows"
                return Edit(source, {relation: events[target], "gain": gain}, target)
        return None

    evidence = ("new_step", "precedes", "follows", "gain")
    return apply_verified_edits(
        scripts, loglikelihood, find_edit, "order", evidence, MAX_EDIT_FRACTION
    )


def _propose_moves(lm: ScriptLikelihood, events: Events, window: slice) -> list[Move]:
    """The `PROPOSAL_COUNT` best moves within `window`, by bigram scores."""
    window_events = events[window]
    bigrams = lm.compute_bigrams(window_events)
    # Swapping a pair changes its term from -x to x, so x is half of the log-odds.
    precedence = compute_order_log_odds(bigrams) / 2
    moves = rank_improving_moves(range(len(window_events)), precedence, ADJACENCY_WEIGHT * bigrams)
    return [
        (source + window.start, target + window.start) for source, target in moves[:PROPOSAL_COUNT]
    ]


def _compute_gain(lm: ScriptLikelihood, events: Events, window: slice, move: Move) -> float:
    return _compute_gains(lm, events, window, [move])[move]


def _compute_gains(
    lm: ScriptLikelihood, events: Events, window: slice, moves: Sequence[Move]
) -> dict[Move, float]:
    if not moves:
        return {}
    events_before = events[: window.start][-CONTEXT_SIZE:]
    scored_span = slice(window.start, window.stop + CONTEXT_SIZE)
    variants = [events, *(apply_move(events, move) for move in moves)]
    original_score, *moved_scores = lm.score_passages(
        [lm.build_ending_passage(variant[scored_span], events_before) for variant in variants]
    )
    return {
        move: moved_score - original_score
        for move, moved_score in zip(moves, moved_scores, strict=True)
    }
