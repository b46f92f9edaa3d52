import json
import shutil

import mlflow
import pandas as pd
import pytest
from helpers import (
    SARNET,
    call,
    editing,
    make_project,
    run_stages,
    run_to_evaluation,
    shell,
    write_chips,
)
from sklearn.metrics import f1_score

from sarship.dataset.split import read_split
from sarship.git import git
from sarship.layout import Project
from sarship.registry.history import History
from sarship.registry.tracking import connect
from sarship.settings.file import update_params
from sarship.training.record import TrainingRecord
from sarship_models.errors import SarshipError


def state(project):
    with connect(project) as registry:
        actions = [(e.action, e.version) for e in History(registry, "sentinel1").events()]
        return registry.aliases("sentinel1"), len(registry.versions("sentinel1")), actions


@pytest.fixture(scope="module")
def improvable_original(tmp_path_factory):
    """A champion that never learnt tankers, and an evaluated challenger that has."""
    project = make_project(tmp_path_factory.mktemp("improvable") / "project", chips=300)
    run_to_evaluation(project)
    tankers = pd.read_parquet(project.split("sentinel1") / "chips.parquet")
    tankers = tankers.query("split == 'train' and task_class == 'tanker'")[8:]
    corrections = project.data / "corrections.csv"
    tankers[["chip_id"]].assign(label="cargo").to_csv(corrections, index=False)
    update_params(
        project.params, {"split": {"balance": "none"}, "gate": {"max_calibration_error": 1}}
    )
    assert run_stages(project)["sentinel1"].champion == 1
    corrections.unlink()
    run_to_evaluation(project)
    return project


@pytest.fixture
def improvable(improvable_original, tmp_path):
    return Project(shutil.copytree(improvable_original.root, tmp_path / "copy", symlinks=True))


def test_a_better_model_is_promoted_and_a_rollback_sticks(improvable):
    call(improvable, "stage", "promote")
    assert state(improvable)[0] == {"champion": 2, "challenger": 2}
    assert "version 1, in place of 2" in call(
        improvable, "registry", "rollback", "--reason", "=odd"
    )

    # Trained again to slightly other weights, as a GPU would.
    shutil.rmtree(improvable.state)
    update_params(improvable.params, {"compute": {"precision": "bf16"}})
    assert run_stages(improvable)["sentinel1"].status == "rolled back"
    history = [("promoted", 1), ("promoted", 2), ("rolled back", 1)]
    assert state(improvable) == ({"champion": 1, "challenger": 2}, 2, history)
    call(improvable, "registry", "history", "--out", "history.csv")
    assert pd.read_csv(improvable.root / "history.csv")["reason"].iloc[-1] == "'=odd"
    with pytest.raises(SarshipError, match="no earlier champion"):
        call(improvable, "registry", "rollback")
    with pytest.raises(SarshipError, match=r"rolled back.*--force"):
        call(improvable, "registry", "approve", "--version", "2")
    call(improvable, "registry", "approve", "--version", "2", "--force")
    assert state(improvable)[0]["champion"] == 2


@pytest.mark.slow
def test_predict_follows_the_registry_and_loads_mlflow_only_after_a_change(improvable):
    def predicted():
        command = ["-X", "importtime", "-m", "sarship", "predict", "data/chips/first/0_vv.tif"]
        said = shell(improvable.root, "python", *command).stderr
        return said.partition("models:/sentinel1/")[2][0], "mlflow" in said

    call(improvable, "stage", "promote")
    assert [predicted(), predicted()] == [("2", True), ("2", False)]
    call(improvable, "registry", "rollback")
    assert predicted() == ("1", True)


def test_review_mode_waits_for_a_person(improvable):
    update_params(improvable.params, {"gate": {"mode": "review"}})
    call(improvable, "stage", "promote")
    assert state(improvable)[0] == {"champion": 1, "challenger": 2}
    call(improvable, "registry", "list", "--out", "list.csv")
    assert list(pd.read_csv(improvable.root / "list.csv")["status"]) == ["champion", "held"]
    assert "Against the champion: macro-F1" in call(
        improvable, "registry", "show", "--version", "2"
    )
    call(improvable, "registry", "approve", "sentinel1")
    call(improvable, "stage", "promote")
    history = [("promoted", 1), ("held", 2), ("approved", 2)]
    assert state(improvable) == ({"champion": 2, "challenger": 2}, 2, history)
    with pytest.raises(SarshipError, match="waiting for approval"):
        call(improvable, "registry", "approve")


