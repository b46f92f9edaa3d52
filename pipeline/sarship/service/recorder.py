"""Records a live NMEA feed over TCP into the inbox, with the time at which each line came.

The file being written lies in a hidden folder, which the intake passes over. What a kill leaves
there is delivered at the next start.
"""

import gzip
import logging
import shutil
import socket
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout
from pyais import decode
from pyais.exceptions import AISBaseException

from sarship.ais.nmea import SENTENCE
from sarship.fetch.ais import MARGIN_M
from sarship.fetch.area import Area, read_area
from sarship.files.storage import Storage, address_in
from sarship.layout import Project
from sarship.scenes.facts import file_name
from sarship.settings.file import read_params
from sarship_models.errors import SarshipError, Unavailable

log = logging.getLogger(__name__)
POLL_S, MAX_SILENCE_S, MAX_WAIT_S = 1, 180, 60
MAX_LINE_BYTES = 2**12


def record(project: Project, host: str, port: int, minutes: float) -> None:
    """Runs until it is interrupted."""
    setting = read_params(project.params).fetch.area
    area = read_area(setting, project.root).widened(MARGIN_M) if setting else None
    inbox = Storage(address_in("SARSHIP_INBOX", project, "inbox"))
    (folder := project.root / "inbox/.recording" / file_name(f"{host}-{port}")).mkdir(
        parents=True, exist_ok=True
    )
    try:
        lock = FileLock(folder / "lock").acquire(blocking=False)
    except Timeout as error:
        raise SarshipError(f"{host}:{port} is being recorded already.") from error
    lines = _lines(host, port)
    with lock, suppress(KeyboardInterrupt):
        try:
            while True:
                _deliver(folder, inbox)
                name = f"{folder.name}-{datetime.now(UTC):%Y-%m-%dT%H%M%S.%f}.nmea"
                _write(lines, area, folder / name, time.monotonic() + 60 * minutes)
        finally:
            _deliver(folder, inbox)


def _write(lines: Iterator[str], area: Area | None, path: Path, until: float) -> None:
    """A message of several sentences is never parted between two files."""
    is_whole = True
    with path.open("a", encoding="utf-8", buffering=1) as file:
        for line in lines:
            if sentence := SENTENCE.search(line):
                parts, _, rest = sentence[0].partition(",")[2].partition(",")
                is_whole = rest.startswith(f"{parts},")
                if not (area and parts == "1" and _is_outside(sentence[0], area)):
                    file.write(f"{datetime.now(UTC).isoformat(timespec='milliseconds')} {line}\n")
            if time.monotonic() > until and (is_whole or not line):
                return


def _is_outside(sentence: str, area: Area) -> bool:
    try:
        message = decode(sentence)
    except (AISBaseException, ValueError):
        return False
    lat, lon = getattr(message, "lat", None), getattr(message, "lon", None)
    return lat is not None and lon is not None and not area.contains(np.array(lat), np.array(lon))


def _lines(host: str, port: int) -> Iterator[str]:
    """Also an empty line for each second in which nothing comes. It connects again for ever."""
    wait_s = POLL_S
    while True:
        try:
            with socket.create_connection((host, port), MAX_WAIT_S) as feed:
                log.info("Recording %s:%d.", host, port)
                for line in _received(feed):
                    wait_s = POLL_S if line else wait_s
                    yield line
            cause = "the feed ended"
        except OSError as error:
            cause = error.strerror or str(error)
        log.warning("%s:%d: %s. Trying again in %d s.", host, port, cause, wait_s)
        for _ in range(wait_s // POLL_S):
            time.sleep(POLL_S)
            yield ""
        wait_s = min(2 * wait_s, MAX_WAIT_S)


def _received(feed: socket.socket) -> Iterator[str]:
    feed.settimeout(POLL_S)
    rest, heard = b"", time.monotonic()
    while time.monotonic() - heard < MAX_SILENCE_S:
        try:
            if not (chunk := feed.recv(2**16)):
                return
        except TimeoutError:
            yield ""
            continue
        *whole, rest = (rest[-MAX_LINE_BYTES:] + chunk).replace(b"\r", b"\n").split(b"\n")
        heard = time.monotonic()
        yield from (line.decode("ascii", "replace") for line in whole if line)
    raise TimeoutError(f"nothing came for {MAX_SILENCE_S} s")


def _deliver(folder: Path, inbox: Storage) -> None:
    """If the inbox is down, the files wait for the next delivery."""
    for path in sorted(folder.glob("*.nmea")):
        if path.stat().st_size:
            with (
                path.open("rb") as plain,
                gzip.GzipFile(packed := folder / "packed.gz", "wb", 6, mtime=0) as file,
            ):
                shutil.copyfileobj(plain, file)
            try:
                inbox.put(packed, f"ais/{path.name}.gz")
            except Unavailable as error:
                log.warning("%s", error)
                return
            packed.unlink()
            log.info("Delivered ais/%s.gz", path.name)
        path.unlink()
