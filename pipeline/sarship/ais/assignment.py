"""One-to-one assignment, with how much worse the next-best explanation of each detection is."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

NOBODY = -1


def assign(
    detections: int, detection: np.ndarray, track: np.ndarray, gain: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each detection's track or `NOBODY`, and the margin in log odds.

    A pair's `gain` is its log odds against both going unpaired.
    """
    tracks, own = int(track.max(initial=-1)) + 1, np.arange(detections)
    # Each detection gets a column of its own for staying unpaired. Costs must be above 0.
    top = gain.max(initial=0) + 1
    costs = csr_array(
        (
            np.r_[top - gain, np.full(detections, top)],
            (np.r_[detection, own], np.r_[track, tracks + own]),
        ),
        shape=(detections, tracks + detections),
    )
    chosen = min_weight_full_bipartite_matching(costs)[1]
    rivals = costs @ costs.T
    owner = np.full(costs.shape[1], NOBODY)
    owner[chosen] = own
    margins = np.array([_margin(costs, rivals, chosen, owner, row) for row in range(detections)])
    return np.where(chosen < tracks, chosen, NOBODY), margins


def _margin(
    costs: csr_array, rivals: csr_array, chosen: np.ndarray, owner: np.ndarray, row: int
) -> float:
    """Solve again without this choice, among the detections within two steps of it."""
    rows = np.unique(rivals[rivals.indices[rivals.indptr[row] : rivals.indptr[row + 1]]].indices)
    local = costs[rows]
    columns = np.unique(local.indices)
    columns = columns[np.isin(owner[columns], [NOBODY, *rows])]
    dense = local[:, columns].toarray()
    dense[dense == 0] = np.inf
    places = np.searchsorted(columns, chosen[rows])
    best = dense[np.arange(len(rows)), places].sum()
    dense[rows == row, places[rows == row]] = np.inf
    try:
        return float(dense[linear_sum_assignment(dense)].sum() - best)
    except ValueError:  # it has no other choice
        return np.inf
