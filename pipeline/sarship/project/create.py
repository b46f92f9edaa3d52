"""`sarship init`: a new project, from the same files that sarship's own checkout runs."""

import logging
import shutil
from pathlib import Path
from typing import Any

from ruamel.yaml.comments import CommentedSeq

from sarship.git import git
from sarship.layout import AREA_FILE, DATA_FOLDERS, Project
from sarship.project.templates import FILES, TEMPLATE
from sarship.settings.file import round_trip_yaml, update_params
from sarship_models.errors import SarshipError

log = logging.getLogger(__name__)
ADDED_TO = (".gitignore", ".dvcignore")
SAMPLE_CHIPS = {"opensarship": 420, "fusar": 130}
SAMPLE_TASKS = ("sentinel1", "fusar-7")  # one for each sensor


def create_project(root: Path, preset: str, sample: bool, area: str | None = None) -> Project:
    """The folder may exist, and may hold data already. Nothing in it is overwritten."""
    project = Project(root)
    _check_room(project, sample)
    setting = None if area is None else _keep_area(project, area)
    for name, source in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        with (root / name).open("ab") as file:
            if file.tell():
                file.write(b"\n")
            file.write((TEMPLATE / source).read_bytes())
    _forget_checkout_data(project)
    update_params(project.params, preset_changes(preset))
    if setting:
        update_params(project.params, {"fetch": {"area": setting}})
    for folder in DATA_FOLDERS:
        (project.data / folder).mkdir(parents=True, exist_ok=True)
    if sample and preset == "quick":
        update_params(project.params, preset_changes("sample"))
    if sample:
        _write_sample(project)
    # Its own repository even inside another, so that its tags and commits stay its own.
    if not (root / ".git").exists():
        git(root, "init", "--quiet")
        git(root, "add", "--force", *FILES, *[AREA_FILE] * (setting == AREA_FILE))
        git(root, "commit", "--no-gpg-sign", "--no-verify", "-m", "Start a sarship project")
    return project


def _check_room(project: Project, sample: bool) -> None:
    root = project.root
    if shutil.which("git") is None:
        raise SarshipError("A project needs git, which is not on the PATH. Install it.")
    if root.is_file():
        raise SarshipError(f"{root} is a file. Name a folder.")
    if taken := [name for name in FILES if name not in ADDED_TO and (root / name).exists()]:
        raise SarshipError(f"{root / taken[0]} exists already. Name a new folder.")
    if sample and any(path.is_file() for path in project.data.rglob("*")):
        raise SarshipError(f"{project.data} holds data already. Put the sample in a new folder.")


def _keep_area(project: Project, text: str) -> object:
    """Gives the setting that names the area. A file is copied, so that the project stands alone."""
    from sarship.fetch.area import EXAMPLES, parse_area, read_area

    area = read_area(setting := parse_area(text), Path())
    log.info("The area is %s.", area.describe())
    if not isinstance(setting, str):
        (box := CommentedSeq(setting)).fa.set_flow_style()
        return box
    if setting.lower() in EXAMPLES:
        return setting.lower()
    content, copy = Path(setting).expanduser().read_bytes(), project.root / AREA_FILE
    if copy.exists() and copy.read_bytes() != content:
        raise SarshipError(f"{copy} exists already. Name a new folder.")
    project.root.mkdir(parents=True, exist_ok=True)
    copy.write_bytes(content)
    return AREA_FILE


def preset_changes(preset: str) -> dict[str, Any]:
    return round_trip_yaml().load(TEMPLATE.with_name("presets.yaml"))[preset]


def _forget_checkout_data(project: Project) -> None:
    """In an editable install the template is the checkout, which may have been run on data."""
    update_params(project.params, {"tasks": {}})
    yaml, pin = round_trip_yaml(), project.root / "data.dvc"
    outs = [{"path": out["path"], "hash": out["hash"]} for out in yaml.load(pin)["outs"]]
    yaml.dump({"outs": outs}, pin)


def _write_sample(project: Project) -> None:
    from sarship.dataset.tasks import known_tasks
    from sarship.files.rasters import reading_images
    from sarship.sample.fusar import write_fusar
    from sarship.sample.opensarship import write_opensarship
    from sarship.sample.scene import write_scene_and_ais

    tasks = {name: task for name, task in known_tasks().items() if name in SAMPLE_TASKS}
    update_params(project.params, {"tasks": tasks})
    with reading_images():
        write_opensarship(project.data / "opensarship", SAMPLE_CHIPS["opensarship"], seed=0)
        write_fusar(project.data / "fusar", SAMPLE_CHIPS["fusar"], seed=0)
        write_scene_and_ais(project.data, seed=0)
