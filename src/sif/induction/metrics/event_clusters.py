"""Clustering the events of a scenario's scripts into paraphrase sets, such as that of "pay"."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from sif.induction.metrics.overlap import Events
from sif.induction.paraphrases import EmbedFunction, find_opposites, normalize_event

MERGE_THRESHOLD = 0.3
"""The mean cosine at which clusters merge. It has the best F1 on fold 1's gold paraphrase sets."""
MAX_TEXT_COUNT = 3000  # only the most frequent are clustered, because memory is quadratic
NO_CLUSTER = -1


class EventClusters:
    """Average-linkage clusters of event texts. Opposite events get the maximum distance.

    The embeddings of one scenario's events are all similar, so their mean is subtracted first.
    """

    def __init__(self, scripts: Sequence[Events], embed: EmbedFunction) -> None:
        self._embed = embed
        self.text_counts = Counter(normalize_event(event) for events in scripts for event in events)
        self.texts = [text for text, _ in self.text_counts.most_common(MAX_TEXT_COUNT)]
        self._mean_vector = embed(list(self.text_counts.elements())).mean(axis=0)
        self.vectors = self.embed_events(self.texts)
        self.labels = self._cluster_texts()
        self._label_by_text = dict(zip(self.texts, self.labels.tolist(), strict=True))

        self.script_counts: Counter[int] = Counter()
        """The number of scripts that contain each cluster."""
        self.precedence_counts: Counter[tuple[int, int]] = Counter()
        """The number of scripts in which one cluster first occurs before another."""
        for events in scripts:
            clusters = self.list_clusters(events)
            self.script_counts.update(clusters)
            self.precedence_counts.update(combinations(clusters, 2))

    def get_cluster(self, event: str) -> int:
        return int(self._label_by_text.get(normalize_event(event), NO_CLUSTER))

    def list_clusters(self, events: Events) -> list[int]:
        """The distinct clusters of one of the clustered scripts, in order of first occurrence."""
        clusters = dict.fromkeys(map(self.get_cluster, events))
        return [cluster for cluster in clusters if cluster != NO_CLUSTER]

    def embed_events(self, events: Sequence[str]) -> NDArray[np.float32]:
        """Mean-centered unit vectors."""
        vectors = self._embed([normalize_event(event) for event in events]) - self._mean_vector
        vectors[:, -1] += 1e-4  # avoids a zero vector if the scenario has one distinct text
        unit_vectors: NDArray[np.float32] = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        return unit_vectors

    def _cluster_texts(self) -> NDArray[np.int_]:
        if len(self.texts) < 2:
            return np.zeros(len(self.texts), dtype=int)
        distances = (1 - self.vectors @ self.vectors.T).clip(0, 2)
        distances[find_opposites(self.texts)] = 2
        dendrogram = linkage(squareform(distances, checks=False), "average")
        return np.asarray(fcluster(dendrogram, 1 - MERGE_THRESHOLD, "distance"))
