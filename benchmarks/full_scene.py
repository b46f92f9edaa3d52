"""Scans a full-size IW product: python benchmarks/full_scene.py REAL_DATA SCRATCH

The annotation and calibration are a real product's, moved 35° west so that all of it is sea.
The sea is simulated: K-distributed speckle, a wind gradient of 9 dB, a noise step between the
swaths, and a zero border. OpenSARShip's real GRD chips are set into it, a third of them on the
seams between the detector's strips. Simulated boats under 30 m, 10 to 22 dB over the sea, lie
between them. Both detectors search it, and then the same pixels off the French coast, with land.
"""

import io
import re
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from rasterio.windows import Window
from scipy.spatial import KDTree
from speed import sarship

from sarship.scenes.discovery import sources_at
from sarship.scenes.land import is_land
from sarship.sources.ingest import temporary_store

PRODUCT = "S1A_IW_GRDH_1SDV_20210809T173953_20210809T174018_039156_049F13_6FF8.SAFE"
STRIP, GAIN, BORDER_PX = 1024, 600, 200
SCENE_KM2 = 42_900


def real_chips(real_data: Path) -> pd.DataFrame:
    """With `counts`, as (VV, then VH if it has that), and the ship's AIS length."""
    with temporary_store([real_data / "opensarship"]) as store:
        chips = store.chips.query("product == 'GRD'")[["chip_id", "file", "scene"]]
        chips = chips.merge(store.ais[["chip_id", "length_m"]])
    counts = []
    for file in chips["file"]:
        archive, _, member = file.partition(".zip/")
        with zipfile.ZipFile(f"{archive}.zip") as files:
            place = member[member.rindex("_x") :]
            name = next(n for n in files.namelist() if "Patch/" in n and n.endswith(place))
            with rasterio.open(io.BytesIO(files.read(name))) as image:
                counts.append(image.read()[::-1].clip(1, 65535).astype(np.uint16))
    return chips.assign(counts=counts)


