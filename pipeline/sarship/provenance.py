"""The line at the foot of every page: when it was made, and from which data and commit."""

from datetime import UTC, datetime
from importlib.metadata import version

from ruamel.yaml import YAML

from sarship.git import git
from sarship.layout import Project

HASH_LETTERS = 12


def provenance(project: Project | None, data: str = "", commit: str = "") -> str:
    """Without `data` and `commit`, they are the project's pin of data/ and its last commit."""
    line = f"Made on {datetime.now(UTC):%Y-%m-%d at %H:%M} UTC by sarship {version('sarship')}"
    if project is None:
        return f"{line}, from {data}, outside any project."
    root = project.root
    if not data:
        pin = YAML(typ="safe").load(root / "data.dvc")["outs"][0].get("md5", "")
        data = f"the data pinned as {pin[:HASH_LETTERS]}" if pin else "data that is not pinned"
    is_edited = not commit and git(root, "status", "--porcelain", "params.yaml", check=False)
    commit = commit or git(root, "rev-parse", "--verify", "HEAD", check=False)
    where = f"at commit {commit[:HASH_LETTERS]}" if commit else "before any commit"
    return f"{line}, from {data}, {where}{' with params.yaml edited' if is_edited else ''}."
