"""Simulated scenes as OpenSARShip's two downloads: zips of scene zips, with their known faults."""

import io
import math
import zipfile
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from sarship.sample.imaging import as_tiff, image_ship, stretch
from sarship.sample.ships import SENTINEL1_SHARES, Ship, make_ships

# Release, product and polarisation of each scene.
SCENES = (
    [(1, "GRDH", "DV")] * 4 + [(1, "SLC_", "DV")] + [(2, "GRDH", "DV")] * 6 + [(2, "GRDH", "SV")]
)
INCIDENCE_DEG = 38.0
SPACING_M = {"GRDH": (10.0, 10.0), "SLC_": (13.9, 2.33)}
CALIBRATION = 600.0
FIXED_TIME = (2020, 1, 1, 0, 0, 0)


@dataclass(frozen=True)
class Scene:
    name: str
    release: int
    product: str
    sea_db: tuple[float, ...]


def write_opensarship(folder: Path, chips: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    population = make_ships(rng, round(chips * 1.3), SENTINEL1_SHARES)
    downloads: dict[int, dict[str, bytes]] = {1: {}, 2: {}}
    for number, (release, product, polarisation) in enumerate(SCENES):
        start = datetime(2020, 1, 1, 10) + timedelta(days=6 * (number + len(SCENES) * seed))
        times = (f"{time:%Y%m%dT%H%M%S}" for time in (start, start + timedelta(seconds=25)))
        orbit = seed * 100 + number
        name = f"S1A_IW_{product}_1S{polarisation}_{'_'.join(times)}_{orbit:06d}_000000_0000"
        sea_db = (rng.normal(-16, 1.8), rng.normal(-24.5, 0.7))[: 2 if polarisation == "DV" else 1]
        ships = [
            population[i] for i in rng.choice(len(population), chips // len(SCENES), replace=False)
        ]
        files = _scene_files(rng, Scene(name, release, product, sea_db), ships, faulty=number == 5)
        wrapper = f"{name}/" if release == 1 else ""
        downloads[release][f"{name}.zip"] = zipped({wrapper + k: v for k, v in files.items()})
    folder.mkdir(parents=True, exist_ok=True)
    for release, scenes in downloads.items():
        (folder / f"OpenSARShip_{release}_simulated_{seed}.zip").write_bytes(zipped(scenes))


def zipped(files: dict[str, bytes]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name, FIXED_TIME), data, zipfile.ZIP_DEFLATED, 1)
    return content.getvalue()


def _scene_files(
    rng: np.random.Generator, scene: Scene, ships: list[Ship], faulty: bool
) -> dict[str, bytes]:
    row_m, range_m = SPACING_M[scene.product]
    col_m = range_m / math.sin(math.radians(INCIDENCE_DEG)) if scene.product == "SLC_" else range_m
    files, entries = {}, []
    for index, ship in enumerate(ships):
        x, y = 1000 + 300 * index + int(rng.integers(300)), int(rng.integers(500, 16_000))
        heading = rng.uniform(0, 2 * math.pi)
        extent = ship.length_m * max(abs(math.cos(heading)) / row_m, abs(math.sin(heading)) / col_m)
        side_px = 4 * max(3, round(extent)) + 1
        sigma0 = image_ship(rng, ship, heading, side_px, (row_m, col_m), 21, scene.sea_db)[::-1]
        stem, label = f"{ship.kind.label}_x{x}_y{y}", f"SIMULATED {ship.mmsi % 10_000}"
        for suffix, band in zip(("_vh", "_vv") if len(sigma0) == 2 else ("",), sigma0, strict=True):
            files[f"Patch_Uint8/Visual_{stem}{suffix}.tif"] = as_tiff(stretch(band)[None])
        counts = np.rint(CALIBRATION * np.sqrt(sigma0))
        if scene.product == "SLC_":  # real and imaginary parts
            counts = np.stack([counts, 0 * counts], axis=1).reshape(-1, side_px, side_px)
        files[f"Patch/{stem}.tif"] = as_tiff(counts)
        fault = index if faulty else None
        if fault == 0:
            sigma0[:, :, : side_px * 2 // 3] = 0  # over the scene's edge
        elif fault == 1:
            wider = ship.length_m // 3 + 1
            ship = replace(ship, length_m=ship.width_m, width_m=wider, reports_size=True)
        elif fault == 2:
            ship, label = replace(ship, length_m=1022, reports_size=True), "SIMULATED <!"
        files[f"Patch_Cal/{stem}.tif"] = as_tiff(sigma0)[: 40 if fault == 3 else None]
        entries.append(ship_xml(ship, label, x, y))
    end = "</ShipList>" if scene.release == 1 else "<\\ShipList>"
    lines = ['<?xml version="1.0" encoding="UTF-8"?>', "<ShipList>", *entries, end]
    files["Ship.xml"] = "\r\n".join(lines).encode()
    metadata = {"PRODUCT": scene.name, "range_spacing": range_m, "azimuth_spacing": row_m}
    attributes = "".join(f'<attrib name="{k}" value="{v}" />' for k, v in metadata.items())
    files["Metedata.xml" if scene.release == 1 else f"{scene.name}.xml"] = (
        f"<Metadata><Abstracted_Metadata>{attributes}</Abstracted_Metadata></Metadata>".encode()
    )
    return files


def ship_xml(ship: Ship, name: str, x: int, y: int) -> str:
    sections: dict[str, dict[str, object]] = {
        "SARShipInformation": {
            "Center_x": x,
            "Center_y": y,
            "Center_longitude": f"{-30 + x * 9e-5:e}",
            "Center_latitude": f"{y * 9e-5:e}",
            "Incidence": INCIDENCE_DEG,
        },
        "AISShipInformation": {
            "MMSI": ship.mmsi,
            "Name": name,
            "Ship_Type": ship.kind.ais_type,
            "Length": ship.length_m * ship.reports_size,
            "Width": ship.width_m * ship.reports_size,
        },
        "MarineTrafficInformation": {"Elaborated_type": ship.kind.detailed_label},
    }
    lines = ["<ship>"]
    for section, fields in sections.items():
        lines += [f"<{section}>", *(f"<{k}>{v}</{k}>" for k, v in fields.items()), f"</{section}>"]
    return "\r\n".join([*lines, "</ship>"])