def sea(
    rng: np.random.Generator, top: int, rows: int, shape: tuple[int, int], band: int
) -> np.ndarray:
    half = (rows + 7) // 8 * 4, (shape[1] + 7) // 8 * 4
    across, down = np.linspace(0, 1, half[1]), (top + 2 * np.arange(half[0]))[:, None] / shape[0]
    level_db = (
        -11 - 6 * across - 3 * down if band == 0 else -23.5 - np.floor(2.99 * across) - 0.5 * down
    )
    texture = rng.standard_gamma(20, (half[0] // 4, half[1] // 4), np.float32) / 20
    power = rng.standard_gamma(4.4, half, np.float32) / 4.4 * texture.repeat(4, 0).repeat(4, 1)
    counts = np.rint(GAIN * np.sqrt(power * 10 ** (level_db.astype(np.float32) / 10))).astype(
        np.uint16
    )
    counts = counts.repeat(2, 0).repeat(2, 1)[:rows, : shape[1]]
    counts[:, :BORDER_PX] = counts[:, -BORDER_PX:] = 0
    return counts


def build(
    real_data: Path,
    folder: Path,
    chips: pd.DataFrame,
    rows: int | None = None,
    background: Callable[..., np.ndarray] = sea,
) -> pd.DataFrame:
    """Writes the product, cut to `rows` if given. Gives the chips with their places."""
    source = real_data / "sentinel1" / PRODUCT
    for path in source.glob("annotation/**/*.xml"):
        text = moved(path.read_text(), -35)
        text = re.sub(r"(?<=<numberOfLines>)\d+", lambda m: str(rows or m[0]), text)
        (target := folder / PRODUCT / path.relative_to(source)).parent.mkdir(
            parents=True, exist_ok=True
        )
        target.write_text(text)
        if size := re.search(r"<numberOfSamples>(\d+)<.*?\s*<numberOfLines>(\d+)", text):
            shape = int(size[2]), int(size[1])
    rng = np.random.default_rng(0)
    spots = [
        (r, c)
        for r in range(STRIP // 2, shape[0] - 200, STRIP // 2)
        for c in range(600, shape[1] - 600, 450)
    ]
    places = np.array(spots)[rng.choice(len(spots), len(chips), replace=False)]
    places += rng.integers(-100, 100, places.shape) * (rng.random((len(places), 1)) < 0.33)
    (folder / PRODUCT / "measurement").mkdir(exist_ok=True)
    for band, name in enumerate(("vv", "vh")):
        path = folder / PRODUCT / f"measurement/s1a-iw-grd-{name}-001.tiff"
        with rasterio.open(path, "w+", "GTiff", shape[1], shape[0], 1, dtype="uint16") as image:
            for top in range(0, shape[0], STRIP):
                height = min(STRIP, shape[0] - top)
                image.write(
                    background(rng, top, height, shape, band),
                    1,
                    window=Window(0, top, shape[1], height),
                )
            for (row, col), counts in zip(places, chips["counts"], strict=True):
                if band < len(counts):
                    side = counts.shape[1]
                    image.write(
                        counts[band], 1, window=Window(col - side // 2, row - side // 2, side, side)
                    )
    return chips.assign(
        row=places[:, 0], col=places[:, 1], side=[c.shape[1] for c in chips["counts"]]
    )


def add_boats(folder: Path, ships: pd.DataFrame) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    boats = ships[["row", "col"]] + 256
    boats = boats.assign(
        length_m=rng.uniform(12, 30, len(boats)), peak_db=rng.uniform(10, 22, len(boats))
    )
    steps = np.arange(-4, 5)
    for path in sorted((folder / PRODUCT).glob("measurement/*")):
        with rasterio.open(path, "r+") as image:
            boats = boats[boats["row"] < image.height - 100]
            for boat in boats.itertuples():
                window = Window(boat.col - 4, boat.row - 4, 9, 9)
                power = image.read(1, window=window).astype(float) ** 2
                shape = np.exp(
                    -2.8
                    * (
                        (10 * steps[:, None] / np.hypot(21, boat.length_m)) ** 2
                        + (10 * steps / 21) ** 2
                    )
                )
                echo = power.mean() * 10 ** ((boat.peak_db + rng.normal(0, 1.5)) / 10) * shape
                image.write(np.sqrt(power + echo).astype(np.uint16), 1, window=window)
    return boats


def move_to_a_coast(folder: Path) -> None:
    """The land is brighter than the sea, and much rougher."""
    for path in (folder / PRODUCT).glob("annotation/*.xml"):
        path.write_text(moved(path.read_text(), 35 - 4.3))
    scene, rng = sources_at(folder / PRODUCT)[0].open(), np.random.default_rng(2)
    rows, cols = (np.arange(0, n, 8) for n in scene.shape)
    land = np.array([is_land(*scene.lat_lon(np.full(len(cols), row), cols)) for row in rows])
    gains = np.where(land, rng.lognormal(1, 0.4, land.shape), 1).astype(np.float32)
    for band in scene.bands:
        with rasterio.open(band.path, "r+") as image:
            for top in range(0, image.height, STRIP):
                counts = image.read(
                    1,
                    window=(window := Window(0, top, image.width, min(STRIP, image.height - top))),
                )
                gain = (
                    gains[top // 8 :][: STRIP // 8]
                    .repeat(8, 0)
                    .repeat(8, 1)[: len(counts), : image.width]
                )
                image.write((counts * gain).clip(max=65535).astype(np.uint16), 1, window=window)


def moved(annotation: str, east_deg: float) -> str:
    return re.sub(r"(?<=<longitude>)[^<]+", lambda m: str(float(m[0]) + east_deg), annotation)


def score(planted: pd.DataFrame, boats: pd.DataFrame, found: pd.DataFrame) -> dict[str, float]:
    to_boat_px, boat = KDTree(boats[["row", "col"]]).query(found[["row", "col"]])
    boat_hit, found = np.isin(np.arange(len(boats)), boat[to_boat_px <= 4]), found[to_boat_px > 4]
    ships, seen = planted[["row", "col"]].to_numpy(), found[["row", "col"]].to_numpy()
    away_px, nearest = KDTree(seen).query(ships)
    hit = away_px <= np.maximum(8, planted["side"] / 6)
    from_ship_px, ship = KDTree(ships).query(seen, p=np.inf)
    in_a_chip = from_ship_px <= planted["side"].to_numpy()[ship] / 2 + 2
    error_m = (found["length_m"].to_numpy()[nearest] - planted["length_m"])[hit].dropna()
    over_50_m = planted["length_m"] > 50
    return {
        "ships over 50 m": over_50_m.sum(),
        "share of them found": hit[over_50_m].mean(),
        "share of all found": hit.mean(),
        **{
            f"share found of {own.sum()} ships of {low} to {high} m": hit[own].mean()
            for low, high in ((0, 50), (50, 100), (100, 200), (200, 400))
            if (own := planted["length_m"].between(low, high, "right")).any()
        },
        "share of the faint boats found": boat_hit.mean(),
        "false alarms on the sea": (~in_a_chip).sum(),
        "false alarms in 1,000 km²": (~in_a_chip).sum() / SCENE_KM2 * 1000,
        "further detections inside the chips": in_a_chip.sum() - hit.sum(),
        "median length error, m": error_m.abs().median(),
        "median length bias, m": error_m.median(),
    }


def run(real_data: Path, scratch: Path) -> pd.DataFrame:
    """A column for each detector."""
    planted = build(real_data, scratch, real_chips(real_data))
    boats, figures = add_boats(scratch, planted), {}

    def scan(detector: str) -> tuple[float, float]:
        options = "--detector", detector, "--out", f"{detector}.parquet"
        return sarship("scan", PRODUCT, *options, folder=scratch)

    for detector in ("learned", "cfar"):
        figures[detector] = dict(zip(("seconds", "GB"), scan(detector), strict=True))
        figures[detector] |= score(planted, boats, pd.read_parquet(scratch / f"{detector}.parquet"))
    move_to_a_coast(scratch)
    for detector, own in figures.items():
        own |= dict(zip(("seconds with a coast", "GB with a coast"), scan(detector), strict=True))
    return pd.DataFrame(figures)


if __name__ == "__main__":
    print(run(Path(sys.argv[1]), Path(sys.argv[2])).round(3).to_string())
