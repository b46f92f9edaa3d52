"""Simulated Gaofen-3 chips as a FUSAR-Ship tree."""

import math
from pathlib import Path

import numpy as np

from sarship.sample.imaging import as_tiff, image_ship, stretch
from sarship.sample.ships import GAOFEN3_SHARES, KINDS, make_ships

HEADER = "id,mmsi,length,width,polarMode,centerLookAngle,heightspace,widthspace,path"
SIDE_PX = 256
ROW_M, SLANT_M = 1.73, 1.12


def write_fusar(folder: Path, chips: int, seed: int) -> None:
    rng = np.random.default_rng([seed, 3])
    population, root = (
        make_ships(rng, chips * 2, GAOFEN3_SHARES),
        folder / "FUSAR_Ship1.0_simulated",
    )
    lines = [HEADER]
    for number in range(chips):
        ship, angle_deg = population[rng.integers(len(population))], int(rng.integers(28, 40))
        pixel_m = ROW_M, SLANT_M / math.sin(math.radians(angle_deg))
        sigma0 = image_ship(
            rng, ship, rng.uniform(0, 7), SIDE_PX, pixel_m, 7, (rng.normal(-18, 2),)
        )
        name = f"Ship_C{KINDS.index(ship.kind) + 1:02d}S01N{number + 1:04d}"
        path = root / ship.kind.fusar_folder / f"{name}.tiff"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(as_tiff(stretch(sigma0)))
        # As in the real table, some chips match two ships, and some none.
        odd: dict[int, list[object]] = {7: [ship.mmsi, ship.mmsi + 1], 11: [""]}
        mode = "DV" if number % 10 == 0 else "DH"
        folders = ship.kind.fusar_folder.replace("/", "\\")
        lines += [
            f"{name},{mmsi},{ship.length_m},{ship.width_m},{mode},{angle_deg},{ROW_M},{SLANT_M},{folders}"
            for mmsi in odd.get(number % 25, [ship.mmsi])
        ]
    lines.append(f"Ship_C01S01N9999,200000000,100,20,DH,30,{ROW_M},{SLANT_M},Cargo\\BulkCarrier")
    (root / "meta.csv").write_text("\n".join(lines) + "\n")
