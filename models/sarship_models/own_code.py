"""Imports a user's code from its text, so that two versions of it can be loaded side by side."""

import hashlib
import json
import sys
import tempfile
import traceback
from functools import cache
from importlib import import_module
from pathlib import Path, PurePosixPath
from types import ModuleType

from sarship_models.errors import SarshipError

Code = dict[str, str]  # each file's text, by its path from the top of its package


def import_code(code: Code, module: str) -> ModuleType:
    package, folder = _unpacked(json.dumps(code, sort_keys=True))
    try:
        return import_module(f"{package}.{module}")
    except Exception as error:  # it is the user's code, and may raise anything
        frames = traceback.extract_tb(error.__traceback__)
        own = [f"{f.filename}, line {f.lineno}" for f in frames if folder.name in f.filename]
        where = own[-1].removeprefix(f"{folder.name}/") if own else module
        cause = str(error).replace(f"{package}.", "")
        raise SarshipError(f"{where}: {type(error).__name__}: {cause}") from error


@cache
def _unpacked(text: str) -> tuple[str, "tempfile.TemporaryDirectory[str]"]:
    """As files, since tracebacks and PyTorch's compiler read the source."""
    folder = tempfile.TemporaryDirectory(prefix="sarship-")
    for name, source in json.loads(text).items():
        if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
            raise SarshipError(f"The code of this model has the impossible file name {name!r}.")
        (file := Path(folder.name, name)).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(source, "utf-8")
    package = ModuleType(f"sarship_own_{hashlib.sha256(text.encode()).hexdigest()[:16]}")
    package.__path__ = [folder.name]
    sys.modules[package.__name__] = package
    return package.__name__, folder
