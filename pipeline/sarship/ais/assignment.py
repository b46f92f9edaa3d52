"""One-to-one assignment, and whether each detection's choice is clearly better than any other."""

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components, dijkstra, min_weight_full_bipartite_matching

NOBODY = -1
SEARCHES_AT_ONCE = 128
ROUNDING = 1e-9


def assign(
    detections: int,
    detection: np.ndarray,
    track: np.ndarray,
    gain: np.ndarray,
    paired_margin: float,
    unpaired_margin: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Each detection's track or `NOBODY`, and whether that is clear.

    A pair's `gain` is its log odds against both going unpaired. A choice is clear if the best
    assignment without it is worse by its margin, in log odds.
    """
    tracks, own = int(track.max(initial=-1)) + 1, np.arange(detections)
    # Each detection gets a column of its own for staying unpaired. Costs must be above 0.
    top = gain.max(initial=0) + 1
    costs = coo_array(
        (
            np.r_[top - gain, np.full(detections, top)],
            (np.r_[detection, own], np.r_[track, tracks + own]),
        ),
        shape=(detections, tracks + detections),
    )
    chosen = min_weight_full_bipartite_matching(costs.tocsr())[1]
    margins = np.where(chosen < tracks, paired_margin, unpaired_margin)
    moves = _moves(costs, chosen, max(paired_margin, unpaired_margin))
    return np.where(chosen < tracks, chosen, NOBODY), ~_has_cheap_cycle(moves, margins)


def _moves(costs: coo_array, chosen: np.ndarray, limit: float) -> csr_array:
    """The graph in which every other assignment is a set of cycles, with the same extra cost.

    An edge leads from a detection to the one whose column it would take. The last node stands
    for the free columns, and any detection can give its column up to it. The weights are shifted
    by node potentials so that none is negative, and those above `limit` are left out.
    """
    free, own = len(chosen), np.arange(len(chosen))
    owner = np.full(costs.shape[1], free)
    owner[chosen] = own
    is_held = owner[costs.col] == costs.row
    paid = np.bincount(costs.row[is_held], costs.data[is_held], free)
    source = np.r_[costs.row[~is_held], np.full(free, free)]
    target = np.r_[owner[costs.col[~is_held]], own]
    extra = np.r_[(costs.data - paid[costs.row])[~is_held], np.zeros(free)]

    # Bellman-Ford. It ends, since an assignment that is best has no cycle of negative cost.
    potential, is_changed = np.zeros(free + 1), np.ones(free + 1, dtype=bool)
    while is_changed.any():
        active, before = is_changed[source], potential.copy()
        np.minimum.at(potential, target[active], potential[source[active]] + extra[active])
        is_changed = potential < before - ROUNDING
    # A sparse graph would take a weight of 0 for no edge.
    weight = np.maximum(extra + potential[source] - potential[target], ROUNDING)

    # Of a detection's edges to the free columns, only the cheapest counts.
    edges = np.flatnonzero(weight < limit)
    edges = edges[np.argsort(weight[edges])]
    edges = edges[np.unique(source[edges] * (free + 1) + target[edges], return_index=True)[1]]
    return csr_array((weight[edges], (source[edges], target[edges])), shape=(free + 1, free + 1))


def _has_cheap_cycle(moves: csr_array, margins: np.ndarray) -> np.ndarray:
    """For each detection, whether a cycle through it costs less than its margin."""
    free = len(margins)
    # Two searches find all cycles through the free columns, which join everything to everything.
    is_cheap = (dijkstra(moves, indices=free) + dijkstra(moves.T, indices=free))[:free] < margins
    moves = moves[:free, :free]
    component = connected_components(moves, connection="strong")[1]
    undecided = np.flatnonzero(~is_cheap & (np.bincount(component)[component] > 1))
    into = csr_array(moves.T)
    for start in range(0, len(undecided), SEARCHES_AT_ONCE):
        some = undecided[start : start + SEARCHES_AT_ONCE]
        away, back = dijkstra(moves, indices=some, limit=margins.max()), into[some].tocoo()
        closes = away[back.row, back.col] + back.data < margins[some[back.row]]
        is_cheap[some[back.row[closes]]] = True
    return is_cheap
