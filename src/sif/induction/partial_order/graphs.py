"""Transitive closure and reduction of a directed acyclic graph, as a Boolean adjacency matrix.

Both use SciPy's Floyd-Warshall, because networkx takes seconds for a dense graph of 500 nodes.
"""

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse.csgraph import floyd_warshall


def compute_transitive_closure(adjacency: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return _compute_longest_paths(adjacency) > 0


def compute_transitive_reduction(adjacency: NDArray[np.bool_]) -> NDArray[np.bool_]:
    is_direct: NDArray[np.bool_] = _compute_longest_paths(adjacency) == 1
    return is_direct


def _compute_longest_paths(adjacency: NDArray[np.bool_]) -> NDArray[np.float64]:
    """(nodes, nodes): the edge count of the longest path, or -inf if there is no path."""
    return -np.asarray(floyd_warshall(np.where(adjacency, -1.0, 0.0)))
