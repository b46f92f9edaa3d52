"""Folders and archives as one thing: files by relative path, read without unpacking to disk."""

import io
import os
import re
import unicodedata
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO

from sarship.limits import (
    MAX_ARCHIVE_FILES,
    MAX_FILE_BYTES,
    MAX_INNER_ARCHIVE_BYTES,
    MAX_NESTING,
    Allowance,
)
from sarship_models.errors import SarshipError

ARCHIVES = (".zip", ".rar")
OTHER_DATA = (
    ".7z",
    ".dim",
    ".gz",
    ".h5",
    ".jp2",
    ".mat",
    ".nc",
    ".npy",
    ".npz",
    ".rar",
    ".tar",
    ".tgz",
)
MIN_SHARED_FILES = 1000
# Python cannot bound what a member packed by bzip2 or LZMA unpacks to, and has no Deflate64.
ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
LITTER = re.compile(r"(^|/)(\.|__MACOSX/|~\$|(Thumbs\.db|desktop\.ini)$)", re.IGNORECASE)
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
# The pictures here are three quarters of a scene archive, and are never read.
UNUSED_IN_RAR = "patch_rgb/"


@dataclass(frozen=True)
class File:
    size: int
    open: Callable[[], IO[bytes]]
    on_disk: Path | None = None


@dataclass(frozen=True)
class Tree:
    where: str  # for messages: the path on disk, then through any archives
    name: str  # the innermost folder's or archive's own name
    files: dict[str, File]
    depth: int = 0
    allowance: Allowance | None = None  # of the outermost archive around it

    @property
    def is_large_folder(self) -> bool:
        """Whether several processes should read it. They could not share an open archive."""
        return self.depth == 0 and len(self.files) >= MIN_SHARED_FILES

    def path(self, file: str) -> str:
        return str(PurePosixPath(self.where, file))

    def read(self, file: str) -> bytes:
        limit = MAX_INNER_ARCHIVE_BYTES if is_archive(file) else MAX_FILE_BYTES
        if self.files[file].size > limit:
            raise SarshipError(
                f"{self.path(file)} is over the limit of {limit >> 20} MB. "
                "Unpack it if it is an archive, and otherwise remove it."
            )
        if self.allowance:
            # Opening an archive is work too, however small it is.
            self.allowance.spend(max(self.files[file].size, 2**16 * is_archive(file)))
        try:
            with self.files[file].open() as stream:
                return stream.read(self.files[file].size)
        except DAMAGE as error:
            raise _damaged(self.path(file), error) from error

    def find(self, file: str) -> str | None:
        """The file that a person means by this path, in any case and with either slash."""
        return file if file in self.files else self._by_loose_name.get(_loosely(file))

    @cached_property
    def _by_loose_name(self) -> dict[str, str]:
        return {_loosely(file): file for file in self.files}

    def deliveries_without(self, read: Collection[str]) -> list["Tree"]:
        """The top folders and data files of which no path was read."""
        deliveries = defaultdict(list)
        for file in self.files:
            if "/" in file or file.lower().endswith(OTHER_DATA):
                deliveries[file.partition("/")[0]].append(file)
        return [
            replace(self.only("", files), where=self.path(name))
            for name, files in deliveries.items()
            if not any(self.path(file) in read for file in files)
        ]

    def only(self, folder: str, files: list[str]) -> "Tree":
        """These files, as a tree that starts at `folder` (empty, or ending in a slash)."""
        inside = {file.removeprefix(folder): self.files[file] for file in files}
        name = _own_name(PurePosixPath(folder).name) or self.name
        return replace(self, where=self.path(folder), name=name, files=inside)


def is_archive(file: str) -> bool:
    return file.lower().endswith(ARCHIVES)


@cache
def can_read_rar() -> bool:
    try:
        import libarchive  # noqa: F401
    except (OSError, AttributeError, TypeError):  # the system's library is missing
        return False
    return True


def on_disk(path: Path, where: str, deep: bool = True) -> Tree:
    """Every file under a folder, or a single file as the only one in its own folder."""
    if not path.exists():
        raise SarshipError(f"{where} does not exist. Check the path.")
    if path.is_dir():
        root, folders = path, list(islice(_walk(path), None if deep else 1))
    else:
        root, where = path.parent, str(PurePosixPath(where).parent)
        folders = [(root, [path.name])]
    files = {}
    for folder, names in folders:
        prefix = "".join(f"{part}/" for part in folder.relative_to(root).parts)
        for name in names:
            if (file := folder / name).is_file():
                files[prefix + name] = File(file.stat().st_size, partial(_open, file), file)
    return Tree(where, _own_name(root.resolve().name), _without_litter(files))


