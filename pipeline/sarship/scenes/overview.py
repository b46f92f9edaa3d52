"""Turns a searched scene's overview north up, and traces the shoreline around it."""

from datetime import timedelta
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import shapely
from PIL import Image
from rasterio import features
from rasterio.transform import from_origin
from scipy.interpolate import RBFInterpolator

from sarship.globe import Plane, length
from sarship.scenes.detector import Found
from sarship.scenes.land import INLAND_M, PROBE_M, is_land
from sarship.scenes.scene import Scene
from sarship.scenes.scene_map import COVERAGE, MAP, OPEN_WATER, OVERVIEW, SHORE, SceneMap

LAND_TINT = np.array([0.75, 0.68, 0.5])
NO_DATA_COLOUR = (233, 237, 241)
MESH = 12
COVERAGE_STEP = 2
MAX_SHORE_CELLS = 600


def write_overview(scene: Scene, found: Found, folder: Path, has_shore: bool) -> None:
    places = np.stack(np.meshgrid(*(np.linspace(0, n, MESH) for n in scene.shape)), axis=-1)
    middle = np.array(scene.shape)[:, None] / 2
    plane = Plane(*(float(each[0]) for each in scene.lat_lon(*middle)))
    xy = plane.xy(scene.xyz(*(places.reshape(-1, 2).T - 0.5)))
    corners = np.array([xy.min(axis=0), xy.max(axis=0)])
    to_overview = RBFInterpolator(xy, places.reshape(-1, 2)[:, ::-1] / found.overview_px)
    size = np.ceil(np.ptp(corners, axis=0) / (found.overview_px * max(scene.pixel_m)))

    def north_up(pixels: np.ndarray, step: int, **options: object) -> Image.Image:
        width, height = np.maximum(size // step, 1).astype(int).tolist()
        edges = (np.unique(np.linspace(0, n, MESH).round().astype(int)) for n in (width, height))
        mesh = []
        for (left, right), (top, bottom) in product(*map(pairwise, edges)):
            shares = np.array([[left, top], [left, bottom], [right, bottom], [right, top]])
            shares = np.abs(shares / (width, height) - (0, 1))
            quad = to_overview(corners[0] + shares * np.ptp(corners, axis=0))
            mesh.append(((left, top, right, bottom), quad.ravel()))
        return Image.fromarray(pixels).transform(
            (width, height),
            Image.Transform.MESH,
            mesh,
            **options,  # type: ignore[arg-type]
        )

    north_up(_colours(found), 1, resample=Image.Resampling.BILINEAR, fillcolor=NO_DATA_COLOUR).save(
        folder / OVERVIEW
    )
    coverage = np.where(found.masked, SHORE, OPEN_WATER) * (found.overview > 0)
    north_up(coverage.astype(np.uint8), COVERAGE_STEP).save(folder / COVERAGE)
    steps = plane.xy(scene.xyz(*(middle + np.eye(2)[::-1])))
    half_time = timedelta(seconds=scene.shape[0] / 2 * scene.seconds_per_row)
    scene_map = SceneMap(
        centre=(plane.lat, plane.lon),
        time=scene.start and scene.start + half_time,
        corners=corners.round(1).tolist(),
        axes=(steps / length(steps)[:, None]).round(4).tolist(),
        shoreline=_shoreline(plane, corners) if has_shore else [],
    )
    (folder / MAP).write_text(scene_map.model_dump_json())


def _colours(found: Found) -> np.ndarray:
    measured = found.overview > 0
    db = 20 * np.log10(np.where(measured, found.overview, 1))
    sea = db[measured & ~found.masked]
    middle = np.median(sea) if sea.size else db.max() - 10
    colours = np.clip(80 + 11 * (db - middle), 0, 255)[..., None].repeat(3, axis=2)
    colours[found.masked] = (90 + 0.6 * colours[found.masked]) * LAND_TINT
    colours[~measured] = NO_DATA_COLOUR
    return colours.astype(np.uint8)


def _shoreline(plane: Plane, corners: np.ndarray) -> list[list[tuple[int, int]]]:
    (west, south), (east, north) = corners + np.array([[-INLAND_M], [INLAND_M]])
    cell_m = max(PROBE_M, (east - west) / MAX_SHORE_CELLS, (north - south) / MAX_SHORE_CELLS)
    x, y = np.arange(west, east, cell_m), np.arange(north, south, -cell_m)
    land = is_land(*plane.lat_lon(np.stack(np.meshgrid(x + cell_m / 2, y - cell_m / 2), axis=-1)))
    grid = from_origin(west, north, cell_m, cell_m)
    shapes = features.shapes(land.astype(np.uint8), land, connectivity=8, transform=grid)
    inside = shapely.box(west, south, east, north).buffer(-cell_m)
    outlines = [shapely.geometry.shape(each).boundary & inside for each, _ in shapes]
    lines = shapely.simplify(shapely.get_parts(np.array(outlines, object)), 1.5 * cell_m)
    return [shapely.get_coordinates(line).round().tolist() for line in lines if line.length]
