"""The shore and fixed structures, on real labels: python benchmarks/real_coasts.py REAL_DATA

xView3's labels give the places of vessels and other objects in 40 scenes, and no pixels. The rule
for rows was set on one half of the scenes. The turbines' chips were not used to set any rule.
"""

import io
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from sarship.globe import direction, to_lat_lon, to_xyz
from sarship.hashing import draw
from sarship.scenes import cfar
from sarship.scenes.hulls import measure_hull
from sarship.scenes.land import INLAND_M, ON_LAND_M, is_land
from sarship.scenes.structures import fixed_reasons, has_a_hull


def near_the_sea(lat: np.ndarray, lon: np.ndarray, within_m: float) -> np.ndarray:
    near = np.zeros(len(lat), dtype=bool)
    for distance_m in np.arange(0, within_m + 1, 250):
        for bearing in np.linspace(0, 360, 8 + int(distance_m / 60), endpoint=False):
            places = to_xyz(lat, lon) + distance_m * direction(lat, lon, bearing)
            near |= ~is_land(*to_lat_lon(places))
    return near


def figures(real_data: Path) -> dict[str, float]:
    labels = pd.read_csv(real_data / "detection/xview3-labels.csv.gz")
    labels = labels.rename(columns={"detect_lat": "lat", "detect_lon": "lon", "scene_id": "scene"})
    vessels = labels[labels["is_vessel"].eq(True) & (labels["confidence"] != "LOW")]
    lat, lon = vessels["lat"].to_numpy(), vessels["lon"].to_numpy()
    found = {
        "vessels always searched": near_the_sea(lat, lon, -ON_LAND_M).mean(),
        "vessels searched if the image shows water": near_the_sea(lat, lon, INLAND_M).mean(),
    }
    # With no lengths, since xView3 gives them only for vessels.
    seen = labels[["lat", "lon", "scene"]].assign(
        status="dark", time=pd.Timestamp("2020-01-01T00Z")
    )
    labels["fixed"] = fixed_reasons(seen, seen[:0], np.zeros((0, 3))).notna()
    offshore = labels[labels["distance_from_shore_km"] > 2]
    is_tuning = offshore["scene"].map(lambda scene: draw("fixed", scene) < 0.5)
    for name, own in (("tuning", offshore[is_tuning]), ("other", offshore[~is_tuning])):
        for kind, is_vessel in (("structures", False), ("vessels", True)):
            flags = own.loc[own["is_vessel"].eq(is_vessel), "fixed"]
            found[f"{kind} flagged, {name} scenes"] = flags.mean()
    with zipfile.ZipFile(real_data / "detection/turbines.zip") as archive:
        for kind in ("windmills", "boats"):
            names = [n for n in archive.namelist() if f"/{kind}/" in n and n.endswith(".png")]
            hulls = pd.DataFrame(_hull(archive.read(name)) for name in names)
            found[f"{kind} that have a ship's hull"] = has_a_hull(hulls).mean()
    return found


def _hull(png: bytes) -> dict[str, float]:
    chip = np.asarray(Image.open(io.BytesIO(png)).convert("L"), np.float32) + 1
    row, col = np.unravel_index(chip.argmax(), chip.shape)
    return measure_hull(cfar.window(chip[None], row, col, 40), (10, 10))


if __name__ == "__main__":
    for name, share in figures(Path(sys.argv[1])).items():
        print(f"{name}: {share:.1%}")
