"""The promote stage. Each step first looks for its own result, so a rerun or a kill is safe."""

import logging
import tempfile
from pathlib import Path

import pandas as pd
from mlflow.entities import Run

from sarship.dataset.split import SplitSummary, read_split, used
from sarship.evaluation.results import read_metrics
from sarship.layout import MODEL_FILES, Project, registered_name
from sarship.promotion.challenger import choose_challenger
from sarship.promotion.fairness import held_out_hash
from sarship.promotion.listing import REVIEW, find_version, save_review
from sarship.promotion.retraining import best_so_far
from sarship.promotion.status import TaskStatus, write_champions, write_statuses
from sarship.promotion.todays_score import update_todays_score
from sarship.promotion.verdict import gate_settings
from sarship.registry.history import (
    VERDICTS,
    Event,
    History,
    best_version,
    version_statuses,
    was_restored,
)
from sarship.registry.runs import ensure_run, ensure_version, log_training
from sarship.registry.tracking import CHAMPION, Registry, connect, registry_lock
from sarship.settings.schema import Params
from sarship.settings.selection import Selection
from sarship.sources.detected import scene_shards
from sarship.training.record import SEEN, TrainingRecord, read_seen
from sarship.versions import STAGE_VERSIONS
from sarship_models.errors import SarshipError, Unavailable

log = logging.getLogger(__name__)
MAX_DESCRIPTION_LETTERS = 5000  # MLflow's column; PostgreSQL enforces it


def promote(project: Project, params: Params, selection: Selection) -> None:
    chosen = selection.narrow(params)
    if not selection.promote:
        return _log_only(project, params, chosen)
    with registry_lock(project), connect(project, writing=True) as registry:
        statuses = {task: _promote_task(registry, project, chosen, task) for task in chosen.tasks}
        write_champions(project, _champions(registry, params))
    write_statuses(project, statuses, params)
    # A project that starts from scenes has them to scan while its labels accumulate.
    if not any(statuses.values()) and not scene_shards(project):
        notes = {task: SplitSummary.read(project.split(task)).notes() for task in chosen.tasks}
        lines = [f"{task}: {' '.join(own) or 'No model suits it.'}" for task, own in notes.items()]
        raise SarshipError("\n".join(["No task could be trained.", *lines]))


def _log_only(project: Project, params: Params, chosen: Params) -> None:
    log.info("The models are logged to MLflow. None is registered or judged.")
    try:
        with registry_lock(project.home or project), connect(project, writing=True) as registry:
            for task in chosen.tasks:
                name = registered_name(task, SplitSummary.read(project.split(task)).simulated)
                for record in _records(project, chosen, task).values():
                    log_training(registry, project, name, record)
            write_champions(project, _champions(registry, params))
    except Unavailable as error:
        log.warning("%s The next run logs them.", error)
        write_champions(project, {})


def _champions(registry: Registry, params: Params) -> dict[str, int | None]:
    names = [name for name in registry.names() if name.removesuffix("-simulated") in params.tasks]
    return {name: registry.aliases(name).get(CHAMPION) for name in names}


def _records(project: Project, params: Params, task: str) -> dict[str, TrainingRecord]:
    metrics = read_metrics(project.evaluation(task))
    return {m: TrainingRecord.read(project.model(task, m)) for m in params.models if m in metrics}


def champion_data(project: Project, params: Params) -> dict[str, pd.DataFrame | None]:
    """For each task, the chips that its champion was made from."""
    data = {}
    with connect(project) as registry, tempfile.TemporaryDirectory() as scratch:
        for task in params.tasks:
            name = registered_name(task, SplitSummary.read(project.split(task)).simulated)
            version = registry.aliases(name).get(CHAMPION)
            file = version and registry.fetch(name, version, Path(scratch), f"{MODEL_FILES}/{SEEN}")
            data[task] = read_seen(file.parent) if file else None
    return data


def _promote_task(
    registry: Registry, project: Project, params: Params, task: str
) -> TaskStatus | None:
    if not (records := _records(project, params, task)):
        return None
    summary = SplitSummary.read(project.split(task))
    name = registered_name(task, summary.simulated)
    history = History(registry, name)
    history.apply_pending()
    runs = {m: ensure_run(registry, project, name, r) for m, r in records.items()}
    table = read_split(project.split(task))
    validation, held_out = used(table).query("split == 'validation'"), held_out_hash(table)
    chosen = choose_challenger(project.evaluation(task), validation, summary.classes, list(records))

    results: list[TaskStatus] = []
    for model in _challengers(history, records, chosen):
        earlier, is_due = _earlier_verdict(history, records[model], params, held_out)
        event = earlier
        if is_due or event is None:
            event = _judge(
                registry, project, params, history, records[model], runs[model], held_out, earlier
            )
        results.append(_task_status(history, event, is_new=event is not earlier))
        log.info("%s: %s", name, results[-1].sentence())
        if results[-1].status in (CHAMPION, "held"):
            break
    result = next((each for each in results[::-1] if each.is_new), results[-1])
    save_review(registry, find_version(registry, name, result.version), project.review(task))
    update_todays_score(registry, project, name)
    return result


