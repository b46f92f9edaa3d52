"""The promote stage. Each step first looks for its own result, so a rerun or a kill is safe."""

import logging
import tempfile
from pathlib import Path

import pandas as pd
from mlflow.entities import Run

from sarship.dataset.split import SplitSummary, read_split, used
from sarship.evaluation.choice import choose_challenger
from sarship.evaluation.results import read_metrics
from sarship.evaluation.standing import Standing, write_standings
from sarship.layout import MODEL_FILES, Project, registered_name
from sarship.registry.history import Event, History, standing
from sarship.registry.review import REVIEW, save_review
from sarship.registry.runs import ensure_run, ensure_version
from sarship.registry.tracking import CHAMPION, Registry, connect, registry_lock
from sarship.settings.schema import Params
from sarship.sources.detected import scene_shards
from sarship.training.record import SEEN, TrainingRecord
from sarship_models.errors import SarshipError

log = logging.getLogger(__name__)
MAX_DESCRIPTION_LETTERS = 5000  # MLflow's column; PostgreSQL enforces it


def promote(project: Project, params: Params) -> None:
    with registry_lock(project), connect(project) as registry:
        standings = {task: _promote_task(registry, project, params, task) for task in params.tasks}
    write_standings(project, {task: each for task, each in standings.items() if each})
    # A project that starts from scenes has them to scan while its labels accumulate.
    if not any(standings.values()) and not scene_shards(project.scenes):
        notes = {task: SplitSummary.read(project.split(task)).notes() for task in params.tasks}
        lines = [f"{task}: {' '.join(own) or 'No model suits it.'}" for task, own in notes.items()]
        raise SarshipError("\n".join(["No task could be trained.", *lines]))


def champion_data(project: Project, params: Params) -> dict[str, pd.DataFrame | None]:
    """For each task, the chips that its champion was made from."""
    data = {}
    with connect(project) as registry, tempfile.TemporaryDirectory() as scratch:
        for task in params.tasks:
            name = registered_name(task, SplitSummary.read(project.split(task)).simulated)
            version = registry.aliases(name).get(CHAMPION)
            file = version and registry.fetch(name, version, Path(scratch), f"{MODEL_FILES}/{SEEN}")
            data[task] = pd.read_parquet(file) if file else None
    return data


def _promote_task(
    registry: Registry, project: Project, params: Params, task: str
) -> Standing | None:
    metrics = read_metrics(project.evaluation(task))
    records = {
        m: TrainingRecord.read(project.model(task, m)) for m in params.models if m in metrics
    }
    if not records:
        return None
    summary = SplitSummary.read(project.split(task))
    name = registered_name(task, summary.simulated)
    history = History(registry, name)
    history.apply_pending()
    runs = {m: ensure_run(registry, project, params, name, r) for m, r in records.items()}
    validation = used(read_split(project.split(task))).query("side == 'validation'")
    best = records[
        choose_challenger(project.evaluation(task), validation, summary.classes, list(records))
    ]

    earlier = _earlier_verdict(history, best)
    event = earlier or _judge(registry, project, params, history, best, runs[best.model_name])
    champion = registry.aliases(name).get(CHAMPION)
    place = standing(history.events(), champion)[event.version]
    result = Standing(
        name=name,
        champion=champion,
        version=event.version,
        model=event.model,
        verdict=event.action,
        place=place,
        reason=event.reason,
        is_new=earlier is None,
    )
    for version in registry.versions(name, f"tags.fingerprint = '{event.fingerprint}'"):
        save_review(registry, version, project.review(task))
    log.info("%s: %s", name, result.sentence())
    return result


def _earlier_verdict(history: History, record: TrainingRecord) -> Event | None:
    """A GPU gives slightly other weights each time, so the same recipe is the same model."""
    same = (
        event
        for event in history.events()
        if record.fingerprint == event.fingerprint or record.recipe_hash == event.recipe_hash
    )
    return next(same, None)


def _judge(
    registry: Registry,
    project: Project,
    params: Params,
    history: History,
    record: TrainingRecord,
    run: Run,
) -> Event:
    # Imported late: a night with nothing new needs neither torch nor matplotlib.
    from sarship.registry.trial import try_version
    from sarship.reports.model_review import model_card, model_review

    client, name, commit = registry.client, history.name, run.data.tags["commit"]
    version = ensure_version(registry, name, run)
    case = try_version(registry, project, params, name, version, record, commit)
    verdict, card = case.verdict, model_card(project, case)
    facts = {
        "version": version,
        "champion_before": case.champion_version,
        "data_hash": record.data_hash,
        "commit": commit,
    }
    client.log_dict(run.info.run_id, facts | verdict.model_dump(), "verdict.json")
    client.log_text(run.info.run_id, model_review(project, case), REVIEW)
    client.log_text(run.info.run_id, card, "card.md")
    client.set_tag(run.info.run_id, "mlflow.note.content", card)
    client.update_model_version(name, str(version), card[:MAX_DESCRIPTION_LETTERS])
    overall = verdict.comparison.overall if verdict.comparison else None
    return history.append(
        Event(
            action=verdict.outcome,
            version=version,
            champion_before=case.champion_version,
            reason=" ".join(verdict.reasons + verdict.notes),
            model=record.model_name,
            fingerprint=record.fingerprint,
            recipe_hash=record.recipe_hash,
            data_hash=record.data_hash,
            commit=commit,
            numbers=overall.model_dump(exclude={"name", "judged", "veto"}) if overall else {},
        )
    )
