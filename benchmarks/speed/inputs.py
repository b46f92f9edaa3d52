"""Simulated inputs of any size, in the real layouts."""

import io
import zipfile
from dataclasses import replace

import numpy as np
import polars as pl
from PIL import Image

from sarship.sample.imaging import as_tiff, image_ship, stretch
from sarship.sample.opensarship import ship_xml
from sarship.sample.ships import SENTINEL1_SHARES, make_ships

MILLION = 1_000_000
SCENE_CHIPS = 150
DISTINCT_IMAGES = 300


def _images(rng):
    """Ships, each with its chip as OpenSARShip would size it."""
    for ship in make_ships(rng, DISTINCT_IMAGES, SENTINEL1_SHARES):
        side_px = 4 * max(3, round(ship.length_m * 0.09)) + 1
        yield ship, image_ship(rng, ship, rng.uniform(0, 7), side_px, (10, 10), 21, (-16, -24.5))


def write_scenes(folder, chips, first=0, whole=False):
    """Scene archives, each with chips and ships of its own. `whole` adds the unread folders."""
    folder.mkdir(parents=True, exist_ok=True)
    rng, ships = np.random.default_rng(first), []
    for ship, sigma0 in _images(rng):
        others = _other_renderings(sigma0) if whole else {}
        ships.append((ship, sigma0[::-1], others))
    for scene in range(first, first + chips // SCENE_CHIPS):
        name = f"S1A_IW_GRDH_1SDV_20200101T100000_20200101T100025_{scene:06d}_000000_0000"
        with zipfile.ZipFile(folder / f"{name}.zip", "w", zipfile.ZIP_DEFLATED, 1, 1) as archive:
            entries = []
            for x in range(SCENE_CHIPS):
                ship, sigma0, others = ships[rng.integers(len(ships))]
                stem = f"{ship.kind.label}_x{x}_y1"
                # Fresh speckle, or the chips would be near-copies of each other.
                image = as_tiff(sigma0 * rng.gamma(1, 1, sigma0.shape).astype("f4"))
                archive.writestr(f"Patch_Cal/{stem}.tif", image)
                for pattern, content in others.items():
                    archive.writestr(pattern.format(stem), content)
                ship = replace(ship, mmsi=int(rng.integers(400_000_001, 400_099_999)))
                entries.append(ship_xml(ship, "SIMULATED", x, 1))
            archive.writestr("Ship.xml", "\r\n".join(["<ShipList>", *entries, "</ShipList>"]))


def _other_renderings(sigma0):
    files = {"Patch/{}.tif": as_tiff(np.rint(600 * np.sqrt(sigma0)))}
    for band, name in zip(sigma0, ("vv", "vh"), strict=True):
        files[f"Patch_Uint8/Visual_{{}}_{name}.tif"] = as_tiff(stretch(band)[None])
        picture = Image.fromarray(stretch(band)).convert("RGB").resize((875, 656), Image.NEAREST)
        picture.save(png := io.BytesIO(), "png")
        files[f"Patch_RGB/{{}}_{name}.png"] = png.getvalue()
    return files


def write_pairs(folder, chips):
    """A file for each polarisation, and a labels.csv."""
    folder.mkdir(parents=True)
    images = [
        (ship, [as_tiff(b[None]) for b in bands])
        for ship, bands in _images(np.random.default_rng(9))
    ]
    lines = ["vv,vh,length_m,width_m"]
    for i in range(chips):
        ship, bands = images[i % len(images)]
        for name, content in zip(("vv", "vh"), bands, strict=True):
            (folder / f"{i}_{name}.tif").write_bytes(content)
        lines.append(f"{i}_vv.tif,{i}_vh.tif,{ship.length_m},{ship.width_m}")
    (folder / "labels.csv").write_text("\n".join(lines))


def write_ais(path, millions):
    """In NOAA's layout, at 10 million rows a day from 20,000 ships."""
    rng = np.random.default_rng(0)
    with path.open("wb") as file:
        for block in range(millions):
            ship = rng.integers(20_000, size=MILLION)
            microseconds = (
                1_700_000_000 + (block * MILLION + np.arange(MILLION)) * 0.00864
            ).astype(int) * 10**6
            pl.DataFrame({"MMSI": 366_000_001 + ship, "BaseDateTime": microseconds}).with_columns(
                pl.col("BaseDateTime").cast(pl.Datetime("us")),
                LAT=rng.uniform(25, 48, MILLION).round(5),
                LON=rng.uniform(-125, -66, MILLION).round(5),
                SOG=rng.uniform(0, 20, MILLION).round(1),
                COG=rng.uniform(0, 360, MILLION).round(1),
                Heading=rng.choice([511.0, 10, 200], MILLION),
                VesselName=pl.format("SIMULATED {}", pl.Series(ship)),
                IMO=pl.format("IMO{}", pl.Series(9_000_000 + ship)),
                CallSign=pl.format("W{}", pl.Series(ship)),
                VesselType=30 + ship % 60,
                Status=ship % 6,
                Length=10 + ship % 300,
                Width=4 + ship % 40,
                Draft=ship % 120 / 10,
                Cargo=ship % 90,
                TransceiverClass=pl.lit("A"),
            ).write_csv(file, include_header=block == 0, datetime_format="%Y-%m-%dT%H:%M:%S")
