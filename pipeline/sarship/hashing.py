"""Short, stable hashes of values and files."""

import hashlib
from collections.abc import Iterable
from pathlib import Path


def short_hash(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:20]


def files_hash(paths: Iterable[Path]) -> str:
    digests = []
    for path in sorted(paths):
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return short_hash(*digests)


def draw(*values: object) -> float:
    """A number in [0, 1) that depends on the values alone."""
    return int(short_hash(*values)[:12], 16) / 16**12