class Killed(BaseException):
    pass


WRITES = "create_run log_batch set_tag set_terminated create_model_version log_dict log_text "
WRITES += "update_model_version set_model_version_tag set_registered_model_alias"


@pytest.mark.slow
def test_a_kill_after_any_write_ends_in_one_version_and_one_verdict(improvable_original, tmp_path):
    """After the kill no write gets through, so no clean-up code can help."""
    for allowed in range(1, 100):
        project = Project(
            shutil.copytree(improvable_original.root, tmp_path / str(allowed), symlinks=True)
        )
        writes = []

        def dying(original, writes=writes, allowed=allowed):
            def method(*arguments, **options):
                if len(writes) >= allowed:
                    raise Killed
                result = original(*arguments, **options)
                writes.append(original.__name__)
                return result

            return method

        with pytest.MonkeyPatch.context() as patch:
            for name in WRITES.split():
                patch.setattr(mlflow.MlflowClient, name, dying(getattr(mlflow.MlflowClient, name)))
            try:
                call(project, "stage", "promote")
                break
            except Killed:
                pass
        mlflow.tracking.fluent._active_run_stack.get().clear()
        aliases, _, actions = state(project)
        assert aliases["champion"] == 1 or actions[-1] == ("promoted", 2)
        call(project, "stage", "promote")
        assert state(project) == (
            {"champion": 2, "challenger": 2},
            2,
            [("promoted", 1), ("promoted", 2)],
        )
        with connect(project) as registry:
            assert len(registry.client.search_runs([registry.experiment("sentinel1")])) == 2
        shutil.rmtree(project.root)
    assert set(writes) == set(WRITES.split())


def test_an_alias_moved_in_mlflow_is_respected(improvable):
    call(improvable, "stage", "promote")
    with connect(improvable) as registry:
        registry.client.set_registered_model_alias("sentinel1", "champion", "1")
    call(improvable, "stage", "promote")
    assert state(improvable)[0]["champion"] == 1


