"""Opens an AIS file by its content, whatever its name, format and compression."""

import codecs
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import IO

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from sarship.ais.batch import Batch
from sarship.ais.delimited import read_delimited
from sarship.ais.discovery import data_files
from sarship.ais.json_records import read_document, read_json_lines, records_on_line
from sarship.ais.nmea import SENTENCE, read_nmea
from sarship.ais.providers import IDENTITIES, KNOWN, Layout
from sarship.ais.statistics import IngestStatistics
from sarship.files.tree import DAMAGE, Tree, is_archive, open_archive
from sarship.limits import MAX_FILE_BYTES, MB, Allowance
from sarship.tables.encodings import encoding_of
from sarship.tables.formats import PARQUET_START, workbook_sheets
from sarship.tables.names import column_key
from sarship.tables.reading import NoHeader, no_header
from sarship.tables.records import is_document
from sarship.tables.workbooks import WORKBOOK_STARTS
from sarship_models.errors import SarshipError

COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5": "zstd", b"BZ": "bz2"}
HEAD_BYTES = 2**16
BLOCK_BYTES = 2**24
PARQUET_ROWS = 500_000


def read_batches(
    tree: Tree, file: str, stats: IngestStatistics, allowance: Allowance | None = None
) -> Iterator[Batch]:
    allowance = allowance or Allowance.for_text(tree.path(file), tree.files[file].size)
    try:
        if is_archive(file):
            with open_archive(tree, file) as inside:
                for member in data_files(inside):
                    yield from read_batches(inside, member, stats, allowance)
            return
        with tree.files[file].open() as stream:
            magic = stream.read(4)
            stream.seek(0)
            if magic in WORKBOOK_STARTS:
                batches = _read_workbook(tree.read(file), stats)
            elif magic == PARQUET_START:
                batches = _read_parquet(stream)
            else:
                compression = COMPRESSIONS.get(magic[:2])
                text = pa.input_stream(stream, compression=compression) if compression else stream
                batches = _read_text(_utf_8_chunks(text, allowance), stats)
            for batch in batches:
                _check_columns(batch.rows.columns, tree.path(file))
                yield batch
    except (*DAMAGE, pa.ArrowException) as error:
        raise SarshipError(f"{tree.path(file)} is damaged ({error}). Copy it again.") from error


def _check_columns(columns: list[str], where: str) -> None:
    """A table of sizes and types alone is welcome. Any other needs a position."""
    if not set(IDENTITIES) & set(columns):
        raise no_header(where, IDENTITIES)
    missing = [name for name in ("lat", "lon") if not {name, "point"} & set(columns)]
    static = {"length_m", "to_bow", "ship_type", "type_code", "type_name", "type"} & set(columns)
    if missing and (len(missing) == 1 or not static or "sog_kn" in columns):
        raise SarshipError(f"{where} has no column `{missing[0]}`. Name it so in the header.")


def _read_text(chunks: Iterator[bytes], stats: IngestStatistics) -> Iterator[Batch]:
    first = next(chunks)
    head = [line.decode(errors="replace") for line in first[:HEAD_BYTES].splitlines(keepends=True)]
    if not (start := "".join(head).strip()):
        raise SarshipError(f"{stats.file} is empty. Remove it, or copy it again.")
    chunks = chain([first], chunks)
    if is_document(start) and not _is_json_lines(start):
        return read_document(_whole_text(chunks, stats.file), stats)
    blocks = _whole_lines(chunks, stats.file)
    blocks = chain([next(blocks)], blocks)  # so that an endless line is refused as that
    lines = (line.decode() for block in blocks for line in block.splitlines())
    if not any(KNOWN.get(column_key(cell)) in IDENTITIES for cell in head[0].split(",")):
        if SENTENCE.search(start):
            return read_nmea(lines, stats)
        if any(map(records_on_line, head)):
            return read_json_lines(lines, stats)
    return read_delimited(head, blocks, stats)


def _is_json_lines(start: str) -> bool:
    """Whether the first line is a whole record, or else the next two are."""
    first, *others = (bool(records_on_line(line)) for line in start.splitlines()[:3])
    return first or others == [True, True]


def _utf_8_chunks(stream: IO[bytes], allowance: Allowance) -> Iterator[bytes]:
    chunk = stream.read(BLOCK_BYTES)
    start = chunk[:HEAD_BYTES]
    # Cut at a line's end, so that no letter is cut in two; UTF-16 needs an even length.
    encoding = encoding_of(start if b"\0" in start else start.rpartition(b"\n")[0] or start)
    decoder = codecs.getincrementaldecoder(encoding.replace("utf_8", "utf_8_sig"))("replace")
    yield decoder.decode(chunk).encode()
    while chunk := stream.read(BLOCK_BYTES):
        allowance.spend(len(chunk))
        # ASCII is UTF-8 already, and decoding it would be a fifth of all the work.
        as_it_is = chunk.isascii() and encoding != "utf_16" and not decoder.getstate()[0]
        yield chunk if as_it_is else decoder.decode(chunk).encode()


def _whole_lines(chunks: Iterator[bytes], name: str) -> Iterator[bytes]:
    chunk, rest = next(chunks), b""
    for following in chunks:
        if not (end := max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1):
            raise SarshipError(f"{name} has a line of many megabytes. It is not AIS.")
        yield b"".join([rest, memoryview(chunk)[:end]])
        rest, chunk = chunk[end:], following
    yield rest + chunk


def _whole_text(chunks: Iterator[bytes], name: str) -> str:
    content = bytearray()
    for chunk in chunks:
        content += chunk
        if len(content) > MAX_FILE_BYTES:
            raise SarshipError(
                f"{name} is one document of over {MAX_FILE_BYTES // MB} MB. "
                "Save it as JSON Lines or CSV, which may have any size."
            )
    return content.decode()


def _read_workbook(content: bytes, stats: IngestStatistics) -> Iterator[Batch]:
    """Every sheet that has a header of AIS."""
    batches: list[Batch] = []
    for sheet in workbook_sheets(content, stats.file):
        with suppress(NoHeader):
            head = sheet.text[:HEAD_BYTES].splitlines(keepends=True) or [""]
            batches += read_delimited(head, iter([sheet.text.encode()]), stats)
    if not batches:
        raise no_header(stats.file, IDENTITIES)
    stats.is_ais = True
    return iter(batches)


def _read_parquet(stream: IO[bytes]) -> Iterator[Batch]:
    file = pq.ParquetFile(stream, pre_buffer=False, buffer_size=2**20)
    names = {column_key(name): name for name in reversed(file.schema_arrow.names)}
    layout = Layout.of(names)
    ours = {names[key]: column for column, key in layout.keys.items()}
    for batch in file.iter_batches(PARQUET_ROWS, columns=list(ours)):
        # Without the metadata, which would make GeoParquet's column a type that Polars lacks.
        plain = pa.schema(field.remove_metadata() for field in batch.schema)
        yield Batch(pl.DataFrame(batch.cast(plain)).rename(ours), layout.provider)
