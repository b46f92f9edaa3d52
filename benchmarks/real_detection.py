"""Scores both detectors on real images: python benchmarks/real_detection.py REAL_DATA [validation]

Each image is written as an 8-bit GeoTIFF in mid-ocean, where no land mask helps, and searched by
the `sarship scan` command. The pixel sizes are not known, so SSDD is searched at two, and the
other set at the first. A detection is right if it lies in a labelled box that has no
other. With `validation`, only the held-out part of SSDD's training images is used.
"""

import json
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from rasterio.transform import from_origin

from sarship.detector_training.examples import Example
from sarship.detector_training.labels import read_image, read_labelled
from sarship.detector_training.scoring import are_right, scores
from sarship.detector_training.train import split

PIXELS_M = (3, 10)
MAX_IMAGES = 500  # of each part of SAR-Ship-Dataset


def write_scene(path: Path, bands: np.ndarray, pixel_m: float, number: int) -> None:
    corner = 300_000 + 20_000 * (number % 20), 3_300_000 + 20_000 * (number // 20)
    grid = {"crs": "EPSG:32605", "transform": from_origin(*corner, pixel_m, pixel_m)}
    count, height, width = bands.shape
    with rasterio.open(path, "w", "GTiff", width, height, count, dtype=bands.dtype, **grid) as file:
        file.write(bands)
        file.descriptions = ("VV", "VH")[:count]


def score(examples: list[Example], pixel_m: float, detector: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        scenes = [Path(scratch, f"image{number}.tif") for number in range(len(examples))]
        for number, each in enumerate(examples):
            write_scene(scenes[number], each.bands, pixel_m, number)
        command = ["sarship", "scan", *scenes, "--detector", detector, "--out", "ships.csv"]
        subprocess.run(
            [sys.executable, "-m", *command], cwd=scratch, check=True, capture_output=True
        )
        found = pd.read_csv(Path(scratch, "ships.csv")).sort_values("score", ascending=False)
    right = []
    for scene, each in zip(scenes, examples, strict=True):
        is_own = found["scene"].str.startswith(f"{scene.stem}_")
        places = found.loc[is_own, ["row", "col"]].to_numpy(float)
        right += list(are_right(places, each.boxes))
    if len(right) != len(found):
        raise SystemExit("Some detections belong to no image.")
    return scores(sum(right), len(found), sum(len(each.boxes) for each in examples))


def sar_ship_dataset(folder: Path) -> dict[str, list[Example]]:
    sets: dict[str, list[Example]] = {}
    for row in pd.read_csv(folder / "boxes.csv", keep_default_na=False).itertuples():
        bands = np.concatenate([read_image(folder / f) for f in (row.co_pol, row.cross_pol) if f])
        boxes = np.reshape(json.loads(row.boxes_xyxy), (-1, 4))[:, [1, 0, 3, 2]] - 0.5
        names = {f"SAR-Ship-Dataset, {row.sensor}, co-pol": bands[:1]}
        names |= {f"SAR-Ship-Dataset, {row.sensor}, both": bands} if len(bands) == 2 else {}
        for name, own in names.items():
            sets.setdefault(name, []).append(Example(row.co_pol, own, boxes, boxes, boxes[:0]))
    return {name: examples[:MAX_IMAGES] for name, examples in sets.items()}


def main(real_data: Path, validation: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("ssdd", "sar-ship-dataset"):
            zipfile.ZipFile(real_data / f"detection/{name}.zip").extractall(scratch)
        labels = Path(scratch, "ssdd/annotations")
        if validation:
            sets = {"SSDD validation": split(read_labelled(labels / "train.json"))[1]}
        else:
            sets = {
                f"SSDD test, {p}": read_labelled(labels / f"test_{p}.json")
                for p in ("offshore", "inshore")
            }
            sets |= sar_ship_dataset(Path(scratch, "sar-ship-dataset"))
    for name, examples in sets.items():
        is_ssdd = name.startswith("SSDD")
        for detector in ("learned", "cfar") if is_ssdd else ["learned"]:
            for pixel_m in PIXELS_M if is_ssdd else PIXELS_M[:1]:
                found = score(examples, pixel_m, detector)
                figures = ", ".join(f"{key} {value:.4g}" for key, value in found.items())
                print(f"{name}; {detector} at {pixel_m} m: {figures}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] == ["validation"])
