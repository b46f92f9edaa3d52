"""Writes one unit's records in the store's format, and merges such shards into a store."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from sarship.files.cache import link
from sarship.store.chips import AIS_COLUMNS, CHIP_COLUMNS, Store, pack, pack_in_db
from sarship.store.record import Record
from sarship_models.chip import Chip, has_data, to_db

PIXELS = "pixels.bin"
CHIP_SCHEMA, AIS_SCHEMA = (
    pa.Schema.from_pandas(pd.DataFrame(columns=list(kinds)).astype(kinds), preserve_index=False)
    for kinds in (CHIP_COLUMNS, AIS_COLUMNS | {"row": "int64"})
)


def write_shard(records: Iterable[Record], folder: Path, in_db: bool = False) -> None:
    chips, ais = [], []
    content = hashlib.sha256()
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / PIXELS).open("wb") as pixels:
        for index, record in enumerate(records):
            row = dict(vars(record))
            if record.chip:
                packed = pack_in_db(record.chip) if in_db else pack(record.chip)
                digest = hashlib.sha256(packed)
                row |= _describe(record.chip) | {"packed_bytes": len(packed) if in_db else None}
                row |= {"offset": pixels.tell(), "pixel_hash": digest.hexdigest()[:20]}
                pixels.write(packed)
                content.update(digest.digest())
            chips.append(row)
            ais += [vars(entry) | {"row": index} for entry in record.ais]
    # Named by content, so that every machine makes the same store.
    named = {"shard": content.hexdigest()[:20]}
    pq.write_table(_table([row | named for row in chips], CHIP_SCHEMA), folder / "chips")
    pq.write_table(_table(ais, AIS_SCHEMA), folder / "ais")


def merge_shards(shards: list[Path], folder: Path) -> Store:
    folder.mkdir(parents=True, exist_ok=True)
    chips, ais = [], []
    rows_so_far = 0
    for shard in shards:
        table, records = read_small(shard / "chips"), read_small(shard / "ais")
        chips.append(table)
        ais.append(records.append_column("before", pa.repeat(rows_so_far, len(records))))
        rows_so_far += len(table)
        if table["offset"].null_count < len(table):
            source, target = shard / PIXELS, folder / f"{table['shard'][0]}.bin"
            if not (target.exists() and target.stat().st_size == source.stat().st_size):
                link(source, target)
    all_chips, all_ais = (pa.concat_tables(each).to_pandas() for each in (chips, ais))
    all_ais["row"] += all_ais.pop("before")
    all_chips["chip_id"] = _unique_ids(all_chips)
    all_ais["chip_id"] = all_chips["chip_id"].array.take(all_ais.pop("row").to_numpy())
    return Store(folder, all_chips, all_ais)


def read_small(path: Path) -> pa.Table:
    """Threads and reading ahead would double the time."""
    return pq.ParquetFile(path, pre_buffer=False).read(use_threads=False)


def _unique_ids(chips: pd.DataFrame) -> pd.Series:
    """Different chips of one name get their hash after it; copies of one chip get a number."""
    ids = chips["chip_id"]
    # Few names are shared, and only those need grouping.
    shared = chips[ids.duplicated(keep=False)]
    clash = shared.groupby("chip_id")["pixel_hash"].transform("nunique") > 1
    clash = (clash & shared["offset"].notna()).reindex(ids.index, fill_value=False)
    ids = ids.mask(clash, ids + "~" + chips["pixel_hash"].str[:8])
    count = ids.groupby(ids).cumcount()
    return ids.mask(count > 0, ids + "~" + (count + 1).astype(str))


def _describe(chip: Chip) -> dict[str, Any]:
    rows, cols = chip.bands[0].shape
    facts: dict[str, Any] = {
        "radiometry": chip.radiometry,
        "thermal_noise": chip.thermal_noise,
        "has_co_pol": chip.co_pol is not None,
        "has_cross_pol": chip.cross_pol is not None,
        "rows": rows,
        "cols": cols,
        "row_m": chip.pixel_m[0],
        "col_m": chip.pixel_m[1],
    }
    shares, contrasts = [], []
    for name, band in (("co_pol", chip.co_pol), ("cross_pol", chip.cross_pol)):
        if band is None:
            continue
        shares.append(np.count_nonzero(has_data(band, chip.radiometry)) / band.size)
        if (values := band[np.isfinite(band)]).size:
            values.sort()  # with vector instructions, quicker than np.median alone
            middle = values[(values.size - 1) // 2 : values.size // 2 + 1].mean()
            levels = np.array([values[0], middle, values[-1]])
            low_db, facts[f"{name}_db"], peak_db = to_db(levels, chip.radiometry).tolist()
            facts[f"{name}_peak_db"] = peak_db
            contrasts.append(peak_db - low_db)
    return facts | {"data_share": min(shares), "contrast_db": min(contrasts, default=0)}


def _table(rows: list[dict[str, Any]], schema: pa.Schema) -> pa.Table:
    """Text that is missing is blank."""
    columns = [
        pa.array([row.get(f.name) for row in rows], f.type, from_pandas=True) for f in schema
    ]
    return pa.table(
        [c.fill_null("") if c.type == pa.large_string() else c for c in columns], schema=schema
    )
