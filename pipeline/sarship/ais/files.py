"""Opens an AIS file by its content: table, NMEA or Parquet; plain, gz, zst or in a zip."""

import codecs
from collections.abc import Iterator
from itertools import chain
from typing import IO

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from sarship.ais.columns import chosen_columns
from sarship.ais.delimited import read_delimited
from sarship.ais.nmea import SENTENCE, read_nmea
from sarship.ais.statistics import IngestStatistics
from sarship.files.tree import DAMAGE, Tree, is_archive, open_archive
from sarship.limits import Allowance
from sarship.tables.reading import column_key, encoding_of
from sarship_models.errors import SarshipError

COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5": "zstd"}
HEAD_BYTES = 2**16
BLOCK_BYTES = 2**24
PARQUET_ROWS = 500_000


def read_rows(
    tree: Tree, file: str, stats: IngestStatistics, allowance: Allowance | None = None
) -> Iterator[pl.DataFrame]:
    """Batches of raw rows, under our column names."""
    allowance = allowance or Allowance.for_text(tree.path(file), tree.files[file].size)
    try:
        if is_archive(file):
            with open_archive(tree, file) as inside:
                for member in inside.without_documentation():
                    yield from read_rows(inside, member, stats, allowance)
            return
        with tree.files[file].open() as stream:
            for rows in _read_stream(stream, stats, allowance):
                if missing := [name for name in ("mmsi", "lat", "lon") if name not in rows]:
                    _check_static(rows, missing, tree.path(file))
                yield rows
    except (*DAMAGE, pa.ArrowException) as error:
        raise SarshipError(f"{tree.path(file)} is damaged ({error}). Copy it again.") from error


def _check_static(rows: pl.DataFrame, missing: list[str], where: str) -> None:
    """A table of sizes and types alone is welcome. Any other needs a position."""
    static = {"length_m", "to_bow", "ship_type", "type_code"} & set(rows.columns)
    if missing != ["lat", "lon"] or not static or "sog_kn" in rows:
        raise SarshipError(f"{where} has no column `{missing[0]}`. Name it so in the header.")


def _read_stream(
    stream: IO[bytes], stats: IngestStatistics, allowance: Allowance
) -> Iterator[pl.DataFrame]:
    magic = stream.read(4)
    stream.seek(0)
    if magic == b"PAR1":
        yield from _read_parquet(stream)
        return
    compression = COMPRESSIONS.get(magic[:2])
    source = pa.input_stream(stream, compression=compression) if compression else stream
    blocks = _blocks(source, allowance)
    first = next(blocks, b"")
    head = [line.decode(errors="replace") for line in first[:HEAD_BYTES].splitlines(keepends=True)]
    if not "".join(head).strip():
        raise SarshipError(f"{stats.file} is empty. Remove it, or copy it again.")
    blocks = chain([first], blocks)
    has_header = any(column_key(cell) == "mmsi" for cell in head[0].split(","))
    if not has_header and any(map(SENTENCE.search, head)):
        yield from read_nmea((line.decode() for b in blocks for line in b.splitlines()), stats)
    else:
        yield from read_delimited(head, blocks, stats)


def _blocks(stream: IO[bytes], allowance: Allowance) -> Iterator[bytes]:
    """Whole lines, as UTF-8."""
    chunk, rest = stream.read(BLOCK_BYTES), b""
    start = chunk[:HEAD_BYTES]
    # Cut at a line's end, so that no letter is cut in two; UTF-16 needs an even length.
    encoding = encoding_of(start if b"\0" in start else start.rpartition(b"\n")[0] or start)
    decoder = codecs.getincrementaldecoder(encoding.replace("utf_8", "utf_8_sig"))("replace")
    chunk = decoder.decode(chunk).encode()
    while following := stream.read(BLOCK_BYTES):
        allowance.spend(len(following))
        if not (end := max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1):
            raise SarshipError(f"{allowance.where} has a line of many megabytes. It is not AIS.")
        yield b"".join([rest, memoryview(chunk)[:end]])
        # ASCII is UTF-8 already, and decoding it would be a fifth of all the work.
        as_it_is = following.isascii() and encoding != "utf_16" and not decoder.getstate()[0]
        rest, chunk = chunk[end:], following if as_it_is else decoder.decode(following).encode()
    yield rest + chunk


def _read_parquet(stream: IO[bytes]) -> Iterator[pl.DataFrame]:
    file = pq.ParquetFile(stream, pre_buffer=False, buffer_size=2**20)
    names = file.schema_arrow.names
    ours = {names[i]: column for column, i in chosen_columns(list(map(column_key, names))).items()}
    for batch in file.iter_batches(PARQUET_ROWS, columns=list(ours)):
        yield pl.DataFrame(batch).rename(ours)
