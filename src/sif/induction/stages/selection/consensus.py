"""Selecting samples by critic score, agreement with the pool, and diversity.

Agreement is minimum Bayes risk with ROUGE-L: it needs no reference and no model.
"""

from collections.abc import Iterable

lazy import numpy as np
lazy from numpy.typing import NDArray

from sif.errors import SifError
from sif.induction.script import Repair, Script, group_samples
from sif.io.tables import Record
lazy from sif.induction.metrics.critic import Critic
lazy from sif.induction.metrics.overlap import FloatArray, RougeL

BREVITY_PENALTY = 0.005  # per event below the median length, since agreement favors short scripts
CRITIC_WEIGHT = 4.0  # relative to agreement; both are z-scores within the pool
DUPLICATE_THRESHOLD = 0.8
"""The ROUGE-L above which a script counts as a duplicate of another."""
MAX_POOL = 5000


def select_scripts(scripts: Iterable[Script], critic: Critic | None = None, *, keep: int) -> Repair:
    """Select `keep` samples for each scenario and group, best first. Duplicates rank last."""
    repair = Repair([], [], evidence=("agreement", *["sense"] * bool(critic), "copy_of"))
    for pool in group_samples(scripts):
        if len(pool) > MAX_POOL:
            raise SifError(
                f"{pool[0].scenario!r} has {len(pool)} samples, and the limit is {MAX_POOL}. "
                "Use fewer samples, or split them into groups with --by."
            )
        events = [script.events for script in pool]
        overlap = RougeL(events)(events)  # (pool, pool)
        lengths = np.array(list(map(len, events)))
        agreement = overlap.mean(axis=1) - BREVITY_PENALTY * (np.median(lengths) - lengths).clip(0)
        evidence, scores = {"agreement": agreement}, _compute_z_scores(agreement, lengths > 0)
        if critic:
            evidence["sense"] = critic.score_sense(pool)
            scores += CRITIC_WEIGHT * _compute_z_scores(critic.compute_log_odds(pool), lengths > 0)

        selected_indices = _select_greedily(np.where(lengths > 0, scores, -np.inf), overlap, keep)
        repair.scripts.extend(pool[index] for index in selected_indices)
        for index in sorted(set(range(len(pool))) - set(selected_indices)):
            original = next(
                (
                    pool[selected_index]
                    for selected_index in selected_indices
                    if overlap[index, selected_index] > DUPLICATE_THRESHOLD
                ),
                None,
            )
            metrics = {name: float(values[index]) for name, values in evidence.items()}
            repair.changes.append({**_build_rejection_row(pool[index], original), **metrics})
    return repair


def _select_greedily(scores: FloatArray, overlap: FloatArray, keep: int) -> list[int]:
    """Select by descending score. Empty scripts, whose score is -inf, rank below duplicates."""
    selected_indices: list[int] = []
    max_overlap = np.zeros(len(scores))  # each sample's highest ROUGE-L to a selected sample
    for _ in range(min(keep, len(scores))):
        is_duplicate = max_overlap > DUPLICATE_THRESHOLD
        ranking = np.lexsort((-scores, is_duplicate, np.isinf(scores))).tolist()
        selected_set = set(selected_indices)
        selected_indices.append(next(index for index in ranking if index not in selected_set))
        max_overlap = np.maximum(max_overlap, overlap[selected_indices[-1]])
    return selected_indices


def _compute_z_scores(values: FloatArray, mask: NDArray[np.bool_]) -> FloatArray:
    population = values[mask] if any(mask) else values
    z_scores: FloatArray = (values - population.mean()) / max(population.std(), 1e-9)
    return z_scores


def _build_rejection_row(script: Script, original: Script | None) -> Record:
    reason_fields = (
        {"reason": "copy", "copy_of": original.sample} if original else {"reason": "ranked lower"}
    )
    return {**script.row(0), "step": None, "event": None, "change": "not selected", **reason_fields}
