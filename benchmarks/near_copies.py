"""How well near-copies are found: python benchmarks/near_copies.py REAL_DATA

Each real chip gets one altered copy, and neither has an MMSI, a position or a time. The last
lines time the search on simulated chips, of which one in a hundred is a shifted copy.
"""

import io
import json
import sys
import time
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy.cluster.hierarchy import DisjointSet

from sarship.dataset.fingerprints import fingerprints
from sarship.dataset.identity import join_ais
from sarship.dataset.near_copies import pixel_pairs
from sarship.sample.imaging import image_ship
from sarship.sample.ships import SENTINEL1_SHARES, make_ships
from sarship.sources.ingest import temporary_store
from sarship.store.chips import read_chips
from sarship_models.chip import Chip


def shifted(band, rng):
    """Up to 4 pixels in each direction."""
    down, across = (2 * rng.integers(0, min(4, len(band) // 8) + 1, 2)).tolist()
    band = band[down:] if rng.random() < 0.5 else band[: len(band) - down]
    return band[:, across:] if rng.random() < 0.5 else band[:, : band.shape[1] - across]


def cropped(band, rng):
    """To between 60% and 90% of each side, with the centre moved by up to a fifth of the side."""
    rows, cols = (np.array(band.shape) * rng.uniform(0.6, 0.9, 2)).round().astype(int)
    top, left = rng.integers(len(band) - rows + 1), rng.integers(band.shape[1] - cols + 1)
    return band[top : top + rows, left : left + cols]


def mirrored(band, rng):
    return [band[::-1], band[:, ::-1], band[::-1, ::-1], np.rot90(band), band.T][rng.integers(5)]


def rescaled(band, rng):
    brighter = band * rng.uniform(0.6, 1.5)
    return (brighter.clip(0, 255).round() if band.dtype == np.uint8 else brighter).astype(
        band.dtype
    )


def as_jpeg(band, rng):
    if band.dtype != np.uint8:
        return band
    Image.fromarray(band).save(file := io.BytesIO(), "jpeg", quality=int(rng.integers(70, 96)))
    return np.asarray(Image.open(file))


def all_at_once(band, rng):
    for change in (cropped, mirrored, rescaled, as_jpeg):
        band = change(band, rng)
    return band


CHANGES = (shifted, cropped, mirrored, rescaled, as_jpeg, all_at_once)


def groups_of(chips):
    prints = np.concatenate([fingerprints(chips[i : i + 32]) for i in range(0, len(chips), 32)])
    groups = DisjointSet(range(len(chips)))
    for pair in pixel_pairs(
        prints, chips.__getitem__, [""] * len(chips), np.ones(len(chips), bool)
    ):
        groups.merge(*pair)
    return np.array([groups[row] for row in range(len(chips))])


def share_found(chips, change, seed=0):
    rng = np.random.default_rng(seed)
    copies = [replace(c, co_pol=change(c.bands[0], rng), cross_pol=None) for c in chips]
    groups = groups_of(chips + copies)
    return np.mean(groups[: len(chips)] == groups[len(chips) :])


def share_merged(chips, ships):
    """The share of ships that have a chip in one group with another ship's."""
    table = pd.DataFrame({"group": groups_of(chips), "ship": list(ships)})
    mixed = table[table.groupby("group")["ship"].transform("nunique") > 1]
    return mixed["ship"].nunique() / table["ship"].nunique()


def chip_set(path):
    with temporary_store([path]) as store:
        table = join_ais(store.chips, store.ais).drop_duplicates("pixel_hash")
        chips = [replace(c, co_pol=c.co_pol.copy()) for c in read_chips(store.folder, table)]
    return chips, table["mmsi"].astype("str").fillna(table["chip_id"])


def ssdd_ships(path):
    """A chip around one ship of each image. Many images overlap, and the ships have no names."""
    chips = []
    with zipfile.ZipFile(path) as archive:
        files = {Path(name).name: name for name in archive.namelist()}
        for listing in ("train.json", "test.json"):
            coco = json.loads(archive.read(files[listing]))
            boxes = {each["image_id"]: each["bbox"] for each in coco["annotations"]}
            for image in coco["images"]:
                x, y, width, height = boxes[image["id"]]
                band = np.asarray(Image.open(archive.open(files[image["file_name"]])).convert("L"))
                top, left = (max(0, int(at - 32)) for at in (y + height / 2, x + width / 2))
                chips.append(
                    Chip(band[top : top + 64, left : left + 64], None, "stretched", (5, 5))
                )
    return chips, None


def simulated(count):
    rng = np.random.default_rng(0)
    ships, chips = make_ships(rng, 2000, SENTINEL1_SHARES), []
    for i in range(count):
        if i % 100 == 99:
            chips.append(replace(chips[-1], co_pol=shifted(chips[-1].co_pol, rng)))
        else:
            ship = ships[rng.integers(len(ships))]
            band = image_ship(rng, ship, rng.uniform(0, 7), 48, (10, 10), 21, (-16, -24.5))[0]
            chips.append(Chip(band, None, "calibrated", (10, 10)))
    return chips


def main(real_data):
    for name, (chips, ships) in {
        "Indonesian": chip_set(real_data / "chips-indonesia"),
        "OpenSARShip": chip_set(real_data / "opensarship"),
        "SSDD": ssdd_ships(real_data / "detection/ssdd.zip"),
    }.items():
        found = ", ".join(
            f"{change.__name__} {np.mean([share_found(chips, change, s) for s in (1, 2, 3)]):.1%}"
            for change in CHANGES
            if change is not as_jpeg or chips[0].radiometry == "stretched"
        )
        merged = (
            "" if ships is None else f"; distinct ships merged {share_merged(chips, ships):.1%}"
        )
        print(f"{name}, {len(chips)} chips: {found}{merged}", flush=True)
    chips = simulated(150_000)
    for count in (15_000, 150_000):
        started = time.perf_counter()
        groups = groups_of(chips[:count])
        seconds, found = time.perf_counter() - started, np.sum(groups[99::100] == groups[98::100])
        wrong = count - len(set(groups)) - found
        print(f"{count:,} simulated: {seconds:.1f} s, {found} copies found, {wrong} wrong merges")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
