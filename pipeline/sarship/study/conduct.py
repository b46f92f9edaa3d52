"""Plans a study, runs the trials that have no result yet, and reports."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from sarship.dataset.split import SplitSummary
from sarship.files.cache import link
from sarship.git import commit
from sarship.layout import Project, registered_name
from sarship.pipeline import preparation, runner
from sarship.provenance import provenance
from sarship.registry.studies import log_tables, log_trial
from sarship.registry.tracking import connect
from sarship.settings.file import read_params
from sarship.settings.schema import Params
from sarship.study.design import PUBLISHED, STUDIES, Row, at_full_size, changed
from sarship.study.tables import Outcome, write_tables
from sarship.study.trials import Trial, prepare_trial, run_trial
from sarship_models.errors import SarshipError

log = logging.getLogger(__name__)


@contextmanager
def alone(project: Project) -> Iterator[None]:
    """Studies share their trials, so one runs at a time."""
    project.state.mkdir(exist_ok=True)
    try:
        with FileLock(project.state / "study.lock", blocking=False):
            yield
    except Timeout as error:
        raise SarshipError("Another study is running in this project. Wait for it.") from error


def plan_study(
    project: Project, name: str, task: str | None, seeds: int, epochs: int | None
) -> list[tuple[Outcome, list[Trial]]]:
    """Brings the data stages up to date. From then on, the project is free to run and change."""
    with runner.project_lock(project):
        preparation.prepare(project)
        params, store = read_params(project.params), project.state / "studies/store"
        if task and task not in params.tasks:
            raise SarshipError(f"There is no task {task!r}. Use one of {', '.join(params.tasks)}.")
        runner.reproduce(project, "split")
        shutil.rmtree(store, ignore_errors=True)
        shutil.copytree(project.store, store, copy_function=link)
        rows = list(STUDIES[name](project, params, task))
        if epochs:
            rows = [_shortened(row, epochs) for row in rows]
        with _quiet_stages():
            return [_planned(project, params, row, seeds, store) for row in rows]


def announce(planned: list[tuple[Outcome, list[Trial]]]) -> str:
    trials = {trial.key: trial for _, own in planned for trial in own}
    if not (left := [trial for trial in trials.values() if trial.stored_scores() is None]):
        return f"{len(trials)} runs, all done already."
    from sarship.study.estimate import estimate_seconds

    time = timedelta(seconds=round(estimate_seconds(left)))
    return f"{len(trials)} runs, {len(left)} still to do: about {time} on this machine."


def conduct(
    project: Project, name: str, planned: list[tuple[Outcome, list[Trial]]]
) -> tuple[pd.DataFrame, list[str]]:
    """The table, and why any runs failed. Those are tried again the next time."""
    outcomes, failures = [outcome for outcome, _ in planned], []
    work = [(outcome, trial) for outcome, own in planned for trial in own]
    if not work:
        raise SarshipError(f"No row of this study can run. {outcomes[0].note}")
    tasks = {trial.row.data for _, trial in work}
    simulated = any(SplitSummary.read(project.split(task)).simulated for task in tasks)
    experiment = registered_name(f"study-{name}", simulated)
    with connect(project, writing=True) as registry:
        for number, (outcome, trial) in enumerate(work, 1):
            title = f"{', '.join(outcome.labels.values())}, seed {trial.seed}"
            try:
                if (scores := trial.stored_scores()) is None:
                    log.info("Run %d of %d: %s.", number, len(work), title)
                    with _quiet_stages():
                        scores = run_trial(trial)
            except SarshipError as error:
                outcome.note = f"Failed: {error}"
                failures.append(f"{title}: {error}")
                continue
            outcome.scores[trial.seed] = scores
            settings = trial.params.model_dump(mode="json", include={"tasks", "split", "models"})
            log_trial(registry, experiment, title, trial.key, settings, scores)
        folder, caveats = project.study(name), _caveats(project, work, simulated)
        table = write_tables(folder, name, outcomes, caveats, simulated, provenance(project))
        log_tables(registry, experiment, folder)
    commit(project, f"Record the results of the study {name}", project.study_results.name)
    return table, failures


def _planned(
    project: Project, params: Params, row: Row, seeds: int, store: Path
) -> tuple[Outcome, list[Trial]]:
    if row.task is None:
        return Outcome(row, note=f"Not trained: the project has no task {row.data}."), []
    trials = [prepare_trial(project, params, row, seed, store) for seed in range(seeds)]
    skipped = [trial for trial in trials if trial.skipped]
    note = skipped[0].skipped if skipped else ""
    if 0 < len(skipped) < seeds:
        note = f"Seed {', '.join(str(trial.seed) for trial in skipped)}. {note}"
    return Outcome(row, chips=trials[0].chips, note=note), [t for t in trials if not t.skipped]


def _shortened(row: Row, epochs: int) -> Row:
    warmup = row.model.warmup_epochs * epochs // row.model.epochs
    model = changed(row.model, {"epochs": epochs, "warmup_epochs": warmup})
    return replace(row, model=model)


def _caveats(project: Project, work: list[tuple[Outcome, Trial]], simulated: bool) -> list[str]:
    params, trials = read_params(project.params), [trial for _, trial in work]
    epochs = {trial.row.model.network.family: trial.row.model.epochs for trial in trials}
    shrunk = [f for f in PUBLISHED["protocols"] if f in epochs and not at_full_size(params, f)]
    tasks, seeds = sorted({t.row.data for t in trials}), len({t.seed for t in trials})
    caveats = [
        f"Scores are on the test split of {', '.join(tasks)}, as the mean and standard deviation "
        f"over {seeds} seed(s). A seed draws both the split and the training.",
        "Epochs: " + ", ".join(f"{family} {count}" for family, count in epochs.items()) + ".",
    ]
    if simulated:
        caveats.insert(0, "The data is simulated: these scores say nothing of real ships.")
    if shrunk:
        caveats.append(
            f"These are not the published networks, but changed ones: {', '.join(shrunk)}."
        )
    return [
        *caveats,
        "Published figures are the papers' own, from their chips and their random splits.",
    ]


@contextmanager
def _quiet_stages() -> Iterator[None]:
    """A trial's stages would print a dozen lines each. A terminal still shows their progress."""
    stages = [
        logging.getLogger(f"sarship.{part}") for part in ("dataset", "training", "evaluation")
    ]
    for each in stages:
        each.setLevel(logging.WARNING)
    try:
        yield
    finally:
        for each in stages:
            each.setLevel(logging.NOTSET)
