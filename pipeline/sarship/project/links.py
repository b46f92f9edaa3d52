""".code/: how dvc.yaml reaches the installed sarship by paths that are the same on any machine."""

import shlex
import sys
from pathlib import Path

import sarship
import sarship_models
from sarship.layout import Project


def refresh_links(project: Project) -> None:
    folder = project.root / ".code"
    folder.mkdir(exist_ok=True)
    for package in (sarship, sarship_models):
        link, target = folder / package.__name__, Path(str(package.__file__)).parent
        if link.resolve() != target.resolve():
            link.unlink(missing_ok=True)
            link.symlink_to(target, target_is_directory=True)
    script, launcher = (
        f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m sarship "$@"\n',
        folder / "run",
    )
    if not launcher.is_file() or launcher.read_text() != script:
        launcher.write_text(script)
        launcher.chmod(0o755)
