"""dvc.yaml's stages and their order, read without DVC so that a DAG file stays light."""

from dataclasses import dataclass
from pathlib import Path

from ruamel.yaml import YAML

from sarship.project.templates import is_unedited, read_copy, template_text


@dataclass(frozen=True)
class Stage:
    after: list[str]  # the stages whose outputs it reads
    matrix: bool


def read_stages(dvc_yaml: Path) -> dict[str, Stage]:
    """An unedited file is about to be upgraded, and a training worker has none."""
    if not dvc_yaml.is_file() or is_unedited(text := read_copy(dvc_yaml)):
        text = template_text("dvc.yaml")
    stages = YAML(typ="safe").load(text)["stages"]
    outputs = {
        name: [
            path for kind in ("outs", "metrics", "plots") for path in _paths(stage.get(kind, []))
        ]
        for name, stage in stages.items()
    }
    return {
        name: Stage(
            [
                other
                for other, paths in outputs.items()
                if other != name
                if any(
                    a.is_relative_to(b) or b.is_relative_to(a)
                    for a in _paths(stage.get("deps", []))
                    for b in paths
                )
            ],
            "matrix" in stage,
        )
        for name, stage in stages.items()
    }


def _paths(entries: list[str | dict[str, object]]) -> list[Path]:
    """Each path as far as its first variable."""
    names = [entry if isinstance(entry, str) else next(iter(entry)) for entry in entries]
    return [Path(name.partition("$")[0]) for name in names]
