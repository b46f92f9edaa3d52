"""A folder or an S3 prefix, as files by relative path."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

import fsspec
from botocore.exceptions import BotoCoreError

from sarship.files.atomic import replacing
from sarship.layout import Project
from sarship_models.errors import SarshipError, Unavailable


@dataclass(frozen=True)
class Item:
    size: int
    changed: float  # seconds since 1970


class Storage:
    """S3's keys and address come from the usual `AWS_*` variables."""

    def __init__(self, address: str | Path) -> None:
        self.address, self.is_local = str(address), not str(address).startswith("s3://")
        self._fs = fsspec.filesystem("file" if self.is_local else "s3", use_listings_cache=False)
        root = Path(address).resolve() if self.is_local else self.address.removeprefix("s3://")
        self._root = str(root).rstrip("/")

    def list(self, under: str = "") -> dict[str, Item]:
        """The file of this name, or the files in this folder."""
        with self._reaching():
            found = self._fs.find(f"{self._root}/{under}", detail=True)
        items = {}
        for path, info in found.items():
            name = path.removeprefix(f"{self._root}/")
            if self.is_local:
                # A copy may keep an old modification time, but not an old ctime.
                with suppress(FileNotFoundError):  # renamed as it is delivered
                    if (file := Path(path)).is_file():
                        items[name] = Item(info["size"], file.stat().st_ctime)
            elif info["type"] == "file" and not path.endswith("/"):
                items[name] = Item(info["size"], info["LastModified"].timestamp())
        return items

    def get(self, name: str, to: Path) -> None:
        with self._reaching(), replacing(to) as partial:
            self._fs.get_file(f"{self._root}/{name}", str(partial))

    def put(self, file: Path, name: str) -> None:
        path = f"{self._root}/{name}"
        # S3 shows an object only once it is whole.
        with self._reaching(), replacing(Path(path)) if self.is_local else nullcontext(path) as to:
            self._fs.put_file(str(file), str(to))

    def delete(self, name: str) -> None:
        with self._reaching(), suppress(FileNotFoundError):
            self._fs.rm_file(f"{self._root}/{name}")
        # Emptied folders go, but not the top ones, since deliveries are dropped into them.
        for parent in list(Path(name).parents)[:-2] if self.is_local else ():
            with suppress(OSError):
                Path(self._root, parent).rmdir()

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (OSError, BotoCoreError) as error:
            raise Unavailable(f"{self.address} cannot be read or written: {error}") from error


def address_in(variable: str, project: Project, default: str = "") -> str:
    """What a variable names. A folder counts from the project, wherever a task starts."""
    address = os.environ.get(variable) or default
    if not address or address.startswith("s3://"):
        return address.rstrip("/")
    if "://" in address:
        scheme = address.partition("://")[0]
        raise SarshipError(f"{variable} begins with {scheme}://. Name a folder, or s3://BUCKET.")
    return str(project.root / Path(address).expanduser())
