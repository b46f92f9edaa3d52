"""Detections, summed up in a sentence."""

import pandas as pd


def tally(table: pd.DataFrame) -> str:
    parts = ", ".join(f"{count} {name}" for name, count in count_findings(table).items() if count)
    return f"{len(table)} detection{'' if len(table) == 1 else 's'}" + (
        f": {parts}" if parts else ""
    )


def count_findings(table: pd.DataFrame) -> dict[str, int]:
    total, table = len(table), table[~table["duplicate"]]
    unflagged = table[~table[["ghost", "fixed", "on_land"]].any(axis=1)]["status"]
    return {
        "matched to AIS": (unflagged == "matched").sum(),
        "dark": table["dark_ship"].sum(),
        "ambiguous": (unflagged == "ambiguous").sum(),
        "without AIS coverage": (unflagged == "no_coverage").sum(),
        "ghost": table["ghost"].sum(),
        "fixed": (table["fixed"] & ~table["ghost"]).sum(),
        "on mapped land": (table["on_land"] & ~table["fixed"] & ~table["ghost"]).sum(),
        "counted in another scene": total - len(table),
    }
