"""data/vessels.csv: a register of `mmsi` and `type`, which tells apart what AIS calls cargo."""

from pathlib import Path

import pandas as pd

from sarship.layout import Project
from sarship.tables.cells import parse_mmsi
from sarship.tables.reading import file_content, read_table
from sarship_models.errors import SarshipError

ALIASES = dict.fromkeys(("label", "class", "ship_type", "vessel_type", "detailed_label"), "type")


def read_register(project: Project) -> dict[int, str]:
    """A later table overrules an earlier one."""
    tables = [register_in(path, f"data/{path.name}") for path in project.tables("vessels")]
    return {mmsi: kind for table in tables for mmsi, kind in table.items()}


def register_in(path: Path, name: str) -> dict[int, str]:
    if not (content := file_content(path)).strip():
        return {}
    table = read_table(content, name, ["mmsi", "type"], ["mmsi"], ALIASES)
    if "type" not in table.columns:
        raise SarshipError(f"{name} has no column `type`. Add one, such as Bulk Carrier.")
    register: dict[int, str] = {}
    for row in table.rows:
        row.check_width()
        mmsi, kind = row.value("mmsi", parse_mmsi), row.text("type")
        if mmsi and kind and register.setdefault(mmsi, kind).casefold() != kind.casefold():
            raise SarshipError(
                f"{row.where}: {mmsi} is listed above as {register[mmsi]!r}. Keep one."
            )
    return register


def with_register(chips: pd.DataFrame, register: dict[int, str]) -> pd.DataFrame:
    """The register gives the detailed label of the chips whose source has none."""
    listed = chips["mmsi"].map(register).astype("str").fillna("")
    return chips.assign(
        detailed_label=chips["detailed_label"].mask(chips["detailed_label"] == "", listed)
    )
