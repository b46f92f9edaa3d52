"""A folder or an S3 prefix, as files by relative path."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from sarship.layout import Project
from sarship_models.errors import SarshipError, Unavailable


@dataclass(frozen=True)
class Item:
    size: int
    changed: float  # seconds since 1970


@dataclass(frozen=True)
class Folder:
    address: str

    def list(self, under: str = "") -> dict[str, Item]:
        items = {}
        for path in [top := Path(self.address, under), *sorted(top.rglob("*"))]:
            with suppress(FileNotFoundError):  # renamed as it is delivered
                if path.is_file():
                    # A copy may keep an old modification time, but not an old ctime.
                    stat = path.stat()
                    items[path.relative_to(self.address).as_posix()] = Item(
                        stat.st_size, stat.st_ctime
                    )
        return items

    def get(self, name: str, to: Path) -> None:
        _copy(Path(self.address, name), to)

    def put(self, file: Path, name: str) -> None:
        _copy(file, Path(self.address, name))

    def delete(self, name: str) -> None:
        Path(self.address, name).unlink(missing_ok=True)
        # Top folders stay, since deliveries are dropped into them.
        for parent in list(Path(name).parents)[:-2]:
            with suppress(OSError):
                Path(self.address, parent).rmdir()


@dataclass(frozen=True)
class Bucket:
    """Keys and the server's address come from boto3's usual variables."""

    address: str

    @cached_property
    def client(self) -> Any:
        import boto3

        return boto3.client("s3")

    @property
    def bucket(self) -> str:
        return self.address.split("/")[2]

    def key(self, name: str) -> str:
        return "/".join([*filter(None, self.address.split("/")[3:]), name])

    def list(self, under: str = "") -> dict[str, Item]:
        with self._reaching():
            pages = self.client.get_paginator("list_objects_v2").paginate(
                Bucket=self.bucket, Prefix=self.key(under)
            )
            return {
                each["Key"].removeprefix(self.key("")): Item(
                    each["Size"], each["LastModified"].timestamp()
                )
                for page in pages
                for each in page.get("Contents", [])
                if not each["Key"].endswith("/")
            }

    def get(self, name: str, to: Path) -> None:
        to.parent.mkdir(parents=True, exist_ok=True)
        with self._reaching():
            self.client.download_file(self.bucket, self.key(name), str(to))

    def put(self, file: Path, name: str) -> None:
        # One open file, which stays whole if a newer one takes its name meanwhile.
        with self._reaching(), file.open("rb") as content:
            self.client.upload_fileobj(content, self.bucket, self.key(name))

    def delete(self, name: str) -> None:
        with self._reaching():
            self.client.delete_object(Bucket=self.bucket, Key=self.key(name))

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        from boto3.exceptions import Boto3Error
        from botocore.exceptions import BotoCoreError, ClientError
        from s3transfer.exceptions import S3DownloadFailedError

        try:
            yield
        except (Boto3Error, BotoCoreError, ClientError, S3DownloadFailedError) as error:
            raise Unavailable(f"{self.address} cannot be reached: {error}") from error


Place = Folder | Bucket


def place(address: str | Path) -> Place:
    address = os.fspath(address)
    return Bucket(address) if address.startswith("s3://") else Folder(address)


def address_in(variable: str, project: Project, default: str = "") -> str:
    """The place that a variable names. A folder counts from the project, wherever a task starts."""
    address = os.environ.get(variable) or default
    if not address or address.startswith("s3://"):
        return address.rstrip("/")
    if "://" in address:
        scheme = address.partition("://")[0]
        raise SarshipError(f"{variable} begins with {scheme}://. Name a folder, or s3://BUCKET.")
    return str(project.root / Path(address).expanduser())


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.partial")
    shutil.copyfile(source, partial)
    partial.replace(target)
