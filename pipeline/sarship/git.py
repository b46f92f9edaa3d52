"""The project in git: commits on its branch, and a tag from which each model can be rebuilt."""

import logging
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ruamel.yaml import YAML

from sarship.layout import AREA_FILE, PLUGINS, Project
from sarship_models.errors import SarshipError

log = logging.getLogger(__name__)
PINNED = (
    "params.yaml",
    "dvc.yaml",
    "dvc.lock",
    "data.dvc",
    "splits",
    PLUGINS,
    ".dvc/config",
    ".dvcignore",
    ".gitignore",
)
AUTHOR = {"NAME": "sarship", "EMAIL": "sarship@localhost"}


def git(root: Path, *arguments: str, index: Path | None = None, check: bool = True) -> str:
    """Commits made here are the program's own, so they need no configured identity."""
    env = os.environ | {
        f"GIT_{role}_{k}": v for role in ("AUTHOR", "COMMITTER") for k, v in AUTHOR.items()
    }
    env |= {"GIT_INDEX_FILE": str(index)} if index else {}
    done = subprocess.run(["git", *arguments], cwd=root, env=env, capture_output=True, text=True)
    if done.returncode and check:
        raise SarshipError(f"`git {arguments[0]}` failed in {root}: {done.stderr.strip()}")
    return "" if done.returncode else done.stdout.strip()


def snapshot(project: Project, name: str, fingerprint: str) -> str:
    """The commit that a model's tag names: at first, HEAD with the project's files as they are."""
    root, tag = project.root, f"sarship/{name}/{fingerprint}"
    if existing := git(root, "rev-parse", "--verify", f"refs/tags/{tag}", check=False):
        return existing
    head = git(root, "rev-parse", "--verify", "HEAD", check=False)
    with tempfile.TemporaryDirectory() as scratch:
        index = Path(scratch, "index")
        git(root, "read-tree", head or "--empty", index=index)
        git(
            root,
            "add",
            "--force",
            *(f for f in PINNED if (root / f).exists()),
            ":!*.pyc",
            index=index,
        )
        if pin := _data_as_ingested(root):
            YAML().dump({"outs": [pin]}, file := Path(scratch, "data.dvc"))
            blob = git(root, "hash-object", "-w", str(file))
            entry = f"100644,{blob},{git(root, 'rev-parse', '--show-prefix')}data.dvc"
            git(root, "update-index", "--add", "--cacheinfo", entry, index=index)
        tree = git(root, "write-tree", index=index)
    parent = ["-p", head] if head else []
    made = git(root, "commit-tree", "--no-gpg-sign", tree, *parent, "-m", f"Pin {tag}")
    git(root, "update-ref", f"refs/tags/{tag}", made)
    return made


def commit(project: Project, message: str, *files: str, always: bool = False) -> None:
    """Commit these files on the project's branch, and nothing else that is changed or staged."""
    root, files = project.root, tuple(file for file in files if (project.root / file).exists())
    if not always and not (files and git(root, "status", "--porcelain", *files)):
        return
    unfinished = ("MERGE_HEAD", "rebase-merge", "rebase-apply", "CHERRY_PICK_HEAD")
    if any((root / git(root, "rev-parse", "--git-path", name)).exists() for name in unfinished):
        log.warning(
            "git is in the middle of a merge or rebase. Commit %s yourself.", " ".join(files)
        )
        return
    git(root, "add", *files)
    if always or git(root, "status", "--porcelain", *files):
        options = "--only", "--allow-empty", "--no-gpg-sign", "--no-verify"
        git(root, "commit", *options, "-m", message, "--", *files)


def commit_edits(project: Project) -> None:
    """A person's edits get a commit of their own, which names the settings that changed."""
    yaml = YAML(typ="safe")
    before = git(project.root, "show", "HEAD:./params.yaml", check=False)
    old, new = (dict(_leaves(yaml.load(each) or {})) for each in (before, project.params))
    changes = [
        f"{key}: {old.get(key, '(unset)')} -> {new.get(key, '(unset)')}"
        for key in new | old
        if old.get(key, ...) != new.get(key, ...)
    ]
    subject = f"Set {changes[0]}" if len(changes) == 1 else f"Change {len(changes)} settings"
    body = "\n".join(changes)
    commit(project, f"{subject}\n\n{body}" if changes else "Edit params.yaml", "params.yaml")
    commit(project, "Edit the plugins", PLUGINS)
    commit(project, "Edit the area", AREA_FILE)
    commit(project, "Edit the pipeline's files", "dvc.yaml", "dags", ".dvcignore", ".gitignore")


def _leaves(settings: dict[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _data_as_ingested(root: Path) -> dict[str, object] | None:
    """More data may have been pinned while the model trained."""
    if not (root / "dvc.lock").is_file():
        return None
    inventory = YAML(typ="safe").load(root / "dvc.lock")["stages"].get("inventory", {})
    return next((each for each in inventory.get("deps", []) if each["path"] == "data"), None)
