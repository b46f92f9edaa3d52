"""A scene's page: a map of its detections and AIS ships, with a table and cards."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sarship.globe import Plane, to_xyz
from sarship.reports.page import data_uri, render, thumbnails
from sarship.scenes.facts import SceneFacts
from sarship.scenes.scene_map import OVERVIEW, SceneMap
from sarship.scenes.tally import tally
from sarship.tables.text import as_csv, write_geojson
from sarship_models.chip import Chip

UNSEEN = "AIS ship not seen"
# Each finding, in the order that it matters. The colours are Okabe and Ito's, for the colour-blind.
FINDINGS = {
    "dark ship": "#f0e442",
    "disagrees with its AIS": "#d55e00",
    "ambiguous": "#cc79a7",
    "no AIS coverage": "#ffffff",
    "matched": "#56b4e9",
    "ghost": "#9a9a9a",
    "fixed object": "#009e73",
    "on mapped land": "#8c6d31",
    "counted in another scene": "#555555",
    UNSEEN: "#e69f00",
}
STATIC = ("leaflet/leaflet.css", "leaflet/leaflet.js", "elements.js", "scan.css", "scan.js")


def with_findings(table: pd.DataFrame) -> pd.DataFrame:
    """Adds `finding`, and the `number` by which the page knows each detection."""
    tests = {
        "counted in another scene": table["duplicate"],
        "ghost": table["ghost"],
        "fixed object": table["fixed"],
        "on mapped land": table["on_land"],
        "dark ship": table["dark_ship"],
        "disagrees with its AIS": table["type_mismatch"] | table["length_mismatch"],
        "no AIS coverage": table["status"] == "no_coverage",
    }
    finding = table["status"].case_when([(holds, name) for name, holds in tests.items()])
    rank = finding.map(list(FINDINGS).index).astype(float) - table["dark_confidence"].fillna(0) / 2
    return table.assign(number=rank.rank(method="first").astype(int), finding=finding)


def scan_page(
    folder: Path,
    table: pd.DataFrame,
    chips: list[Chip],
    unseen: pd.DataFrame,
    tracks: dict[int, Any],
    **sentences: Any,
) -> str:
    """`chips` are those of `table`'s rows. `sentences` are `warnings`, `notes` and `made`."""
    facts, scene = SceneFacts.read(folder), SceneMap.read(folder)
    plane = scene.plane if scene else Plane(*next(iter(table[["lat", "lon"]].to_numpy()), (0, 0)))

    def on_map(rows: pd.DataFrame, prefix: str = "") -> list[list[float] | None]:
        xy = plane.xy(to_xyz(*rows[[f"{prefix}lat", f"{prefix}lon"]].to_numpy(float).T))
        return [each.tolist() if np.isfinite(each).all() else None for each in xy.round()]

    overview = scene and data_uri((folder / OVERVIEW).read_bytes(), "image/jpeg")
    data = {
        # The page draws its table from these files, so the two cannot disagree.
        "files": {"detections": _files(table), "unseen": _files(unseen)},
        "places": {
            "detections": on_map(table),
            "expected": on_map(table, "ais_"),
            "true": on_map(table, "ais_true_"),
            "unseen": on_map(unseen),
        },
        "pictures": [list(thumbnails(chip, facts.polarisations).items()) for chip in chips],
        "chip_m": max(np.multiply(chips[0].bands[0].shape, chips[0].pixel_m)) if chips else 0,
        "tracks": tracks,
        "scene": scene and scene.model_dump(mode="json") | {"overview": overview},
        "findings": FINDINGS,
        "unseen_finding": UNSEEN,
    }
    return render(
        "scan.html",
        STATIC,
        facts=facts,
        scene=scene,
        simulated=facts.simulated,
        tally=tally(table),
        counts=table["finding"].value_counts().to_dict() | {UNSEEN: len(unseen)},
        is_withheld=table["status_reason"].notna().any(),
        is_uncovered=len(table) and (table["status"] == "no_coverage").all(),
        data=data,
        **sentences,
    )


def _files(table: pd.DataFrame) -> dict[str, str]:
    write_geojson([pa.Table.from_pandas(table, preserve_index=False)], file := io.BytesIO())
    return {"csv": as_csv(table), "geojson": file.getvalue().decode()}
