"""Simulated ships. Sizes overlap between kinds, and each hull's scatterers are its own."""

from dataclasses import dataclass

import numpy as np

SCATTERERS = 28


@dataclass(frozen=True)
class Kind:
    label: str  # what its AIS type gives
    ais_type: int
    detailed_label: str
    fusar_folder: str
    length_m: float
    slenderness: float
    profile: tuple[float, ...]  # echo strength from stern to bow
    cross_pol_db: float  # how much weaker the cross-pol echo is
    sizeless_share: float = 0.03


KINDS = (
    Kind(
        "Cargo",
        70,
        "Bulk Carrier",
        "Cargo/BulkCarrier",
        205,
        6.2,
        (5, 1, 3, 0.4, 3, 0.4, 3, 1),
        -12,
    ),
    Kind(
        "Cargo", 71, "Container Ship", "Cargo/ContainerShip", 245, 7.0, (5, 6, 6, 6, 6, 6, 5, 3), -8
    ),
    Kind(
        "Cargo", 70, "General Cargo", "Cargo/GeneralCargo", 120, 6.4, (5, 1, 1, 4, 1, 1, 4, 1), -10
    ),
    Kind("Cargo", 79, "Cargo", "Cargo/CargoShip", 135, 6.3, (5, 2, 2, 2, 2, 2, 2, 1), -10),
    Kind(
        "Tanker",
        80,
        "Tanker",
        "Tanker/Tanker",
        170,
        5.8,
        (6, 0.3, 0.3, 1.5, 0.3, 0.2, 0.2, 0.6),
        -15,
    ),
    Kind("Fishing", 30, "Fishing", "Fishing/Fishing", 38, 4.8, (0.3, 0.4, 0.5, 0.3), -9, 0.6),
    Kind("Tug", 52, "Tug", "Tug/Tug", 36, 3.3, (0.3, 1.5, 2.5, 0.8), -13, 0.1),
    Kind("Passenger", 60, "Passenger", "Passenger/Passenger", 95, 5.2, (5, 8, 8, 8, 5), -6),
    Kind("Other Type", 90, "Other", "Other/Othertypeofship", 70, 4.6, (1, 1, 1, 4, 2), -11, 0.3),
)
SENTINEL1_SHARES = (0.15, 0.12, 0.08, 0.1, 0.2, 0.14, 0.08, 0.08, 0.05)
GAOFEN3_SHARES = (0.2, 0.14, 0.02, 0.04, 0.18, 0.22, 0.0, 0.0, 0.2)


@dataclass(frozen=True)
class Ship:
    kind: Kind
    mmsi: int
    length_m: int
    width_m: int
    reports_size: bool
    scatterers_m: np.ndarray  # (along, across) from the centre
    echoes: np.ndarray


def make_ships(rng: np.random.Generator, count: int, shares: tuple[float, ...]) -> list[Ship]:
    # No country has the prefix 200, so no real ship has these numbers.
    mmsis = 200_000_001 + rng.choice(999_998, count, replace=False)
    kinds = rng.choice(len(KINDS), count, p=shares)
    return [_ship(rng, KINDS[kind], int(mmsi)) for kind, mmsi in zip(kinds, mmsis, strict=True)]


def _ship(rng: np.random.Generator, kind: Kind, mmsi: int) -> Ship:
    length_m = min(399, round(kind.length_m * rng.lognormal(0, 0.22)))
    width_m = round(length_m / (kind.slenderness * rng.lognormal(0, 0.1)))
    along = np.linspace(0, 1, SCATTERERS)
    strength = np.interp(along, np.linspace(0, 1, len(kind.profile)), kind.profile)
    places = np.stack([(along - 0.5) * length_m, rng.uniform(-0.5, 0.5, SCATTERERS) * width_m], 1)
    echoes = strength * rng.lognormal(0, 0.5, SCATTERERS) * rng.lognormal(0, 0.4) * length_m / 200
    return Ship(kind, mmsi, length_m, width_m, rng.random() > kind.sizeless_share, places, echoes)
