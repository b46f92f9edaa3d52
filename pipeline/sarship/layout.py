"""Where things lie in a project. The paths under outputs/ are the ones that dvc.yaml declares."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sarship_models.errors import SarshipError

CHIP_FOLDERS = ("opensarship", "fusar", "chips")
DATA_FOLDERS = (*CHIP_FOLDERS, "scenes", "ais")
# With this variable set, a stage writes all its messages to standard output.
PLAIN_OUTPUT = "SARSHIP_PLAIN_OUTPUT"
PLUGINS = "plugins"
FETCHED = "fetched"
AREA_FILE = "area.geojson"
# Tables directly under data/. The inbox stores later ones as corrections~2.csv, and so on.
DATA_TABLE = re.compile(r"(corrections|vessels|structures)(?:~(\d+))?\.(?:csv|xlsx|geojson)")
# Where a stored model's own files lie inside an MLflow model.
MODEL_FILES = "data/model"


@dataclass(frozen=True)
class Project:
    root: Path

    @classmethod
    def around(cls, folder: Path = Path()) -> Self | None:
        """The project that holds this folder, if one does."""
        for root in (folder.resolve(), *folder.resolve().parents):
            if (root / "params.yaml").is_file() and (root / "dvc.yaml").is_file():
                return cls(root)
        return None

    @classmethod
    def here(cls, folder: Path = Path()) -> Self:
        if project := cls.around(folder):
            return project
        raise SarshipError(
            f"{folder.resolve()} is not in a sarship project (no params.yaml and dvc.yaml). "
            "Change into one, or make one with `sarship init DIR`."
        )

    @property
    def is_job(self) -> bool:
        """Whether this is a worker's folder for one training."""
        return (self.root / "job.zip").is_file()

    @property
    def home(self) -> "Project | None":
        """The project that this one works for: itself, unless it is a temporary copy.

        DVC runs an experiment in such a copy, and so does a worker. A remote one has no home.
        """
        root = self.root.resolve()
        outer = Project.around(root.parent)
        if outer and any(map(root.is_relative_to, (outer.state, outer.root / ".dvc/tmp"))):
            return outer
        return None if self.is_job else self

    @property
    def params(self) -> Path:
        return self.root / "params.yaml"

    @property
    def data(self) -> Path:
        return self.root / "data"

    def tables(self, kind: str) -> list[Path]:
        """The tables of `corrections`, `vessels` or `structures`, the oldest first."""
        names = [
            path.name for path in self.data.glob(f"{kind}*") if DATA_TABLE.fullmatch(path.name)
        ]
        return [self.data / name for name in sorted(names, key=lambda n: (table_number(n), n))]

    @property
    def fetched_structures(self) -> Path:
        return self.data / "structures"

    @property
    def structures(self) -> list[Path]:
        """The lists of fixed structures."""
        return [*self.tables("structures"), *sorted(self.fetched_structures.glob("[!.]*.*"))]

    @property
    def state(self) -> Path:
        """Caches, checkpoints and locks. Nothing is lost if it is deleted."""
        return self.root / ".sarship"

    @property
    def airflow(self) -> Path:
        """The database, password and logs of `sarship up`."""
        return self.root / ".airflow"

    @property
    def study_results(self) -> Path:
        return self.root / "studies"

    @property
    def failure(self) -> Path:
        """Where a failing stage leaves its error for the process that ran DVC."""
        return self.state / "failure.json"

    @property
    def reading(self) -> Path:
        """Exists while the data stages of a nightly run are reading data/."""
        return self.state / "reading"

    @property
    def inventory(self) -> Path:
        return self.root / "outputs/inventory"

    @property
    def ais(self) -> Path:
        return self.root / "outputs/ais"

    @property
    def scenes(self) -> Path:
        return self.root / "outputs/scenes"

    @property
    def fetched(self) -> Path:
        """A folder for each fetched scene, which holds the result of its search."""
        return self.data / FETCHED

    @property
    def fetched_in_use(self) -> Path:
        """The detect stage lists them, since a copy of each would double their space."""
        return self.scenes / "fetched.json"

    def scene_folders(self) -> list[Path]:
        """The results of the detect stage."""
        listing = self.fetched_in_use
        names = json.loads(listing.read_bytes())["scenes"] if listing.is_file() else {}
        return [*sorted(self.scenes.glob("*/")), *(self.fetched / name for name in names)]

    @property
    def detections(self) -> Path:
        return self.root / "outputs/detections.parquet"

    @property
    def store(self) -> Path:
        return self.root / "outputs/store"

    @property
    def quality(self) -> Path:
        return self.root / "outputs/quality"

    @property
    def matched(self) -> Path:
        return self.root / "outputs/matched"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    @property
    def data_quality(self) -> Path:
        return self.reports / "data-quality.html"

    @property
    def index(self) -> Path:
        return self.reports / "index.html"

    def audit(self, task: str) -> Path:
        return self.reports / f"label-audit-{task}.html"

    def set_aside(self, task: str) -> Path:
        return self.reports / f"set-aside-{task}.csv"

    @property
    def scans(self) -> Path:
        return self.reports / "scenes"

    def review(self, task: str) -> Path:
        return self.reports / f"model-review-{task}.html"

    def study(self, name: str) -> Path:
        return self.reports / "studies" / name

    def imported_split(self, task: str) -> Path:
        return self.root / "splits" / f"{task}.csv"

    @property
    def near_copies(self) -> Path:
        """No task's name begins with an underscore."""
        return self.root / "splits/_near_copies.csv"

    def split(self, task: str) -> Path:
        return self.root / "outputs/splits" / task

    def model(self, task: str, model: str) -> Path:
        return self.root / "outputs/models" / task / model

    def evaluation(self, task: str) -> Path:
        return self.root / "outputs/evaluation" / task


def table_number(name: str) -> int:
    return int(Path(name).stem.partition("~")[2] or 1)


def registered_name(task: str, simulated: bool) -> str:
    return f"{task}-simulated" if simulated else task
