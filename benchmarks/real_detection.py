"""Scores both detectors on real images: python benchmarks/real_detection.py REAL_DATA [validation]

Each image is searched as `sarship scan` searches a scene, as an 8-bit GeoTIFF with no land mask.
Its pixel size is not known, so it is given two. A detection is right if it lies in a labelled box
that has no other. With `validation`, only the held-out part of SSDD's training images is used.
"""

import json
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
from sarship.scenes.detector import detect
from sarship.scenes.discovery import sources_at
from sarship.settings.schema import Scan

PIXELS_M = (3, 10)
MAX_IMAGES = 500  # of each part of SAR-Ship-Dataset


def searched(bands: np.ndarray, pixel_m: float, detector: str) -> pd.DataFrame:
    grid = {"crs": "EPSG:32601", "transform": from_origin(500_000, 20_000, pixel_m, pixel_m)}
    with tempfile.TemporaryDirectory() as scratch:
        path, (count, height, width) = Path(scratch, "image.tif"), bands.shape
        with rasterio.open(
            path, "w", "GTiff", width, height, count, dtype=bands.dtype, **grid
        ) as file:
            file.write(bands)
            file.descriptions = ("VV", "VH")[:count]
        settings = Scan(detector=detector, shore_buffer_m=None)
        return detect(sources_at(path)[0].open(), settings).ships


def score(examples: list[Example], pixel_m: float, detector: str) -> dict[str, float]:
    right = []
    for each in examples:
        found = searched(each.bands, pixel_m, detector).sort_values("score", ascending=False)
        right += list(are_right(found[["row", "col"]].to_numpy(float), each.boxes))
    return scores(sum(right), len(right), sum(len(each.boxes) for each in examples))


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
        for detector in ("learned", "cfar") if name.startswith("SSDD") else ["learned"]:
            for pixel_m in PIXELS_M:
                found = score(examples, pixel_m, detector)
                figures = ", ".join(f"{key} {value:.4g}" for key, value in found.items())
                print(f"{name}; {detector} at {pixel_m} m: {figures}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] == ["validation"])
