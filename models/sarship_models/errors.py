"""The errors that are shown to people without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError


class SarshipError(Exception):
    """A fault that the user can mend. The message gives the file, the value and the remedy."""


class Unavailable(SarshipError):
    """A service or the disk failed. Trying again later may work."""


class PartlyRead(SarshipError):
    """Some files are damaged. `result` is what the others gave."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


@contextmanager
def reading_model(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, ValueError, SafetensorError) as error:
        cause = str(error).partition("\n")[0]
        raise SarshipError(f"The model in {folder} is damaged ({cause}). Copy it again.") from error


def check_format(found: object, known: int, what: str) -> None:
    """Refuse something that a newer sarship stored."""
    if isinstance(found, int) and found > known:
        raise SarshipError(
            f"{what} has format {found}, and this sarship reads up to {known}. Upgrade sarship."
        )
