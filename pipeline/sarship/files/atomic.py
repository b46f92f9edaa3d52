"""Writing that a kill cannot leave half done."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sarship.hashing import short_hash


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden path to make a file or a new folder at. It takes `path`'s name once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{short_hash(path.name)}.partial")
    remove(partial)
    try:
        yield partial
        partial.replace(path)
    finally:
        remove(partial)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
