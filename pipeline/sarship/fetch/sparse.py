"""A local copy of a remote file that holds only the ranges that were asked for."""

import hashlib
import io
import os
from collections.abc import Iterable
from concurrent.futures import Executor, wait
from pathlib import Path
from typing import TYPE_CHECKING

from sarship.fetch.download import RemoteFile
from sarship_models.errors import SarshipError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

PAGE_BYTES = 2**14
MAX_REQUEST_PAGES = 1024
# The start of a multihash. Some catalogues write MD5's code, d5, without the varint's second byte.
MULTIHASHES = {"d50110": "md5", "d510": "md5", "1114": "sha1", "1220": "sha256", "1340": "sha512"}
MULTIHASHES |= {"1620": "sha3_256", "1440": "sha3_512"}


class SparseCopy(io.RawIOBase):
    """Reading from it downloads what is still missing."""

    def __init__(self, remote: RemoteFile, path: Path, connections: Executor) -> None:
        self.remote, self.path, self.connections = remote, path, connections
        self.position, self.pages, self.pieces = 0, set[int](), list[int]()
        path.parent.mkdir(parents=True, exist_ok=True)
        self.file = path.open("w+b", buffering=0)
        connections.submit(remote.read, 0, PAGE_BYTES, self._write).result()
        self.size = remote.size or 0
        self.file.truncate(self.size)
        self.pages = {0} if remote.takes_ranges else set(range(self.size // PAGE_BYTES + 1))

    @property
    def bytes_read(self) -> int:
        return sum(self.pieces)

    def fill(self, spans: Iterable[tuple[int, int]]) -> None:
        """Each span is a start and an end."""
        wanted = {
            page
            for start, end in spans
            for page in range(start // PAGE_BYTES, -(-min(end, self.size) // PAGE_BYTES))
        }
        runs: list[list[int]] = []
        for page in sorted(wanted - self.pages):
            if runs and page == runs[-1][1] and page - runs[-1][0] < MAX_REQUEST_PAGES:
                runs[-1][1] += 1
            else:
                runs.append([page, page + 1])
        reads = [
            self.connections.submit(self.remote.read, a * PAGE_BYTES, b * PAGE_BYTES, self._write)
            for a, b in runs
        ]
        try:
            for read in reads:
                read.result()
        finally:
            wait([read for read in reads if not read.cancel()])
        self.pages |= wanted

    def verify(self, multihash: str | None) -> bool:
        """Reads all of the file. Gives whether there was a checksum to compare it with."""
        self.fill([(0, self.size)])
        if not (start := known_hash(multihash)) or not multihash:
            return False
        with self.path.open("rb") as file:
            digest = hashlib.file_digest(file, MULTIHASHES[start]).hexdigest()
        if start + digest != multihash.lower():
            raise SarshipError(f"{self.remote.name} does not fit the catalogue's checksum.")
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        self.fill([(self.position, self.position + memoryview(buffer).nbytes)])
        self.position += (count := os.preadv(self.file.fileno(), [buffer], self.position))
        return count

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.position = max(0, offset + (0, self.position, self.size)[whence])
        return self.position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        self.file.close()
        super().close()

    def _write(self, offset: int, chunk: bytes) -> None:
        self.pieces.append(len(chunk))
        while chunk:  # a disk that is nearly full takes only a part
            written = os.pwrite(self.file.fileno(), chunk, offset)
            offset, chunk = offset + written, chunk[written:]


def known_hash(multihash: str | None) -> str:
    """The multihash's start, or "" if it is of no kind that can be checked."""
    return next((start for start in MULTIHASHES if (multihash or "").lower().startswith(start)), "")
