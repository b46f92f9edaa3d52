"""What `sarship run` ends by printing."""

import pandas as pd

from sarship.cli.output import as_text
from sarship.dataset.identity import describe_ships, identity_caveat
from sarship.dataset.match import read_notes
from sarship.dataset.split import SplitSummary, read_split, used
from sarship.evaluation.results import VALIDATION_SCORE, read_metrics
from sarship.layout import Project, registered_name
from sarship.promotion.status import TaskStatus, read_statuses
from sarship.quality.verdict import QualityVerdict, describe_faults, read_quarantine
from sarship.reports.data_quality import raw_input_concerns
from sarship.scenes.facts import file_name
from sarship.scenes.tally import tally
from sarship.settings.file import read_params
from sarship.settings.schema import Params
from sarship.settings.selection import Selection
from sarship.training.record import why_skipped


def summary(project: Project, vanished: str, selection: Selection) -> str:
    params, statuses = selection.narrow(read_params(project.params)), read_statuses(project)
    if selection.until not in (None, "promote", "scan", "evaluate"):
        return f"\nStopped after {selection.until}, as asked."
    is_judged = selection.promote and selection.until != "evaluate"
    chips, quarantine = QualityVerdict.read(project.quality).chips, read_quarantine(project.quality)
    lines = [
        "",
        f"Data: {chips.rows_in} chips in, {chips.kept} kept, {chips.quarantined} quarantined.",
    ]
    faults = [*filter(None, [vanished]), *describe_faults(quarantine[quarantine["fault"]])]
    lines += [f"  {line}" for line in (*faults, *raw_input_concerns(project), *read_notes(project))]
    if not is_judged:
        return "\n".join([*lines, "", *_validation_lines(project, params)])
    statuses = {task: statuses[task] for task in params.tasks if task in statuses}
    for task in params.tasks:
        lines += ["", *_task_lines(project, params, task, statuses.get(task))]
    scenes = {} if selection.until == "promote" else _newest_scenes(project)
    for name, found in scenes.items():
        dark = found[found["dark_ship"]][
            ["lat", "lon", "length_m", "dark_confidence", "predicted", "confidence"]
        ]
        title = f"{name} (simulated)" if found["simulated"].any() else name
        lines += ["", f"Scene {title}"]
        if (warnings := project.scans / name / "warnings.txt").is_file():
            lines += [f"  {line}" for line in warnings.read_text("utf-8").splitlines()]
        lines.append(f"  {tally(found)}.")
        if len(dark):
            lines += [f"  {line}" for line in ("Dark ships:", *as_text(dark.head(10)).splitlines())]
    reports = [project.data_quality, *map(project.review, statuses)]
    reports += [project.index] if scenes else []
    reports += [project.scans / name / "scan.html" for name in scenes]
    return "\n".join([*lines, "", "Reports:", *(f"  {path}" for path in reports)])


def _validation_lines(project: Project, params: Params) -> list[str]:
    """No test scores, which would tempt one to choose by them."""
    rows = [
        {
            "task": registered_name(task, SplitSummary.read(project.split(task)).simulated),
            "model": name,
            "validation macro-F1": scores[VALIDATION_SCORE],
        }
        for task in params.tasks
        for name, scores in read_metrics(project.evaluation(task)).items()
    ]
    table = as_text(pd.DataFrame(rows)) if rows else "No model could be trained."
    return [table, "", "Nothing was registered or judged."]


def _newest_scenes(project: Project) -> dict[str, pd.DataFrame]:
    detections = pd.read_parquet(project.detections)
    newest = (
        []
        if detections.empty
        else detections.groupby("scene")["time"].max().sort_values().index[-3:]
    )
    return {
        name: pd.read_csv(project.scans / name / "detections.csv")
        for name in map(file_name, newest)
    }


def _task_lines(
    project: Project, params: Params, task: str, status: TaskStatus | None
) -> list[str]:
    split, metrics = SplitSummary.read(project.split(task)), read_metrics(project.evaluation(task))
    title = f"{task} (simulated)" if split.simulated else task
    notes = split.notes()
    if not split.skipped:
        notes += [
            f"{m}: {why}" for m in params.models if (why := why_skipped(project.model(task, m)))
        ]
    if status is None:
        return [title, *(f"  {note}" for note in notes)]
    table = pd.DataFrame(
        {
            "": name,
            "accuracy": scores["with_ais"]["accuracy"],
            "macro-F1": scores["with_ais"]["macro_f1"],
            "accuracy, no AIS": scores["without_ais"]["accuracy"],
            "macro-F1, no AIS": scores["without_ais"]["macro_f1"],
        }
        for name, scores in metrics.items()
    )
    test = used(read_split(project.split(task))).query("split == 'test'")
    notes += filter(None, [identity_caveat(test)])
    champion = f"{status.name} version {status.champion}" if status.champion else "none yet"
    body = [
        *as_text(table).splitlines(),
        *notes,
        f"Verdict: {status.sentence()}",
        f"Champion: {champion}",
    ]
    return [
        f"{title}: {', '.join(split.classes)}; tested on {describe_ships(test['ship'])}",
        *(f"  {line}" for line in body),
    ]