def _challengers(history: History, records: dict[str, TrainingRecord], chosen: str) -> list[str]:
    """The chosen model, then the champion's own: its retrain must not wait behind a loser."""
    if (champion := history.registry.aliases(history.name).get(CHAMPION)) is None:
        return [chosen]
    tags = find_version(history.registry, history.name, champion).tags
    own = records.get(tags.get("model", ""))
    if own and own.model_name != chosen and own.fingerprint != tags["fingerprint"]:
        return [chosen, own.model_name]
    return [chosen]


def _task_status(history: History, event: Event, is_new: bool) -> TaskStatus:
    champion = history.registry.aliases(history.name).get(CHAMPION)
    return TaskStatus(
        name=history.name,
        champion=champion,
        version=event.version,
        model=event.model,
        verdict=event.action,
        status=version_statuses(history.events(), champion)[event.version],
        reason=event.reason,
        is_new=is_new,
    )


def _earlier_verdict(
    history: History, record: TrainingRecord, params: Params, held_out: str
) -> tuple[Event | None, bool]:
    """The last verdict on this model, and whether what it rested on has changed since."""
    events, champion = history.events(), history.registry.aliases(history.name).get(CHAMPION)
    statuses = version_statuses(events, champion)
    for event in reversed([each for each in events if each.action in VERDICTS]):
        status = statuses[event.version]
        # A GPU gives slightly other weights each time, and that must not undo a person's no.
        if status in ("rolled back", "rejected") and event.recipe_hash == record.recipe_hash:
            return event, False
        if event.fingerprint == record.fingerprint:
            today = gate_settings(params), champion, STAGE_VERSIONS["promote"]
            changed = (event.settings, event.champion_before, event.stage_version) != today
            if status == "refused":
                return event, changed or event.may_pass or event.held_out_hash != held_out
            return event, changed and status in ("held", "outdated")
    return None, True


def _judge(
    registry: Registry,
    project: Project,
    params: Params,
    history: History,
    record: TrainingRecord,
    run: Run,
    held_out: str,
    earlier: Event | None,
) -> Event:
    # Imported late: a run with nothing new needs neither torch nor matplotlib.
    from sarship.promotion.reloading import judge_version
    from sarship.promotion.review_page import model_card, model_review

    client, name, commit = registry.client, history.name, run.data.tags["commit"]
    version = ensure_version(registry, name, run)
    events = history.events()
    best = best_version(events, registry.aliases(name).get(CHAMPION))
    result = judge_version(registry, project, params, name, version, record, commit, best)
    verdict = result.verdict
    if verdict.policy == "retrain" and verdict.outcome == "promoted" and was_restored(events):
        verdict.outcome = "held"
        verdict.notes.append("A person rolled back the last champion, so a person decides this.")
    grounds = verdict.settings, held_out, result.champion_version
    if (
        earlier
        and earlier.may_pass
        and verdict.may_pass
        and grounds == (earlier.settings, earlier.held_out_hash, earlier.champion_before)
    ):
        return earlier  # the cause is still there, and the history has it already
    card = model_card(project, result)
    gains = {number: each.gain for number, each in verdict.retrain_gains.items()}
    facts = {
        "version": version,
        "champion_before": result.champion_version,
        "data_hash": record.data_hash,
        "commit": commit,
    }
    client.log_dict(run.info.run_id, facts | verdict.model_dump(mode="json"), "verdict.json")
    client.log_text(run.info.run_id, model_review(project, result, events), REVIEW)
    client.log_text(run.info.run_id, card, "card.md")
    client.set_tag(run.info.run_id, "mlflow.note.content", card)
    client.update_model_version(name, str(version), card[:MAX_DESCRIPTION_LETTERS])
    overall = verdict.comparison.overall if verdict.comparison else None
    return history.append(
        Event(
            action=verdict.outcome,
            version=version,
            champion_before=result.champion_version,
            reason=" ".join(verdict.reasons + verdict.notes),
            model=record.model_name,
            fingerprint=record.fingerprint,
            recipe_hash=record.recipe_hash,
            data_hash=record.data_hash,
            commit=commit,
            numbers=overall.model_dump(exclude={"name", "tested_on", "judged", "veto"})
            if overall
            else {},
            tested_on=verdict.tested_on,
            policy=verdict.policy,
            settings=verdict.settings,
            held_out_hash=held_out,
            stage_version=STAGE_VERSIONS["promote"],
            may_pass=verdict.may_pass,
            best_version=best_so_far(version, gains) if gains else None,
        )
    )
