"""Detections, summed up in a sentence."""

import pandas as pd


def tally(table: pd.DataFrame) -> str:
    total, table = len(table), table[~table["duplicate"]]
    unflagged = table[~table[["ghost", "fixed", "on_land"]].any(axis=1)]["status"]
    counts = {
        "matched to AIS": (unflagged == "matched").sum(),
        "dark": table["dark_ship"].sum(),
        "ambiguous": (unflagged == "ambiguous").sum(),
        "without AIS coverage": (unflagged == "no_coverage").sum(),
        "ghost": table["ghost"].sum(),
        "fixed": (table["fixed"] & ~table["ghost"]).sum(),
        "on mapped land": (table["on_land"] & ~table["fixed"] & ~table["ghost"]).sum(),
        "counted in another scene": total - len(table),
    }
    parts = ", ".join(f"{count} {name}" for name, count in counts.items() if count)
    return f"{total} detections" + (f": {parts}" if parts else "")
