"""Files a delivered table of corrections, vessels or structures beside the earlier ones."""

import re
import shutil
from pathlib import Path

from sarship.dataset.corrections import corrections_in
from sarship.dataset.vessels import register_in
from sarship.files.atomic import replacing
from sarship.layout import Project, table_number
from sarship.scenes.structures import structures_in
from sarship.settings.file import read_params

DELIVERED_TABLE = re.compile(
    r"(corrections|vessels|structures)[^/]*\.(?:csv|xlsx|geojson)", re.IGNORECASE
)


def file_table(delivery: Path, kind: str, project: Project) -> str:
    """It is read first, since a bad table in data/ would stop every nightly run."""
    if kind == "corrections":
        corrections_in(delivery, delivery.name, read_params(project.params).tasks)
    elif kind == "structures":
        structures_in(delivery, delivery.name)
    else:
        register_in(delivery, delivery.name)
    number = ""
    if earlier := project.tables(kind):
        if earlier[-1].read_bytes() == delivery.read_bytes():
            return f"is here already, as {earlier[-1].name}."
        number = f"~{table_number(earlier[-1].name) + 1}"
    target = project.data / f"{kind}{number}{delivery.suffix.lower()}"
    with replacing(target) as partial:
        shutil.move(delivery, partial)
    return f"is stored as {target.name}."
