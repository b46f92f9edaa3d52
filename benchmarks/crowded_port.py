"""Matching in a simulated crowded port: python benchmarks/crowded_port.py

300 ships in 12 by 12 km: in rows at anchor, in two lanes, and wandering. They turn and change
speed. One in ten has no AIS, and one in ten is not detected. AIS is noisy, has gaps of up to 20
minutes, and one report in a hundred is wild.

No geometry is shared with the matcher. Ships move on a flat plane that pyproj wraps onto the
globe, and each is imaged where the satellite, flying past, measures no Doppler from it.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from pyproj import Geod, Proj

from sarship.ais.association import match_to_partitions
from sarship.ais.partitions import temporary_partitions

NOON = pd.Timestamp("2024-05-01T12:00:00Z")
SECONDS = np.arange(-1800, 1801)
SATELLITE_M_S, SLANT_RANGE_M, INCIDENCE_DEG = 7590, 860_000, 37.0


def voyage(rng: np.random.Generator, number: int) -> tuple[np.ndarray, np.ndarray]:
    """Places and velocities as complex numbers, east + i north, for each second."""
    if number < 130:
        place = complex(-5500 + 420 * (number % 13), 1500 + 420 * (number // 13)) + 60 * rng.normal(
            size=2
        ) @ [1, 1j]
        swing = 40 * np.exp(1j * (rng.uniform(0, 7) + SECONDS / rng.uniform(400, 2000)))
        return place + swing, np.gradient(swing)
    in_lane = number < 220
    course = np.pi * (number % 2) + rng.normal(0, 0.05) if in_lane else rng.uniform(0, 7)
    waves = np.sin(SECONDS / rng.uniform(150, 700, (2, 1)) + rng.uniform(0, 7, (2, 1)))
    speed = rng.uniform(2, 9) * (1 + 0.15 * waves[0])
    velocity = speed * np.exp(1j * (course + (0.1 if in_lane else 0.7) * waves[1]))
    north = (
        -2000 - 1500 * (number % 2) + rng.normal(0, 300) if in_lane else rng.uniform(-6000, 6000)
    )
    path = np.cumsum(velocity)
    return path - path[1800] + complex(rng.uniform(-6000, 6000), north), velocity


def imaged(place: complex, velocity: complex, flight_deg: float) -> complex:
    """Where on the plane a still point would have this ship's closest approach."""
    ahead = 1j * np.exp(-1j * np.radians(flight_deg))
    ground_m = SLANT_RANGE_M * np.sin(np.radians(INCIDENCE_DEG))
    height_m = SLANT_RANGE_M * np.cos(np.radians(INCIDENCE_DEG))
    t = np.linspace(-0.3, 0.3, 6001)
    satellite = place + 1j * ahead * ground_m + ahead * SATELLITE_M_S * t
    ranges_m = np.hypot(np.abs(place + velocity * t - satellite), height_m)
    return place + ahead * SATELLITE_M_S * t[ranges_m.argmin()]


def simulate(
    seed: int, lat: float, lon: float, flight_deg: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Detections, with their `true_mmsi` (0 for a dark ship), and AIS reports."""
    rng = np.random.default_rng(seed)
    plane = Proj(proj="aeqd", lat_0=lat, lon_0=lon)
    geod = Geod(ellps="WGS84")

    def on_globe(places: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, ...]:
        here, there = (
            plane(np.real(p), np.imag(p), inverse=True) for p in (places, places + directions)
        )
        return here[1], here[0], np.asarray(geod.inv(*here, *there)[0]) % 360

    detections, reports = [], []
    for number in range(300):
        places, velocities = voyage(rng, number)
        mmsi = (211_000_001 + number) * (rng.random() > 0.1)
        length_m = min(400, rng.lognormal(4.7, 0.6))
        if rng.random() > 0.1:
            place = imaged(places[1800], velocities[1800], flight_deg) + rng.normal(0, 15, 2) @ [
                1,
                1j,
            ]
            flight = 1j * np.exp(-1j * np.radians(flight_deg))
            seen_m = max(10, length_m * rng.lognormal(0, 0.15) + rng.normal(0, 12))
            detections.append(
                (f"d{number}", NOON, *on_globe(place, flight), INCIDENCE_DEG, seen_m, mmsi)
            )
        every_s = 180 if number < 130 else rng.choice([10, 30, 60, 120])
        times = np.arange(rng.integers(every_s), 3600, every_s)
        gap_start, gap_s = rng.uniform(600, 2400), rng.uniform(0, 1200) * (rng.random() < 0.3)
        times = times[
            (rng.random(len(times)) > 0.3) & ~((times > gap_start) & (times < gap_start + gap_s))
        ]
        noise = (
            rng.normal(size=(len(times), 2))
            @ [1, 1j]
            * np.where(rng.random(len(times)) < 0.01, 3000, 8)
        )
        antenna = 0.3 * length_m * rng.random() * np.exp(1j * rng.uniform(0, 7))
        report_lat, report_lon, course = on_globe(
            places[times] + antenna + noise, velocities[times]
        )
        if mmsi:
            rows = {
                "mmsi": mmsi,
                "time": NOON + pd.to_timedelta(SECONDS[times], "s"),
                "lat": report_lat,
                "lon": report_lon,
            }
            rows["sog"] = np.abs(
                np.abs(velocities[times]) * 1.944 + rng.normal(0, 0.15, len(times))
            ).round(1)
            rows["cog"] = (course + rng.normal(0, 2, len(times))).round(1) % 360
            reports.append(pd.DataFrame(rows).assign(length=round(length_m) * (rng.random() > 0.1)))
    columns = "detection_id time lat lon flight_heading_deg incidence_deg length_m true_mmsi"
    table = pd.DataFrame(detections, columns=columns.split()).astype({"flight_heading_deg": float})
    return table, pd.concat(reports)


def score(
    seeds: range, lat: float = 51.9, lon: float = 3.9, flight_deg: float = 349
) -> dict[str, float]:
    results = []
    for seed in seeds:
        detections, reports = simulate(seed, lat, lon, flight_deg)
        with tempfile.TemporaryDirectory() as scratch:
            reports.to_csv(path := Path(scratch, "ais.csv"), index=False)
            with temporary_partitions([path]) as partitions:
                results.append(match_to_partitions(detections, partitions))
    table = pd.concat(results, ignore_index=True)
    labelled, reporting = table["status"] == "matched", table["true_mmsi"] > 0
    return {
        "labels right": (table["mmsi"] == table["true_mmsi"])[labelled].mean(),
        "reporting ships labelled": labelled[reporting].mean(),
        "dark ships called dark": (table["status"] == "dark")[~reporting].mean(),
        "reporting ships called dark": (table["status"] == "dark")[reporting].mean(),
    }


if __name__ == "__main__":
    for name, value in score(range(100, 120)).items():
        print(f"{name}: {value:.1%}")
