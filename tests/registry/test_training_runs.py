"""MLflow's runs while a model trains, and in experiments."""

import os

import pandas as pd
import pytest
from helpers import SARNET, call, free_port, make_project, run_stages, shell, wait_for

from sarship.registry import live
from sarship.registry.tracking import connect
from sarship.sample.scene import write_scene_and_ais
from sarship.settings.file import update_params
from sarship.training import loop
from sarship.training.record import TrainingRecord


def runs_of(project):
    with connect(project) as registry:
        return registry.client, registry.client.search_runs([registry.experiment("sentinel1")])


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(live, "START_AFTER_S", 0)


def test_a_curve_can_be_watched_and_its_run_becomes_the_registered_one(
    promoted, eager, monkeypatch
):
    client, (first,) = runs_of(promoted)
    update_params(promoted.params, {"models": {"sarnet": {"epochs": 3}}})
    save, seen = loop.save_checkpoint, []

    def save_and_wait_for_mlflow(*arguments):
        save(*arguments)
        loss = arguments[-1].curves[-1]["loss"]
        runs = wait_for(
            lambda: client.search_runs(
                [first.info.experiment_id], f"metrics.`curve.loss` = {loss!r}"
            ),
            60,
        )
        seen.append((runs[0].info.run_id, runs[0].info.status))

    monkeypatch.setattr(loop, "save_checkpoint", save_and_wait_for_mlflow)
    # Otherwise the wait for MLflow would count as a slow save.
    monkeypatch.setattr(loop.CheckpointSchedule, "is_due", lambda self: True)
    call(promoted, "stage", "train", "sentinel1", "sarnet")
    run_stages(promoted)
    new, old = runs_of(promoted)[1]
    assert seen == [(new.info.run_id, "RUNNING")] * 3 and "model_id" in new.data.tags
    assert len(client.get_metric_history(new.info.run_id, "curve.loss")) == 3
    record = TrainingRecord.read(promoted.model("sentinel1", "sarnet"))
    assert new.info.end_time - new.info.start_time == pytest.approx(
        1000 * record.training.seconds, abs=2
    )
    assert new.info.run_name != old.info.run_name and "threads" in new.data.tags["hardware"]
    seen_chips = pd.read_parquet(promoted.model("sentinel1", "sarnet") / "seen.parquet")
    assert int(new.data.params["train_chips"]) == (seen_chips["side"] == "train").sum()


def test_a_tracking_server_that_is_down_does_not_stop_training(promoted, eager, monkeypatch, capfd):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    update_params(promoted.params, {"models": {"sarnet": {"epochs": 2}}})
    call(promoted, "stage", "report")
    call(promoted, "stage", "train", "sentinel1", "sarnet")
    assert "Training goes on" in capfd.readouterr().err
    assert "Drift is not measured" in promoted.data_quality.read_text()
    assert len(TrainingRecord.read(promoted.model("sentinel1", "sarnet")).curves) == 2


@pytest.mark.slow
def test_a_part_of_a_run_and_then_a_sweep_whose_winner_is_judged(tmp_path):
    tasks = {"one": {"classes": {"cargo": [], "tanker": [], "fishing": []}}}
    tasks["two"] = {"classes": {"large": ["cargo", "tanker"], "small": ["fishing"]}}
    project = make_project(
        tmp_path / "p", models={"a": SARNET | {"epochs": 1}, "b": SARNET}, tasks=tasks
    )
    write_scene_and_ais(project.data, 0)

    def run(*options, **more):
        return shell(project.root, "sarship", "run", *options, **more)

    assert "has no stage 'fit'" in run("--until", "fit", fails=True).stderr
    assert "has no model 'c'" in run("--model", "c", fails=True).stderr
    said = run("--task", "one", "--model", "a", "--no-promote").stdout
    assert "validation macro-F1" in said and "accuracy" not in said
    assert [
        p.relative_to(p.parents[1]).as_posix() for p in project.root.glob("outputs/models/*/*")
    ] == ["one/a"]
    assert len(call(project, "registry", "list").splitlines()) == 1
    # The models that were left out are not taken for up to date.
    assert "\n  b " in run("--task", "one").stdout

    update_params(project.params, {"tasks": {}, "models": {}})
    update_params(
        project.params, {"tasks": {"one": tasks["one"]}, "models": {"a": SARNET | {"epochs": 1}}}
    )
    run()
    history = call(project, "registry", "history")
    env = os.environ | {
        f"GIT_{a}_{b}": "x" for a in ("AUTHOR", "COMMITTER") for b in ("NAME", "EMAIL")
    }

    def dvc(*arguments):
        done = shell(project.root, "dvc", *arguments, env=env)
        return done.stdout + done.stderr

    grid = "--set-param", "models.a.epochs=2,6"
    dvc("exp", "run", "--queue", "--name", "sweep", *grid)
    said = dvc("exp", "run", "--run-all")
    assert (
        "ERROR" not in said
        and "epoch 6/6" in said
        and "Searching" not in said
        and "ship position" not in said
    )
    call(project, "experiments", "--out", "ranked.csv")
    ranked = pd.read_csv(project.root / "ranked.csv")
    assert list(ranked) == ["experiment", "one.a.validation_macro_f1", "models.a.epochs"]
    assert (
        sorted(ranked["models.a.epochs"]) == [1, 2, 6] and ranked.iloc[:, 1].is_monotonic_decreasing
    )
    assert "with_ais" not in dvc("exp", "show", "--csv")
    with connect(project) as registry:
        runs = registry.client.search_runs(
            [registry.experiment("one")], "tags.dvc_experiment LIKE 'sweep%'"
        )
    assert len(runs) == 2 and history == call(project, "registry", "history")
    for each in runs:
        assert set(each.data.metrics) == {
            "curve.loss",
            "curve.validation_macro_f1",
            "validation_macro_f1",
        }

    dvc("exp", "apply", "sweep-2")
    assert "one.a.validation_macro_f1" in dvc("metrics", "diff", "--all")
    done = run()
    assert "epoch 6/6" not in done.stderr and "Verdict: version" in done.stdout
    assert len(next(project.scans.glob("*/detections.csv")).read_text().splitlines()) > 30
    with connect(project) as registry:
        assert registry.versions("one")[-1].run_id in {each.info.run_id for each in runs}
