"""Whether a nightly run should retrain, by how a task differs from what was last trained."""

from sarship.dataset.identity import describe_ships
from sarship.dataset.split import SplitSummary, read_split
from sarship.evaluation.drift import measure_drift
from sarship.layout import Project
from sarship.settings.schema import Params
from sarship.training.plan import Plan
from sarship.training.record import RECORD, TrainingRecord, read_seen, why_skipped
from sarship.versions import STAGE_VERSIONS


def reason_to_train(project: Project, params: Params, plan: Plan) -> tuple[bool, str]:
    """Measured from the last model trained, so that a refused one is not retried every night."""
    folder = project.model(plan.task, plan.model)
    if plan.skipped:
        return why_skipped(folder) != plan.skipped, plan.skipped
    if not (folder / RECORD).is_file():
        return True, "It has not been trained yet."
    record, seen = TrainingRecord.read(folder), read_seen(folder)
    if record.stage_version != STAGE_VERSIONS["train"]:
        return True, "The training algorithm has changed."
    if record.precision not in (None, params.compute.precision):
        return True, "`compute.precision` has changed."
    if plan.pretrained_hash and record.pretrained_hash not in (None, plan.pretrained_hash):
        return True, "Its pretrained weights have changed."
    if record.recipe_hash == plan.recipe_hash:
        return False, "Its chips and settings are unchanged."
    now = plan.settings.model_dump(mode="json"), params.tasks[plan.task], params.split.model_dump()
    if (record.settings, record.task, record.split) != now:
        return True, "Its settings have changed."
    if set(seen["task_class"]) != set(SplitSummary.read(project.split(plan.task)).classes):
        return True, "The classes that are big enough have changed."
    # Any chip of the task: one that the cap displaced has not changed.
    today = read_split(project.split(plan.task)).query("set_aside in ('', 'over the cap')")
    facts = ["pixel_hash", "split", "task_class"]
    if changed := len(seen) - len(seen[facts].merge(today[facts])):
        return True, f"{changed} of its chips were relabelled, moved or removed."
    new = plan.chips[~plan.chips["pixel_hash"].isin(seen["pixel_hash"])]
    if drifted := [shift.name for shift in measure_drift(seen, new) if shift.drifted]:
        return True, f"The new chips have drifted ({'; '.join(drifted)})."
    ships, least = set(new["ship"]) - set(seen["ship"]), params.nightly.min_new_ships
    return (
        len(ships) >= least,
        f"It has {describe_ships(ships, 'new')} to learn from, and {least} call for retraining.",
    )
