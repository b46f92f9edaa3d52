"""Times a night's data stages over a simulated year: python benchmarks/fetched_year.py SCRATCH

Each day has one pass with 100 ships that were not seen before, and its AIS. They are fetched from
providers on loopback. The days between the timed nights are fetched at once.
"""

import sys
import time
from datetime import date, timedelta
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from helpers import shell
from providers import Provider, add_simulated_pass
from rasterio.shutil import copy as copy_raster

from sarship.sample import scene as simulated
from sarship.settings.file import update_params

FIRST_DAY = date(2020, 6, 1)
NIGHTS = (10, 300)
REPEATS = 3
DATA_STAGES = "report"  # and all that come before it


def main(scratch: Path) -> None:
    simulated.ROWS, simulated.COLS = 2200, 3000
    simulated.speckle = lambda rng, shape: rng.standard_gamma(4.4, shape, np.float32) / 4.4
    days = range(max(NIGHTS) + REPEATS)
    items = [add_simulated_pass(scratch, day, write_image=copy_raster) for day in days]
    shell(scratch, "sarship", "init", "project", "--preset", "quick", "--area=-30.1,-0.1,-29.6,0.3")
    root, seconds = scratch / "project", {}

    def night(number: int) -> float:
        last = FIRST_DAY + timedelta(days=number - 1)
        shell(root, "sarship", "fetch", "--from", FIRST_DAY, "--to", last)
        started = time.monotonic()
        shell(root, "sarship", "prepare")
        shell(root, "dvc", "repro", DATA_STAGES)
        return time.monotonic() - started

    with Provider(scratch).publish(items) as provider:
        update_params(
            root / "params.yaml", {"fetch": {"catalogue": provider.url, "ais": provider.ais}}
        )
        for number in NIGHTS:
            night(number - 1)
            seconds[number] = np.median([night(number + later) for later in range(REPEATS)])
            print(f"night {number}: {seconds[number]:.1f} s", flush=True)
    print(f"ratio: {seconds[NIGHTS[1]] / seconds[NIGHTS[0]]:.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
