"""Fetches full-size scenes from loopback: python benchmarks/fetched_scene.py REAL_DATA SCRATCH

The scene is that of full_scene.py, as a cloud-optimised GeoTIFF with tiles of 1,024 pixels.
"""

import shutil
import sys
import time
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from full_scene import PRODUCT, build, real_chips, sea

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from helpers import shell
from providers import Provider, add_product, as_cog, item_of

from sarship.scenes.discovery import sources_at
from sarship.settings.file import update_params

NAME, DAY = PRODUCT.removesuffix(".SAFE"), "2021-08-09"
LINK_BYTES_PER_S = 12.5e6  # of each of the 8 connections
PASSES = 4


def disk_bytes(folder: Path) -> int:
    files = {stat.st_ino: stat.st_blocks * 512 for stat in map(Path.stat, folder.rglob("*"))}
    return sum(files.values())


def uneven_sea(rng: np.random.Generator, *place: object) -> np.ndarray:
    """The simulated sea repeats each pixel, and would compress to half the size of a real one."""
    counts = sea(rng, *place)
    return counts + rng.integers(0, 4, counts.shape, np.uint16) * (counts > 0)


def publish_passes(real_data: Path, scratch: Path) -> tuple[list[dict], np.ndarray]:
    """Gives the items, which all show the same pixels, and the corners of a tenth of them."""
    build(real_data, scratch, real_chips(real_data), background=uneven_sea)
    scene = sources_at(scratch / PRODUCT)[0].open()
    files = {
        str(path): path if path.suffix == ".tiff" else path.read_bytes()
        for path in (scratch / PRODUCT).rglob("*.*")
    }
    add_product(scratch, NAME, files, partial(as_cog, tile_px=1024))
    shutil.rmtree(scratch / PRODUCT)
    rows, cols = np.array([[0, 0, 1, 1], [0, 1, 1, 0]]) * np.c_[list(scene.shape)]
    corners = np.array(scene.lat_lon(rows, cols))[::-1].T
    start, items = datetime(2021, 8, 9, 17, 39, 53), []
    for number in range(PASSES):
        name = NAME.replace("039156", f"{39156 + number:06d}")
        if number:
            (scratch / "files" / name).symlink_to(NAME)
        items.append(item_of(scratch, name, corners.tolist(), start, start + timedelta(seconds=25)))
    return items, corners


def main(real_data: Path, scratch: Path) -> None:
    items, corners = publish_passes(real_data, scratch)
    size = sum(items[0]["assets"][each]["file:size"] for each in ("vv", "vh"))
    print(f"scene: {size / 1e6:.0f} MB")

    def fetch(provider: Provider, name: str, box: np.ndarray) -> tuple[Path, float]:
        if not (root := scratch / name).exists():
            shell(scratch, "sarship", "init", name)
        settings = {"area": box.ravel().tolist(), "catalogue": provider.url, "ais": None}
        update_params(root / "params.yaml", {"fetch": settings})
        provider.sent.clear()
        started = time.monotonic()
        shell(root, "sarship", "fetch", "--from", DAY, "--to", DAY)
        return root, time.monotonic() - started

    whole = np.array([corners.min(axis=0), corners.max(axis=0)])
    lon, lat = (corners - corners.mean(axis=0)).T
    tenth = np.sqrt(
        abs(lon @ np.roll(lat, 1) - lat @ np.roll(lon, 1)) / 2 / 10 * np.array([2, 0.5])
    )
    with Provider(scratch).publish(items[:1]) as provider:
        _, seconds = fetch(provider, "tenth", corners.mean(axis=0) + tenth * [[-0.5], [0.5]])
        print(f"a tenth: {provider.image_bytes() / size:.1%} of the bytes, {seconds:.1f} s")
        root, seconds = fetch(provider, "whole", whole)
        print(f"all of it: {seconds:.1f} s")
        shell(root, "sarship", "run")
        before = disk_bytes(root)
        provider.bytes_per_s = LINK_BYTES_PER_S
        _, one_s = fetch(provider, "slow", whole)
        _, all_s = fetch(provider.publish(items), "slow-all", whole)
        print(f"at 100 MB/s: one scene {one_s:.1f} s, and {PASSES} scenes {all_s:.1f} s")
    # All but what a project holds once, whatever its scenes.
    ships = len(pd.read_parquet(root / "outputs/detections.parquet"))
    fixed = sum(disk_bytes(root / part) for part in ("reports/data-docs", ".git", "dags"))
    growth = before - fixed - (root / "mlflow.db").stat().st_size
    print(f"growth with {ships} detections: {growth / 1e6:.1f} MB, {growth / size:.2%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]).resolve())
