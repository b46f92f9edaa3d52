"""Time and memory of `sarship ais`: python benchmarks/ais_volume.py MILLIONS SCRATCH

The rows are simulated, in NOAA's layout, at 10 million a day from 20,000 ships. Up to 20 million,
a bare `pandas.read_csv` of the same file is timed beside it.
"""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
from full_scene import measured

MILLION = 1_000_000


def write_rows(path: Path, millions: int) -> None:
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


if __name__ == "__main__":
    millions, scratch = int(sys.argv[1]), Path(sys.argv[2])
    write_rows(scratch / "ais.csv", millions)
    seconds, memory_gb = measured("ais", "ais.csv", "--out", "clean.parquet", folder=scratch)
    print(f"sarship ais: {seconds:.1f} s, {memory_gb:.2f} GB")
    if millions <= 20:
        started = time.perf_counter()
        subprocess.run(
            [sys.executable, "-c", "import pandas; pandas.read_csv('ais.csv')"],
            cwd=scratch,
            check=True,
        )
        print(f"pandas.read_csv: {(time.perf_counter() - started) / seconds:.2f} times as long")
