"""The packed chip store.

`chips.parquet` has a row for each chip, and `ais.parquet` one for each AIS record that came
with a chip. A chip's bands lie one after the other, co-pol first, in the file `<shard>.bin`
from byte `offset`: uint8 if it is stretched, and otherwise little-endian float32.

A chip of a fetched scene has `packed_bytes`, and takes a fifth of that space. Its pixels are
int16 tenths of a dB: all the low bytes, then all the high bytes, compressed by zlib.
"""

import json
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from sarship_models.chip import Chip
from sarship_models.errors import SarshipError, check_format

FORMAT = 2
STEPS_PER_DECADE = 100
NO_DATA_STEP = -1000
MAX_OPEN_SHARDS = 256  # each holds a file open, and a process may often have only 1,024
CHIP_COLUMNS = {
    "chip_id": "str",
    "file": "str",
    "source": "str",
    "sensor": "str",
    "scene": "str",
    "product": "str",
    "polarisations": "str",
    "label": "str",
    "detailed_label": "str",
    "labelled_in": "str",
    "time": "datetime64[us, UTC]",
    "lat": "float64",
    "lon": "float64",
    "simulated": "bool",
    "promised": "str",
    "problem": "str",
    "remedy": "str",
    "radiometry": "str",
    "thermal_noise": "str",
    "has_co_pol": "boolean",
    "has_cross_pol": "boolean",
    "rows": "Int64",
    "cols": "Int64",
    "row_m": "float64",
    "col_m": "float64",
    "co_pol_db": "float64",
    "cross_pol_db": "float64",
    "co_pol_peak_db": "float64",
    "cross_pol_peak_db": "float64",
    "data_share": "float64",
    "contrast_db": "float64",
    "pixel_hash": "str",
    "shard": "str",
    "offset": "Int64",
    "packed_bytes": "Int64",
}
READ_COLUMNS = (
    "shard offset radiometry has_co_pol has_cross_pol rows cols row_m col_m length_m width_m "
    "thermal_noise packed_bytes"
)
AIS_COLUMNS = {
    "chip_id": "str",
    "file": "str",
    "mmsi": "Int64",
    "name": "str",
    "length_m": "float64",
    "width_m": "float64",
}


@dataclass(frozen=True)
class Store:
    folder: Path
    chips: pd.DataFrame
    ais: pd.DataFrame

    @classmethod
    def open(cls, folder: Path) -> "Store":
        if not (folder / "store.json").is_file():
            raise SarshipError(f"There is no chip store in {folder}. Run `sarship run` first.")
        check_format(
            json.loads((folder / "store.json").read_bytes())["format"], FORMAT, str(folder)
        )
        chips, ais = (pd.read_parquet(folder / f"{name}.parquet") for name in ("chips", "ais"))
        if "packed_bytes" not in chips:  # format 1
            chips["packed_bytes"] = pd.Series(index=chips.index, dtype="Int64")
        return cls(folder, chips.assign(thermal_noise=chips.get("thermal_noise", "")), ais)

    def save(self) -> None:
        self.chips.to_parquet(self.folder / "chips.parquet", index=False)
        self.ais.to_parquet(self.folder / "ais.parquet", index=False)
        (self.folder / "store.json").write_text(json.dumps({"format": FORMAT}))


def pack(chip: Chip) -> bytes:
    return b"".join(band.astype(_dtype(chip.radiometry)).tobytes() for band in chip.bands)


def pack_in_db(chip: Chip) -> bytes:
    """For sigma0 with its thermal noise, which is never negative."""
    with np.errstate(divide="ignore"):
        steps = np.rint(STEPS_PER_DECADE * np.log10(np.stack(chip.bands))).clip(NO_DATA_STEP)
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)  # speckle does not repeat itself
    low, high = steps.astype("<i2").view("u1").reshape(-1, 2).T
    packed = compressor.compress(low.tobytes()) + compressor.flush(zlib.Z_BLOCK)
    return packed + compressor.compress(high.tobytes()) + compressor.flush()


def _unpack_from_db(packed: np.ndarray) -> np.ndarray:
    steps = np.frombuffer(zlib.decompress(packed.data), "u1").reshape(2, -1).T.ravel().view("<i2")
    return np.exp(steps * np.float32(np.log(10) / STEPS_PER_DECADE)) * (steps > NO_DATA_STEP)


def read_chips(folder: Path, table: pd.DataFrame) -> Iterator[Chip]:
    """The chips of any table that has the store's columns, with their AIS size if it has that."""
    return map(chip_reader(folder, table), range(len(table)))


def chip_reader(folder: Path, table: pd.DataFrame) -> Callable[[int], Chip]:
    """Gives the chip at a position in the table."""
    rows = list(table.filter(READ_COLUMNS.split()).astype(object).itertuples())

    @lru_cache(MAX_OPEN_SHARDS)
    def shard(name: str) -> np.ndarray:
        return np.asarray(np.memmap(folder / f"{name}.bin", mode="r"))

    def chip_at(position: int) -> Chip:
        bands: np.ndarray
        row = rows[position]
        shape = (row.has_co_pol + row.has_cross_pol, row.rows, row.cols)
        if pd.isna(packed_bytes := getattr(row, "packed_bytes", None)):
            bands = np.ndarray(shape, _dtype(row.radiometry), shard(row.shard), row.offset)
        else:
            bands = _unpack_from_db(shard(row.shard)[row.offset :][:packed_bytes]).reshape(shape)
        return Chip(
            bands[0] if row.has_co_pol else None,
            bands[-1] if row.has_cross_pol else None,
            row.radiometry,
            (row.row_m, row.col_m),
            getattr(row, "length_m", np.nan),
            getattr(row, "width_m", np.nan),
            getattr(row, "thermal_noise", ""),
        )

    return chip_at


def _dtype(radiometry: str) -> str:
    return "u1" if radiometry == "stretched" else "<f4"
