"""A small simulated GRD product in mid-ocean, and the AIS of all its ships but one.

It flies due north at the equator, where a flat map will do. It shares no code with the matcher.
"""

import math
from datetime import datetime, timedelta
from itertools import product
from pathlib import Path

import numpy as np

from sarship.sample.imaging import as_tiff, hull_echoes, speckle
from sarship.sample.opensarship import zipped
from sarship.sample.ships import SENTINEL1_SHARES, Ship, make_ships

ROWS, COLS = 1200, 1800
WEST_DEG = -30.0
LAT_PER_ROW, LON_PER_COL = 10 / 110_574, 10 / 111_320
SECONDS_PER_ROW = 0.0015
INCIDENCE_DEG, SLANT_RANGE_M, SATELLITE_M_S = 38.0, 865_000.0, 7590.0
SEA_LEVEL_M = 2.5  # above the ellipsoid, on which the product's grid lies
GAIN = 600.0
REACH_PX = 40
AIS_HEADER = "MMSI,BaseDateTime,LAT,LON,SOG,COG,Heading,VesselName,VesselType,Length,Width"


def write_scene_and_ais(data: Path, seed: int, days_apart: int = 12) -> None:
    rng = np.random.default_rng([seed, 4])
    start = datetime(2020, 6, 1, 6) + timedelta(days=days_apart * seed)
    sigma0, lines = _ships_at_sea(rng, start)
    speckled = sigma0 * [speckle(rng, (ROWS, COLS)) for _ in sigma0]
    counts = np.rint(GAIN * np.sqrt(speckled)).astype(np.uint16)
    counts[:, :, :25] = counts[:, :40, COLS // 2 :] = 0

    stop = start + timedelta(seconds=ROWS * SECONDS_PER_ROW)
    times = f"{start:%Y%m%dT%H%M%S}_{stop:%Y%m%dT%H%M%S}"
    name, files = f"S1A_IW_GRDH_1SDV_{times}_{900 + seed:06d}_000000_0000", {}
    for number, (polarisation, band) in enumerate(zip(("vv", "vh"), counts, strict=True), 1):
        stem = f"s1a-iw-grd-{polarisation}-{times}-{900 + seed:06d}-000000-{number:03d}"
        stem = stem.lower().replace("_", "-")
        files[f"{name}.SAFE/measurement/{stem}.tiff"] = as_tiff(band[None])
        files[f"{name}.SAFE/annotation/{stem}.xml"] = _annotation(start)
        files[f"{name}.SAFE/annotation/calibration/calibration-{stem}.xml"] = _calibration()
    for folder in ("scenes", "ais"):
        (data / folder).mkdir(parents=True, exist_ok=True)
    (data / f"scenes/{name}_simulated.zip").write_bytes(zipped(files))
    buoy = f"992001234,{start.isoformat()},0.05,-29.9,0,0,511,SIMULATED BUOY,,,"
    lines = [AIS_HEADER, *lines, buoy, "a line cut sho"]
    (data / f"ais/simulated-{start:%Y-%m-%d}.csv").write_text("\n".join(lines) + "\n")


def _ships_at_sea(rng: np.random.Generator, start: datetime) -> tuple[np.ndarray, list[str]]:
    """Sigma0 with no speckle, and the lines of AIS."""
    wind_db = np.linspace(-19, -14, COLS) + np.linspace(-1, 1, ROWS)[:, None]
    sigma0 = 10 ** (np.stack([wind_db, -24.5 + 0.1 * (wind_db + 16)]) / 10)
    places = list(product(range(200, ROWS - 100, 200), range(200, COLS - 100, 280)))
    population = sorted(
        make_ships(rng, len(places), SENTINEL1_SHARES), key=lambda ship: -ship.length_m
    )
    dark, lines = population[4], []
    for ship, place in zip(population, np.array(places)[rng.permutation(len(places))], strict=True):
        row, col = place + rng.integers(-60, 60, 2)
        course, speed_m_s = rng.uniform(0, 2 * math.pi), rng.choice([0, rng.uniform(3, 8)])
        around = np.s_[:, row - REACH_PX : row + REACH_PX + 1, col - REACH_PX : col + REACH_PX + 1]
        sigma0[around] += hull_echoes(rng, ship, course, 2 * REACH_PX + 1, (10, 10), 21)
        if ship is not dark:
            imaged = start + timedelta(seconds=row * SECONDS_PER_ROW)
            lines += _reports(rng, ship, imaged, row, col, course, float(speed_m_s))
    return sigma0, lines


def _reports(
    rng: np.random.Generator,
    ship: Ship,
    imaged: datetime,
    row: int,
    col: int,
    course: float,
    speed_m_s: float,
) -> list[str]:
    north_m_s, east_m_s = speed_m_s * math.cos(course), speed_m_s * math.sin(course)
    # The radar looks east, and shows a ship that recedes from it south of where it is.
    true_row = (
        row + SLANT_RANGE_M / SATELLITE_M_S * east_m_s * math.sin(math.radians(INCIDENCE_DEG)) / 10
    )
    true_col = col + SEA_LEVEL_M / math.tan(math.radians(INCIDENCE_DEG)) / 10
    size = f"{ship.length_m},{ship.width_m}" if ship.reports_size else "0,0"
    lines = []
    for seconds in range(-900 + int(rng.integers(120)), 900, 120):
        lat = (true_row + north_m_s * seconds / 10 + rng.normal()) * LAT_PER_ROW
        lon = WEST_DEG + (true_col + east_m_s * seconds / 10 + rng.normal()) * LON_PER_COL
        time = f"{imaged + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%S}"
        motion = f"{lat:.5f},{lon:.5f},{speed_m_s * 1.944:.1f},{math.degrees(course):.1f},511"
        name = f"SIMULATED {ship.mmsi % 10_000}"
        lines.append(f"{ship.mmsi},{time},{motion},{name},{ship.kind.ais_type},{size}")
    return lines


def _element(tag: str, *children: str, **leaves: object) -> str:
    inside = "".join([*(f"<{name}>{value}</{name}>" for name, value in leaves.items()), *children])
    return f"<{tag}>{inside}</{tag}>"


def _annotation(start: datetime) -> bytes:
    points = (
        _element(
            "geolocationGridPoint",
            line=row,
            pixel=col,
            latitude=row * LAT_PER_ROW,
            longitude=WEST_DEG + col * LON_PER_COL,
            height=0,
            incidenceAngle=INCIDENCE_DEG,
            slantRangeTime=2 * SLANT_RANGE_M / 299_792_458,
        )
        for row in (0, ROWS - 1)
        for col in (0, COLS - 1)
    )
    image = _element(
        "imageInformation",
        productFirstLineUtcTime=start.isoformat(),
        azimuthTimeInterval=SECONDS_PER_ROW,
        numberOfSamples=COLS,
        numberOfLines=ROWS,
    )
    header = _element("adsHeader", productType="GRD")
    return _element(
        "product", header, _element("imageAnnotation", image), _element("geolocationGrid", *points)
    ).encode()


def _calibration() -> bytes:
    vectors = (
        _element("calibrationVector", line=row, pixel=f"0 {COLS}", sigmaNought=f"{GAIN} {GAIN}")
        for row in (0, ROWS)
    )
    return _element("calibration", *vectors).encode()
