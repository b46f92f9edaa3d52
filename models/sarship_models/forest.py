"""scikit-learn's trees as plain arrays, since it stores them only by pickling."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Forest:
    """The nodes of all trees, end to end. A leaf is its own child."""

    roots: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray  # (nodes, 2)
    values: np.ndarray  # (nodes, outputs)

    @classmethod
    def of(cls, fitted: Any) -> "Forest":
        trees = [each.tree_ for each in fitted.estimators_]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        children = []
        for root, tree in zip(roots, trees, strict=True):
            own = np.column_stack([tree.children_left, tree.children_right])
            children.append(root + np.where(own < 0, np.arange(len(own))[:, None], own))
        return cls(
            roots,
            np.concatenate([tree.feature.clip(0) for tree in trees]),
            np.concatenate([tree.threshold for tree in trees]),
            np.concatenate(children),
            np.concatenate([tree.value[:, 0] for tree in trees]).astype(np.float32),
        )

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        starts = np.arange(len(rows))[:, None] * rows.shape[1]
        nodes = np.tile(self.roots, (len(rows), 1))
        while True:
            right = rows.take(starts + self.features.take(nodes)) > self.thresholds.take(nodes)
            below = self.children.take(2 * nodes + right)
            if np.array_equal(below, nodes):
                return self.values[nodes].mean(axis=1)
            nodes = below
