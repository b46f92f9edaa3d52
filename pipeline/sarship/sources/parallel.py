"""Reads units into shards, on every core where there is enough to read."""

import logging
import os
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

from sarship.sources.cache import filling
from sarship.sources.discovery import Unit
from sarship.sources.rasters import reading_images
from sarship.sources.shards import write_shard

log = logging.getLogger(__name__)
BYTES_FOR_A_PROCESS = 8 * 2**20
# Each may hold a scene's archive in memory.
MAX_PROCESSES = 8


def write_shards(units: dict[Path, Unit], announce: bool = True) -> None:
    """Each unit into its folder, which appears only when it is whole."""
    size = sum(file.size for unit in units.values() for file in unit.tree.files.values())
    processes = min(len(units), size // BYTES_FOR_A_PROCESS, os.cpu_count() or 1, MAX_PROCESSES)
    if processes < 2:
        for folder, unit in units.items():
            _write(folder, unit, announce)
        return
    with ProcessPoolExecutor(processes) as pool:
        list(pool.map(_write, units, units.values(), repeat(announce)))


def _write(folder: Path, unit: Unit, announce: bool) -> None:
    if announce:
        log.info("Reading %s", unit.where)
    with reading_images(), filling(folder) as partial:
        write_shard(unit.records(), partial)
