"""A commit from which a model can be rebuilt, made without touching the user's branch or index."""

import os
import subprocess
import tempfile
from pathlib import Path

from sarship.layout import Project
from sarship_models.errors import SarshipError

PINNED = (
    "params.yaml",
    "dvc.yaml",
    "dvc.lock",
    "data.dvc",
    "splits",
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


def snapshot(project: Project, tag: str) -> str:
    """The commit that `tag` names. It is HEAD with the project's files as they now are."""
    root = project.root
    if existing := git(root, "rev-parse", "--verify", f"refs/tags/{tag}", check=False):
        return existing
    head = git(root, "rev-parse", "--verify", "HEAD", check=False)
    with tempfile.TemporaryDirectory() as scratch:
        index = Path(scratch, "index")
        git(root, "read-tree", head or "--empty", index=index)
        git(root, "add", "--force", *(f for f in PINNED if (root / f).exists()), index=index)
        tree = git(root, "write-tree", index=index)
    parent = ["-p", head] if head else []
    commit = git(root, "commit-tree", "--no-gpg-sign", tree, *parent, "-m", f"Pin {tag}")
    git(root, "update-ref", f"refs/tags/{tag}", commit)
    return commit
