"""`map.json`: where a scene's north-up pictures lie, and the shoreline around them.

Places are metres east and north of the scene's centre, so a map has no date line and no pole.
"""

from datetime import datetime
from pathlib import Path

import numpy as np
from PIL import Image
from pydantic import BaseModel

from sarship.globe import Plane

MAP, OVERVIEW, COVERAGE = "map.json", "overview.jpg", "coverage.png"
NOT_IMAGED, SHORE, OPEN_WATER = 0, 1, 2  # the values of the coverage picture
Point = tuple[float, float]


class SceneMap(BaseModel):
    centre: Point  # latitude and longitude
    time: datetime | None  # at which the centre was imaged
    corners: tuple[Point, Point]  # of the pictures: south-west and north-east
    axes: tuple[Point, Point]  # the directions in which the scene's columns and rows count up
    shoreline: list[list[tuple[int, int]]]

    @classmethod
    def read(cls, folder: Path) -> "SceneMap | None":
        """A scene that was fetched by an earlier sarship may have none."""
        file = folder / MAP
        return cls.model_validate_json(file.read_bytes()) if file.is_file() else None

    @property
    def plane(self) -> Plane:
        return Plane(*self.centre)

    def coverage_at(self, folder: Path, xy: np.ndarray) -> np.ndarray:
        with Image.open(folder / COVERAGE) as picture:
            values = np.asarray(picture)[::-1].T
        low, high = np.array(self.corners)
        cells = np.floor((xy - low) / (high - low) * values.shape).astype(int)
        return np.pad(values, 1)[*(cells.clip(-1, values.shape) + 1).T]
