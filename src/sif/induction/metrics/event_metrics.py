"""Metrics over event clusters, which penalize truncated, padded and shuffled scripts."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from sif.induction.metrics.event_clusters import NO_CLUSTER, EventClusters
from sif.induction.metrics.overlap import Events
from sif.induction.paraphrases import EmbedFunction, normalize_event

MATCH_THRESHOLD = 0.6
"""The minimum cosine, after centering, at which an event matches its nearest reference event."""
MIN_CLUSTER_FREQUENCY = 0.25
"""The fraction of references that must contain an event cluster for it to count in coverage."""


class EventReferences:
    def __init__(self, scripts: Sequence[Events], embed: EmbedFunction) -> None:
        self._clusters = EventClusters(scripts, embed)
        self._index_by_text = {text: index for index, text in enumerate(self._clusters.texts)}
        script_counts = self._clusters.script_counts
        min_count = min(MIN_CLUSTER_FREQUENCY * len(scripts), max(script_counts.values()))
        self._frequent_clusters = {
            cluster for cluster, count in script_counts.items() if count >= min_count
        }

    def compute_scores(self, events: Events, leave_one_out: bool = False) -> dict[str, float]:
        """Fractions from 0 to 1. With `leave_one_out`, `events` is excluded from the references.

        coverage: the fraction of frequent event clusters that the script contains.
        precision: the fraction of its events that match a reference event.
        order_agreement: the fraction of the references' orderings of its event pairs that equal
            its own, or NaN if no reference contains such a pair.
        repetition: the fraction of its events whose cluster or text occurs earlier in it.
        """
        labels = self._match_events(events, leave_one_out)
        matched_clusters = [label for label in labels if label != NO_CLUSTER]
        excluded_clusters = self._clusters.list_clusters(events) if leave_one_out else []
        excluded_pairs = set(combinations(excluded_clusters, 2))

        def count_precedences(cluster_a: int, cluster_b: int) -> int:
            pair = cluster_a, cluster_b
            return self._clusters.precedence_counts[pair] - (pair in excluded_pairs)

        pairs = [
            (cluster_a, cluster_b)
            for cluster_a, cluster_b in combinations(matched_clusters, 2)
            if cluster_a != cluster_b
        ]
        concordant_count = sum(
            count_precedences(cluster_a, cluster_b) for cluster_a, cluster_b in pairs
        )
        discordant_count = sum(
            count_precedences(cluster_b, cluster_a) for cluster_a, cluster_b in pairs
        )
        total_count = concordant_count + discordant_count
        unmatched_texts = {
            normalize_event(event)
            for event, label in zip(events, labels, strict=True)
            if label == NO_CLUSTER
        }
        duplicate_count = len(events) - len(set(matched_clusters)) - len(unmatched_texts)
        return {
            "coverage": len(self._frequent_clusters.intersection(matched_clusters))
            / len(self._frequent_clusters),
            "precision": len(matched_clusters) / max(len(events), 1),
            "order_agreement": concordant_count / total_count if total_count else np.nan,
            "repetition": duplicate_count / max(len(events), 1),
        }

    def _match_events(self, events: Events, leave_one_out: bool) -> list[int]:
        """Each event's nearest cluster, or `NO_CLUSTER` below `MATCH_THRESHOLD`."""
        cosines = self._clusters.embed_events(events) @ self._clusters.vectors.T
        if leave_one_out:
            for text, count in Counter(map(normalize_event, events)).items():
                if text in self._index_by_text and self._clusters.text_counts[text] == count:
                    cosines[:, self._index_by_text[text]] = -1  # no other reference contains it
        nearest_clusters = self._clusters.labels[cosines.argmax(axis=1)]
        return list(
            np.where(cosines.max(axis=1) >= MATCH_THRESHOLD, nearest_clusters, NO_CLUSTER).tolist()
        )
