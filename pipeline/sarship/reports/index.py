"""reports/index.html: every scene and nightly run, with the dark ships over time."""

from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel

from sarship.files.atomic import write_text
from sarship.git import git
from sarship.layout import Project
from sarship.provenance import provenance
from sarship.reports.page import render

SUMMARY = "summary.json"
NIGHTLY_SUBJECT = "Nightly run of "
MAX_BARS = 120
PERIODS = {"D": "day", "W": "week", "M": "month", "Y": "year"}


class SceneSummary(BaseModel):
    """A scene's row. It lies beside the scene's page, so that the index reads no table."""

    scene: str
    time: datetime | None
    searched_km2: float
    detections: int
    dark: int
    matched: int
    no_coverage: int
    unseen: int
    warning: str
    simulated: bool


def write_index(project: Project) -> None:
    pages = [page.name for page in sorted(project.reports.glob("*-*.html"))]
    write_text(project.index, index_page(project, "scenes/", pages))


def index_page(project: Project, scenes_url: str, pages: list[str]) -> str:
    """Each scene's page is linked under `scenes_url`."""
    scenes = [_row(file, scenes_url) for file in project.scans.glob(f"*/{SUMMARY}")]
    scenes.sort(key=lambda row: (row["time"] or "", row["scene"]), reverse=True)
    return render(
        "index.html",
        ["elements.js", "index.js"],
        data={"scenes": scenes, "nights": _nightly_runs(project)},
        chart=_dark_ships_over_time([row for row in scenes if row["time"]]),
        pages=pages,
        simulated=any(row["simulated"] for row in scenes),
        made=provenance(project),
    )


def _row(file: Path, scenes_url: str) -> dict[str, Any]:
    summary = SceneSummary.model_validate_json(file.read_bytes())
    return summary.model_dump() | {
        "time": summary.time and f"{summary.time:%Y-%m-%d %H:%M}",
        "url": f"{scenes_url}{file.parent.name}/scan.html",
    }


def _nightly_runs(project: Project) -> list[dict[str, str]]:
    """Each leaves a commit that says how it ended."""
    log = git(project.root, "log", f"--grep=^{NIGHTLY_SUBJECT}", "--format=%h %s", check=False)
    runs = []
    for line in log.splitlines():
        commit, _, subject = line.partition(f" {NIGHTLY_SUBJECT}")
        day, _, outcome = subject.partition(": ")
        runs += [{"day": day, "outcome": outcome, "commit": commit}] if outcome else []
    return runs


def _dark_ships_over_time(scenes: list[dict[str, Any]]) -> dict[str, Any] | None:
    if not scenes:
        return None
    table = pd.DataFrame(scenes)
    for code in PERIODS:
        periods = pd.to_datetime(table["time"]).dt.to_period(code)
        if len(span := pd.period_range(periods.min(), periods.max())) <= MAX_BARS:
            break
    # A scene in which AIS could judge nothing must not pass for one with no dark ships.
    table["judged"] = table["dark"] + table["matched"] > 0
    sums = table.assign(scenes=1).groupby(periods)[["dark", "scenes", "judged"]].sum()
    bars = sums.reindex(span, fill_value=0).assign(start=span.start_time.strftime("%Y-%m-%d"))
    return {"period": PERIODS[code], "bars": bars.to_dict("records"), "most": bars["dark"].max()}