@contextmanager
def open_archive(tree: Tree, file: str) -> Iterator[Tree]:
    where = tree.path(file)
    if tree.depth >= MAX_NESTING:
        raise SarshipError(f"{where} lies inside {MAX_NESTING} archives. Unpack the outer ones.")
    try:
        path = tree.files[file].on_disk
        allowance = tree.allowance or Allowance.for_chips(where, tree.files[file].size)
        with path.open("rb") if path else io.BytesIO(tree.read(file)) as stream:
            is_rar = stream.read(4) == b"Rar!"
            members = _rar(stream, where, replace(allowance)) if is_rar else _zip(stream, where)
            files = {name.replace("\\", "/").removeprefix("./"): f for name, f in members.items()}
            name = _own_name(PurePosixPath(file).stem)
            yield Tree(where, name, _without_litter(files), tree.depth + 1, allowance)
    except PermissionError as error:
        raise SarshipError(f"{where} may not be read. Change its permissions.") from error


def _walk(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder's files. Links are followed, but never in a circle."""
    for folder, inner, names in os.walk(root, followlinks=True):
        above = [Path(folder).resolve(), *(each.resolve() for each in Path(folder).parents)]
        inner[:] = [name for name in inner if Path(folder, name).resolve() not in above]
        yield Path(folder), names


def _own_name(name: str) -> str:
    """Without the number that a second download is given."""
    return re.sub(r"(?<=.) ?\(\d+\)$", "", name)


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


def _zip(stream: IO[bytes], where: str) -> dict[str, File]:
    try:
        archive = zipfile.ZipFile(stream)
    except DAMAGE as error:
        raise _damaged(where, "it is cut short, or is no zip") from error
    if len(archive.filelist) > MAX_ARCHIVE_FILES:
        raise SarshipError(f"{where} holds over {MAX_ARCHIVE_FILES:,} files. Split it.")
    if any(member.compress_type not in ZIP_METHODS for member in archive.filelist):
        raise SarshipError(
            f"{where} is packed by another method than Deflate, as Windows packs files over "
            "2 GB. Unpack it in its place."
        )
    return {
        _member_name(member): File(member.file_size, partial(archive.open, member))
        for member in archive.infolist()
        if member.filename and not member.is_dir()
    }


def _member_name(member: zipfile.ZipInfo) -> str:
    """macOS writes names in UTF-8, without the flag that says so."""
    with suppress(UnicodeError):
        return member.filename.encode("cp437").decode()
    return member.filename


def _rar(stream: IO[bytes], where: str, allowance: Allowance) -> dict[str, File]:
    """A solid archive can only be read from start to end, so its members are kept in memory."""
    if not can_read_rar():
        raise SarshipError(
            f"Reading {where} needs libarchive. Install it (Debian: libarchive13), "
            "or unpack the archive in its place."
        )
    import libarchive

    files: dict[str, File] = {}
    unpacked = 0
    stream.seek(0)
    try:
        with libarchive.stream_reader(stream) as archive:
            for entry in archive:
                name = os.fsdecode(entry.pathname)
                if not entry.isfile or UNUSED_IN_RAR in name.lower():
                    continue
                allowance.spend(entry.size or 0)
                if (unpacked := unpacked + (entry.size or 0)) > MAX_INNER_ARCHIVE_BYTES:
                    raise SarshipError(f"{where} unpacks to over 4 GB. Unpack it in its place.")
                content = b"".join(entry.get_blocks())
                files[name] = File(len(content), partial(io.BytesIO, content))
    except libarchive.ArchiveError as error:
        raise _damaged(where, error.msg) from error
    return files


def _damaged(where: str, cause: object) -> SarshipError:
    return SarshipError(f"{where} is damaged ({cause}). Download or copy it again.")


def _without_litter(files: dict[str, File]) -> dict[str, File]:
    """In order, and without hidden files or what macOS, Windows and Office leave about."""
    return {name: files[name] for name in sorted(files) if not LITTER.search(name)}


def _loosely(file: str) -> str:
    return unicodedata.normalize("NFC", str(PurePosixPath(file.replace("\\", "/")))).casefold()
