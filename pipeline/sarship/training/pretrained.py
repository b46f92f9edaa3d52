"""The pretrained files on this disk that a model starts from."""

from sarship.hashing import files_hash
from sarship.layout import Project
from sarship.settings.schema import Model


def pretrained_hash(project: Project, settings: Model) -> str:
    """Of a weights file and a BERT's folder. Blank where the settings name neither."""
    names = getattr(settings.network, "pretrained", None), settings.network.size_reader
    paths = [project.root / name for name in names if isinstance(name, str) and name]
    files = [file for path in paths for file in (path, *path.glob("*")) if file.is_file()]
    return files_hash(files) if files else ""
