"""Every row check, and the tables that they are run on."""

from collections import Counter
from importlib import import_module

import pandas as pd

from sarship.layout import Project
from sarship.plugins import find_plugins
from sarship.quality.check import Check
from sarship.settings.file import read_params
from sarship_models.errors import SarshipError

# Modules of this package, each with its `CHECKS`. A row is quarantined by the first that it fails.
MODULES = ("chip_checks", "ais_checks")
CHECKS: list[Check] = [c for name in MODULES for c in import_module(f"{__package__}.{name}").CHECKS]


def all_checks(project: Project) -> list[Check]:
    plugins = find_plugins(project, "checks", read_params(project.params).plugins.checks)
    checks = [*CHECKS, *(c for each in plugins for c in each.load("CHECKS").CHECKS)]
    for reason, count in Counter(check.reason for check in checks).items():
        if count > 1:
            raise SarshipError(f"Two checks have the reason {reason!r}. Give yours another.")
    return checks


def measured_chips(chips: pd.DataFrame, ais: pd.DataFrame, checks: list[Check]) -> pd.DataFrame:
    """The readable chips, with the columns that the checks need and the store does not hold."""
    ship = chips["chip_id"].map(ais.groupby("chip_id")["mmsi"].min())
    label = chips["label"].str.casefold().replace("", None)
    copies = chips.assign(ship=ship, label=label, bare=ship.isna(), unlabelled=label.isna())
    copies = copies.sort_values(["unlabelled", "bare", "chip_id"]).groupby("pixel_hash")
    chips = chips.assign(
        claims=copies[["ship", "label"]].transform("nunique").max(axis=1).astype(float),
        copy_number=copies.cumcount(),
        original=copies["chip_id"].transform("first"),
    )
    return measured(chips, "chips", checks)


def measured(table: pd.DataFrame, name: str, checks: list[Check]) -> pd.DataFrame:
    own = [check for check in checks if check.table == name]
    return table.assign(**{c.arguments["column"]: c.measure(table) for c in own if c.measure})


def plausible_size(ais: pd.DataFrame) -> pd.Series:
    """The AIS checks' ranges without Great Expectations, which prediction does without."""
    table, plausible = measured(ais, "ais", CHECKS), pd.Series(True, index=ais.index)
    for arguments in (check.arguments for check in CHECKS if check.table == "ais"):
        values = table[arguments["column"]]
        plausible &= ~(values < arguments["min_value"]) if "min_value" in arguments else True
        plausible &= ~(values > arguments["max_value"]) if "max_value" in arguments else True
    return plausible
