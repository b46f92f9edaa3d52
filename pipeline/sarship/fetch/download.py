"""Reads ranges of remote files over HTTP or S3, and goes on after a passing fault.

An address may be signed or hold a key. So no message repeats one, or a library's own message.
"""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

import requests
import urllib3
from botocore.exceptions import BotoCoreError, ClientError

from sarship_models.errors import SarshipError, Unavailable

PASSING = (408, 429, 500, 502, 503, 504)
TRIES = 7
FIRST_WAIT_S, MAX_WAIT_S = 1.0, 300.0
TIMEOUT_S = 60
CHUNK_BYTES = 2**18
BROKEN = (requests.RequestException, urllib3.exceptions.HTTPError, BotoCoreError)


class Missing(SarshipError):
    """The server has no such file."""


class Refused(SarshipError):
    """The server wants other credentials."""


class Access(Protocol):
    """How to be let in. `renew` is called once after a refusal."""

    def signed(self, address: str) -> tuple[str, dict[str, str]]: ...
    def renew(self) -> None: ...
    def s3(self) -> tuple[Any, dict[str, str]]: ...


@dataclass(frozen=True)
class Reply:
    status: int
    headers: dict[str, str]  # with lower-case names
    chunks: Iterator[bytes]


@dataclass
class RemoteFile:
    address: str
    name: str  # for messages
    access: Access
    stop: threading.Event = field(default_factory=threading.Event)
    size: int | None = None  # known after the first read
    version: str | None = None
    takes_ranges: bool = True
    session: requests.Session = field(default_factory=requests.Session)

    def read(self, start: int, end: int | None, write: Callable[[int, bytes], object]) -> None:
        """Hands `write` each piece and its offset. A server with no ranges gives the whole file."""
        failures, renewed, position = 0, False, start
        while True:
            before, wait_s = position, FIRST_WAIT_S * 2**failures
            try:
                with self._request(position, end) as reply:
                    if reply.status in (200, 206):
                        position = self._note(reply)
                        for chunk in reply.chunks:
                            if self.stop.is_set():
                                raise KeyboardInterrupt
                            write(position, chunk)
                            position, renewed = position + len(chunk), False
                        self.size = position if self.size is None else self.size
                        if position >= min(end or self.size, self.size):
                            return
            except BROKEN as error:
                cause = f"the connection failed or was cut short ({type(error).__name__})"
            else:
                cause = f"the server answered {reply.status}"
                if reply.status in (401, 403) and not renewed:
                    self.access.renew()
                    renewed = True
                    continue
                self._raise_if_final(reply.status)
                asked = reply.headers.get("retry-after", "")
                wait_s = float(asked) if asked.isdigit() else wait_s
            if position > before and self.takes_ranges:
                failures = 0
            elif (failures := failures + 1) == TRIES:
                raise Unavailable(f"{self.name} could not be read in {TRIES} tries: {cause}.")
            elif self.stop.wait(min(wait_s, MAX_WAIT_S)):
                raise KeyboardInterrupt

    def content(self) -> bytes:
        whole = bytearray()
        self.read(0, None, lambda at, chunk: whole.__setitem__(slice(at, None), chunk))
        return bytes(whole)

    def measure(self) -> int:
        """The size, for the price of one byte where the server takes ranges."""

        def enough(*_: object) -> None:
            if self.size is not None:
                raise StopIteration

        with suppress(StopIteration):
            self.read(0, 1, enough)
        return self.size or 0

    def _raise_if_final(self, status: int) -> None:
        if status in (404, 410):
            raise Missing(f"{self.name} is not on the server ({status}).")
        if status in (401, 403):
            raise Refused(f"{self.name} was refused ({status}). Check the credentials.")
        if status == 416:
            raise SarshipError(f"{self.name} is empty or cut short on the server.")
        if status not in (200, 206, *PASSING):
            raise SarshipError(f"{self.name} could not be read: the server answered {status}.")

    def _note(self, reply: Reply) -> int:
        """Gives the offset of the reply's first byte."""
        span = re.match(r"bytes (\d+)-\d+/(\d+)", reply.headers.get("content-range", ""))
        is_packed = "content-encoding" in reply.headers and not span
        size = span[2] if span else None if is_packed else reply.headers.get("content-length")
        version = f"{size} {reply.headers.get('etag')}"
        if self.version not in (None, version):
            raise Unavailable(f"{self.name} changed on the server while it was read.")
        self.size, self.version = int(size) if size else None, version
        self.takes_ranges = bool(span)
        return int(span[1]) if span else 0

    @contextmanager
    def _request(self, start: int, end: int | None) -> Iterator[Reply]:
        span = f"bytes={start}-{end - 1 if end else ''}"
        if not self.address.startswith("s3://"):
            url, headers = self.access.signed(self.address)
            headers = headers | {"Range": span, "Accept-Encoding": "identity"}
            with self.session.get(url, headers=headers, stream=True, timeout=TIMEOUT_S) as reply:
                names = {name.lower(): value for name, value in reply.headers.items()}
                # Unlike `read`, this hands over what came before a connection broke.
                read = partial(reply.raw.read1, CHUNK_BYTES, decode_content=True)
                yield Reply(reply.status_code, names, iter(read, b""))
            return
        client, options = self.access.s3()
        bucket, _, key = self.address.removeprefix("s3://").partition("/")
        try:
            answer = client.get_object(Bucket=bucket, Key=key, Range=span, **options)
        except ClientError as error:
            facts = error.response["ResponseMetadata"]
            yield Reply(facts["HTTPStatusCode"], facts["HTTPHeaders"], iter(()))
            return
        with closing(answer["Body"]) as body:
            facts = answer["ResponseMetadata"]
            yield Reply(
                facts["HTTPStatusCode"], facts["HTTPHeaders"], body.iter_chunks(CHUNK_BYTES)
            )
