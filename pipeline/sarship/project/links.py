"""A project's symbolic links.

Through those in .code/, dvc.yaml reaches the installed sarship by the same paths on any machine.
"""

import os
import shlex
import sys
from pathlib import Path

import sarship
import sarship_models
from sarship.layout import DATA_FOLDERS, Project
from sarship_models.errors import SarshipError


def refresh_links(project: Project) -> None:
    folder = project.root / ".code"
    folder.mkdir(exist_ok=True)
    for package in (sarship, sarship_models):
        link, target = folder / package.__name__, Path(str(package.__file__)).parent
        if link.resolve() != target.resolve():
            link.unlink(missing_ok=True)
            link.symlink_to(target, target_is_directory=True)
    launcher = folder / "run"
    script = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m sarship "$@"\n'
    if not launcher.is_file() or launcher.read_text() != script:
        launcher.write_text(script)
        launcher.chmod(0o755)


def refuse_linked_data(project: Project) -> None:
    """DVC does not look inside a linked folder, so it would neither pin it nor see it change."""
    for folder, inner, _ in os.walk(project.data):
        read = DATA_FOLDERS if Path(folder) == project.data else inner
        inner[:] = [name for name in inner if name in read and not name.startswith(".")]
        if link := next(filter(Path.is_symlink, (Path(folder, name) for name in inner)), None):
            raise SarshipError(
                f"{link} is a link to a folder, whose files DVC can neither pin nor watch. "
                "Put the folder itself there, or links to its files (`cp -rs`)."
            )
