"""`scene.json`: what a searched scene is, or why it could not be read."""

import re
from pathlib import Path

from pydantic import BaseModel

from sarship.layout import Project


class SceneFacts(BaseModel):
    name: str
    where: str
    error: str = ""
    polarisations: str = ""
    origin: tuple[int, int] = (0, 0)  # of the searched window, in the whole image
    shape: tuple[int, int] = (0, 0)  # of that window
    pixel_m: tuple[float, float] = (0, 0)
    searched_km2: float = 0
    simulated: bool = False
    notes: list[str] = []

    @classmethod
    def read(cls, folder: Path) -> "SceneFacts":
        return cls.model_validate_json((folder / "scene.json").read_bytes())

    def write(self, folder: Path) -> None:
        (folder / "scene.json").write_text(self.model_dump_json(indent=2), "utf-8")


def searched_scenes(project: Project) -> list[Path]:
    return [folder for folder in project.scene_folders() if not SceneFacts.read(folder).error]


def file_name(scene: str) -> str:
    return re.sub(r"[^\w-]", "_", scene)