def test_a_new_tracking_store_is_noticed(promoted, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/other.db")
    call(promoted, "stage", "promote")
    assert (tmp_path / "other.db").is_file()
    assert state(promoted) == ({"champion": 1, "challenger": 1}, 1, [("promoted", 1)])


@pytest.mark.slow
def test_a_moved_project_keeps_its_models(tmp_path):
    run_stages(project := make_project(tmp_path / "here"))
    moved = Project(project.root.rename(tmp_path / "over there"))
    assert len(call(moved, "predict", "data/chips/first").splitlines()) == 201
    write_chips(moved.data / "chips/second", 30, seed=1)
    assert run_stages(moved)["sentinel1"].version == 2
    assert not project.root.exists()


def test_what_mlflow_holds(promoted):
    record = TrainingRecord.read(promoted.model("sentinel1", "sarnet"))
    with connect(promoted) as registry:
        client = registry.client
        version = client.get_model_version_by_alias("sentinel1", "champion")
        run = client.get_run(version.run_id)
        curve = client.get_metric_history(version.run_id, "curve.loss")
        files = {file.path for file in client.list_artifacts(version.run_id)}
        verdict = json.loads(mlflow.artifacts.load_text(f"{run.info.artifact_uri}/verdict.json"))
    assert (version.tags["verdict"], version.tags["data_hash"]) == ("promoted", record.data_hash)
    assert "**Promoted.**" in version.description and "**Training data:**" in version.description
    assert files >= {"review.html", "card.md", "verdict.json"}
    assert run.data.params["learning_rate"] == str(SARNET["learning_rate"])
    assert [point.value for point in curve] == [point["loss"] for point in record.curves]
    assert verdict["comparison"]["overall"]["challenger"] == pytest.approx(
        (run.data.metrics["with_ais.macro_f1"] + run.data.metrics["without_ais.macro_f1"]) / 2
    )
    assert verdict["commit"] == version.tags["commit"]
    assert "width: 8" in git(promoted.root, "show", f"{verdict['commit']}:params.yaml")
    assert git(promoted.root, "rev-list", "--count", "HEAD") == "1"
    stored = (promoted.root / "mlartifacts").rglob("*")
    # OpenVINO's is plain numbers. The others would be pickles.
    assert [p.name for p in stored if p.suffix in (".pkl", ".pt", ".bin")] == ["graph.bin"]


def test_a_task_that_cannot_be_trained_does_not_stop_the_others(promoted):
    rare = {"classes": {"tug": [], "cargo": []}, "ignore": ["*"]}
    update_params(promoted.params, {"tasks": {"rare": rare}})
    assert list(run_stages(promoted)) == ["sentinel1"]
    with editing(promoted.data / "chips/first/labels.csv") as table:
        table["label"] = "cargo"
    with pytest.raises(
        SarshipError, match=r"No task could be trained.\nsentinel1: .*fewer than two"
    ):
        run_stages(promoted)
    assert state(promoted)[0]["champion"] == 1


def test_a_rejected_version_stays_rejected(improvable):
    update_params(improvable.params, {"gate": {"mode": "review"}})
    call(improvable, "stage", "promote")
    assert (
        call(improvable, "registry", "reject", "--reason", "odd")
        == "Rejected: sentinel1 version 2\n"
    )
    update_params(improvable.params, {"gate": {"mode": "auto"}})
    call(improvable, "stage", "promote")
    assert state(improvable)[2] == [("promoted", 1), ("held", 2), ("rejected", 2)]
    for version in ([], ["--version", "1"]):
        with pytest.raises(SarshipError, match="waiting for approval"):
            call(improvable, "registry", "reject", *version)


def test_after_a_rollback_the_next_retrain_waits_for_a_person(improvable):
    call(improvable, "stage", "promote")
    call(improvable, "registry", "rollback")
    write_chips(improvable.data / "chips/second", 5, seed=1)
    status = run_stages(improvable)["sentinel1"]
    assert (status.version, status.verdict, status.champion) == (3, "held", 1)


def test_the_list_says_what_each_score_was_measured_on(promoted):
    write_chips(promoted.data / "chips/second", 100, seed=1)
    update_params(promoted.params, {"models": {"sarnet": {"epochs": 1}}})
    assert run_stages(promoted)["sentinel1"].champion == 1
    call(promoted, "registry", "list", "--out", "list.csv")
    champion, challenger = pd.read_csv(promoted.root / "list.csv").to_dict("records")
    chips = read_split(promoted.split("sentinel1")).query("split == 'test'")
    first = chips[chips["chip_id"].str.startswith("first")]
    assert champion["tested_on"] == f"{first['ship'].nunique()} ships"
    assert champion["tested_on_today"] == f"{chips['ship'].nunique()} ships"
    assert pd.isna(challenger["macro_f1_today"])
    scores = []
    for option in ("--ais", "--no-ais"):
        call(promoted, "predict", "data/chips", option, "--out", "answers.csv")
        answers = pd.read_csv(promoted.root / "answers.csv").merge(chips[["chip_id"]])
        scores.append(f1_score(answers["label"], answers["predicted"], average="macro"))
    assert champion["macro_f1_today"] == pytest.approx(sum(scores) / 2)


@pytest.mark.parametrize("uri", ["sqlite:///mlflow.db", "sqlite:///{copy}/mlflow.db", None])
def test_a_copy_changes_nothing_in_the_original(improvable, tmp_path, monkeypatch, uri):
    update_params(improvable.params, {"gate": {"mode": "review"}})
    call(improvable, "stage", "promote")
    copy = Project(shutil.copytree(improvable.root, tmp_path / "second", symlinks=True))
    call(improvable, "registry", "approve")

    def contents():
        return {path: path.read_bytes() for path in improvable.root.rglob("*") if path.is_file()}

    before = contents()
    if uri:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri.format(copy=copy.root))
    call(copy, "registry", "reject")
    update_params(copy.params, {"models": {"sarnet": {"epochs": 1}}})
    run_stages(copy)
    assert "weights of" in call(copy, "clean", "--apply", "--keep-days", "0")
    assert contents() == before
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{improvable.root}/mlflow.db")
    for command in (["stage", "promote"], ["clean", "--apply"], ["registry", "rollback"]):
        with pytest.raises(SarshipError, match="another project"):
            call(copy, *command)
    assert contents() == before


def test_a_store_whose_making_was_cut_short_is_made_again(tmp_path):
    project = make_project(tmp_path, chips=0)
    code = (
        "import sqlalchemy; from mlflow.store.tracking.dbmodels.initial_models import Base\n"
        "Base.metadata.create_all(sqlalchemy.create_engine('sqlite:///mlflow.db'))\n"
        "import sqlite3; sqlite3.connect('mlflow.db').execute('CREATE TABLE experiment_tags (x)')"
    )
    shell(project.root, "python", "-c", code)
    assert call(project, "registry", "list").startswith("name")
    with connect(project) as registry:
        registry.client.set_experiment_tag(registry.experiment("any"), "key", "value")
