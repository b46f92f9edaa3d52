"""The files that a project gets from sarship, and how its copies compare with them."""

import hashlib
import re
from pathlib import Path

TEMPLATE = Path(__file__).with_name("template")
# Each file's name in a project, and in the template, where DVC and git must not take it for theirs.
FILES = {
    "params.yaml": "params.yaml",
    "dvc.yaml": "dvc-yaml",
    "data.dvc": "data-dvc",
    ".dvc/config": "dvc-config",
    ".dvc/.gitignore": "dvc-gitignore",
    ".dvcignore": "dvcignore",
    ".gitignore": "gitignore",
    "splits/.gitkeep": "gitkeep",
} | {f"dags/sarship_{dag}.py": f"{dag}-dag" for dag in ("intake", "nightly", "scoring", "approval")}
# The files that name sarship's own interfaces. The others are the user's from the start.
MANAGED = [name for name in FILES if name == "dvc.yaml" or name.startswith("dags/")]
CHECKSUMS = Path(__file__).with_name("template_checksums.txt")


def template_text(name: str) -> str:
    return (TEMPLATE / FILES[name]).read_text("utf-8")


def read_copy(path: Path) -> str:
    """Line endings and a byte-order mark are no edits."""
    return path.read_text("utf-8-sig", errors="replace")


def checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def is_unedited(text: str) -> bool:
    """Whether this sarship or an earlier one wrote exactly this text."""
    return checksum(text) in CHECKSUMS.read_text("utf-8").split()


def revision(text: str) -> int:
    """The number in the line `# sarship template N`. The first release had no such line."""
    found = re.search(r"^# sarship template (\d+)", text, re.MULTILINE)
    return int(found[1]) if found else 1
