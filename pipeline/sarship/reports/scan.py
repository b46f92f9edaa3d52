"""A scene's page: its picture, its detections and their chips."""

from pathlib import Path

import pandas as pd

from sarship.reports.page import data_uri, render, thumbnails
from sarship.scenes.facts import SceneFacts
from sarship.scenes.tally import tally
from sarship.store.chips import read_chips

# Each kind of detection, in the order that it matters, with its colour.
KINDS = {
    "dark ship": "#ff3b30",
    "disagrees with its AIS": "#ff9f0a",
    "ambiguous": "#ffd60a",
    "no AIS coverage": "#64d2ff",
    "matched": "#30d158",
    "ghost": "#bf9af2",
    "fixed object": "#d0d4d9",
    "on mapped land": "#c8a165",
    "counted in another scene": "#8e8e93",
}
MAX_CARDS = 600


def scan_page(
    folder: Path,
    table: pd.DataFrame,
    chips: pd.DataFrame,
    store: Path,
    warnings: list[str],
    notes: list[str],
) -> str:
    """`chips` has the store's row for each row of `table`."""
    facts = SceneFacts.read(folder)
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    ships = [row | {"kind": _kind(row), "place": place} for place, row in enumerate(rows)]
    ships.sort(key=lambda ship: (list(KINDS).index(ship["kind"]), -(ship["dark_confidence"] or 0)))
    shown = read_chips(store, chips.iloc[[ship["place"] for ship in ships[:MAX_CARDS]]])
    for ship, chip in zip(ships, shown, strict=False):
        ship["pictures"] = thumbnails(chip)
    return render(
        "scan.html",
        facts=facts,
        simulated=facts.simulated,
        overview=data_uri((folder / "overview.jpg").read_bytes(), "image/jpeg"),
        tally=tally(table),
        warnings=warnings,
        notes=[*facts.notes, *notes],
        kinds=KINDS,
        ships=ships,
    )


def _kind(row: dict[str, object]) -> str:
    tests = {
        "counted in another scene": row["duplicate"],
        "ghost": row["ghost"],
        "fixed object": row["fixed"],
        "on mapped land": row["on_land"],
        "dark ship": row["dark_ship"],
        "disagrees with its AIS": row["type_mismatch"] or row["length_mismatch"],
        "no AIS coverage": row["status"] == "no_coverage",
    }
    return next((kind for kind, holds in tests.items() if holds), str(row["status"]))
