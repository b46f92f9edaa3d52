"""Finds a user's own networks, sources and checks, in plugins/ or in an installed package."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

from sarship.layout import PLUGINS, Project
from sarship_models.errors import SarshipError
from sarship_models.own_code import Code, import_code


@dataclass(frozen=True)
class Plugin:
    module: str
    code: Code  # of that module, and of those of its own package that it imports

    @classmethod
    def find(cls, project: Project | None, module: str) -> "Plugin":
        top = module.partition(".")[0]
        root, code, waiting = _root_of(project, top), {}, [module]
        if not (root and _file_of(root, module)):
            raise SarshipError(
                f"There is no module `{module}`. Name one in {PLUGINS}/, such as `{PLUGINS}.mine` "
                f"for {PLUGINS}/mine.py, or install the package that has it."
            )
        while waiting:
            name = waiting.pop()
            waiting += filter(None, [name.rpartition(".")[0]])
            if (file := _file_of(root, name)) and (key := file.as_posix()) not in code:
                # Relative, so that a copy imports its own neighbours.
                own_import = re.compile(rf"^(\s*from\s+)(?={top}\b)", re.MULTILINE)
                text = (root / file).read_text("utf-8-sig")
                waiting += _own_imports(text, file, top)
                code[key] = own_import.sub(rf"\g<1>{'.' * len(file.parts)}", text)
        return cls(module, dict(sorted(code.items())))

    def load(self, *needed: str) -> Any:
        is_installed = self.module.partition(".")[0] != PLUGINS
        module = import_module(self.module) if is_installed else import_code(self.code, self.module)
        if lacking := [name for name in needed if not hasattr(module, name)]:
            raise SarshipError(f"The plugin `{self.module}` must define `{lacking[0]}`.")
        return module


@cache
def advertised(kind: str) -> dict[str, str]:
    """The entry points of `sarship.networks`, `sarship.sources` or `sarship.checks`."""
    return {each.name: each.value for each in entry_points(group=f"sarship.{kind}")}


def find_plugins(project: Project | None, kind: str, named: Sequence[str]) -> list[Plugin]:
    """Those that params.yaml names, and then those of installed packages."""
    modules = dict.fromkeys([*named, *sorted(advertised(kind).values())])
    return [Plugin.find(project, module) for module in modules]


def _root_of(project: Project | None, top: str) -> Path | None:
    if top == PLUGINS:
        return project.root if project else None
    if not (spec := find_spec(top)):
        return None
    return Path(next(iter(spec.submodule_search_locations or [str(spec.origin)]))).parent


def _file_of(root: Path, module: str) -> Path | None:
    path = Path(*module.split("."))
    files = (path / "__init__.py", path.with_suffix(".py"))
    return next((file for file in files if (root / file).is_file()), None)


def _own_imports(text: str, file: Path, top: str) -> Iterator[str]:
    try:
        nodes = ast.walk(ast.parse(text))
    except SyntaxError as error:
        raise SarshipError(f"{file}, line {error.lineno}: {error.msg}.") from error
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), ".".join(file.parent.parts))
            if base.partition(".")[0] == top:
                yield from (f"{base}.{each.name}" for each in node.names)
        elif isinstance(node, ast.Import) and any(
            each.name.partition(".")[0] == top for each in node.names
        ):
            raise SarshipError(
                f"{file}, line {node.lineno}: import your own modules as `from {top} import ...`, "
                "so that a copy of the code imports its own."
            )
