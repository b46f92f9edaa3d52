"""Ships as ellipses, and the network's maps of them.

The maps have a cell for every 4 by 4 pixels: a logit that the cell is near a ship's centre, and
that ship's offset, the logarithms of its length and width, and twice its angle as a unit vector.
"""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

STRIDE = 4
MAPS = 7
# A row for each ship. Sizes are in pixels, and the angle runs from the rows' axis to the columns'.
ROW, COL, LENGTH, WIDTH, ANGLE, LOGIT = range(6)
USUAL_PX = 16
LONG_PX = 80


def cell_centres(count: int) -> np.ndarray:
    return np.arange(count, dtype=np.float32) * STRIDE + (STRIDE - 1) / 2


def along_and_across(
    ship: np.ndarray, rows: np.ndarray, cols: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    down, right = rows - ship[ROW], cols - ship[COL]
    cos, sin = np.cos(ship[ANGLE]), np.sin(ship[ANGLE])
    return down * cos + right * sin, right * cos - down * sin


def offset_unit(length_px: np.ndarray) -> np.ndarray:
    return STRIDE + length_px / 8


def decode(maps: np.ndarray, least_logit: float) -> np.ndarray:
    logits = maps[0]
    row, col = np.nonzero((logits >= least_logit) & (logits == ndimage.maximum_filter(logits, 3)))
    logit, down, right, log_length, log_width, cos, sin = maps[:, row, col]
    length, width = USUAL_PX * np.exp(np.clip([log_length, log_width], -4, 4))
    rows, cols = (cell_centres(count) for count in logits.shape)
    centre = rows[row] + down * offset_unit(length), cols[col] + right * offset_unit(length)
    return np.c_[*centre, length, np.minimum(width, length), np.arctan2(sin, cos) / 2, logit]


def without_repeats(ships: np.ndarray) -> np.ndarray:
    """The indices of those whose centre lies on no surer ship, nor that one's on them."""
    order = np.lexsort((ships[:, COL], ships[:, ROW], -ships[:, LOGIT]))
    ships, kept = ships[order], np.ones(len(ships), dtype=bool)
    tree, reach = KDTree(ships[:, :2]), ships[:, LENGTH].max(initial=0) / 2 + STRIDE
    for index, ship in enumerate(ships):
        if kept[index]:
            near = np.array(tree.query_ball_point(ship[:2], reach))
            others = ships[near := near[near > index]].T
            kept[near] &= ~(_holds(ship, others) | _holds(others, ship))
    return np.sort(order[kept])


def voted(views: list[np.ndarray], missing_logit: float) -> np.ndarray:
    """Each ship as the surest view sees it, with the mean of all the views' logits.

    The last view is the coarsest, and measures the ships that are too long for the others.
    """
    ships = np.concatenate(views)
    ships = ships[without_repeats(ships)]
    for ship in ships:
        same = [view[_holds(ship, view.T) | _holds(view.T, ship)] for view in views]
        if len(same[-1]) == 1 and same[-1][0, LENGTH] > LONG_PX:
            ship[:] = same[-1][0]
        ship[LOGIT] = np.mean([each[:, LOGIT].max(initial=missing_logit) for each in same])
    return ships


def _holds(ship: np.ndarray, other: np.ndarray) -> np.ndarray:
    along, across = along_and_across(ship, other[ROW], other[COL])
    length, width = (np.maximum(ship[side] / 2, STRIDE) for side in (LENGTH, WIDTH))
    return np.hypot(along / length, across / width) < 1
