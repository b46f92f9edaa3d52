"""The commands as people type them, through the real DVC."""

import json
import os
import re
import shutil

import pytest
from helpers import ROOT, SARNET, call, editing, make_project, replace_section, shell, write_chips

from sarship.git import git
from sarship.layout import Project
from sarship.pipeline.preparation import prepare
from sarship.project.create import create_project
from sarship.project.templates import FILES
from sarship.sample.opensarship import write_opensarship
from sarship.settings.file import read_params, update_params
from sarship.training.record import TrainingRecord
from sarship_models.errors import SarshipError


def raw_files(project):
    return {path: path.read_bytes() for path in project.data.rglob("*") if path.is_file()}


def repro(project):
    return re.findall(r"Running stage '(.*)'", shell(project.root, "dvc", "repro").stdout)


@pytest.mark.slow
def test_from_init_to_a_model_that_its_commit_rebuilds(tmp_path):
    nobody = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    shell(tmp_path, "sarship", "init", "my ships", "--preset", "quick", env=nobody)
    project = Project(tmp_path / "my ships")
    replace_section(project, models={"sarnet": SARNET, "other": SARNET | {"seed": 1}})
    write_chips(project.data / "chips/first", 200)
    write_opensarship(tmp_path, 24, seed=0)
    (project.data / "opensarship/cut.zip").write_bytes(
        next(tmp_path.glob("*.zip")).read_bytes()[:9999]
    )
    with editing(project.data / "chips/first/labels.csv") as table:
        table.loc[0, "label"] = "Crago"
    before = raw_files(project)

    done = shell(project.data, "sarship", "run", env=nobody)
    assert "Wrote the tasks that data/ supports into params.yaml: sentinel1." in done.stderr
    for expected in (
        "data/opensarship/cut.zip is damaged",
        "labels.csv, line 2: unknown label 'Crago'",
        "size only",
        "Champion: sentinel1 version 1",
        str(project.review("sentinel1")),
    ):
        assert expected in done.stdout
    assert raw_files(project) == before

    assert repro(project) == ["inventory", "report", "promote"]
    assert len(call(project, "registry", "history").splitlines()) == 2
    metrics = shell(project.root, "dvc", "metrics", "show", "--json").stdout
    assert "macro_f1" in metrics
    plots = json.loads(shell(project.root, "dvc", "plots", "show", "--json").stdout)
    assert len(plots["data"]) == 6 and not plots.get("errors")

    first = TrainingRecord.read(project.model("sentinel1", "sarnet"))
    update_params(project.params, {"models": {"sarnet": {"learning_rate": 0.001}}})
    assert [stage for stage in repro(project) if "train" in stage] == ["train@sentinel1-sarnet"]
    assert (
        TrainingRecord.read(project.model("sentinel1", "sarnet")).fingerprint != first.fingerprint
    )

    clone = Project(tmp_path / "clone")
    git(
        tmp_path, "clone", "--branch", f"sarship/sentinel1/{first.fingerprint}", "my ships", "clone"
    )
    shutil.copytree(
        project.root / ".dvc/cache",
        clone.root / ".dvc/cache",
        ignore=shutil.ignore_patterns("runs"),
    )
    shell(clone.root, "dvc", "checkout", "data.dvc")
    call(clone, "prepare")
    shell(clone.root, "dvc", "repro", "--force", "train@sentinel1-sarnet")
    rebuilt, clock = (
        TrainingRecord.read(clone.model("sentinel1", "sarnet")),
        {"training": {"started", "seconds"}},
    )
    assert rebuilt.model_dump(exclude=clock) == first.model_dump(exclude=clock)


@pytest.mark.slow
def test_mistakes_get_a_short_message(tmp_path):
    project = make_project(tmp_path, chips=0, tasks={})

    def complaint(program="sarship", command="run"):
        before = raw_files(project)
        message = shell(project.root, program, command, fails=True).stderr
        assert raw_files(project) == before
        assert len(message.splitlines()) <= 8 and "Traceback" not in message
        return message

    assert re.search(r"data holds no chips.*data/opensarship/", complaint())
    (project.data / "opensarship/cut.zip").write_bytes(b"PK\x03\x04 and no more")
    assert re.search(r"cut\.zip is damaged.*again", complaint())
    write_chips(project.data / "chips/first", 30)
    assert "Run `sarship run` once" in complaint("dvc", "repro")
    update_params(project.params, {"split": {"sed": 1}})
    assert "params.yaml: unknown key `split.sed`. Did you mean `seed`?" in complaint()


def test_init_ships_the_checkouts_own_files(tmp_path):
    (tmp_path / ".gitignore").write_text("mine")
    project = create_project(tmp_path, "standard", sample=False)
    for name in set(FILES) - {".gitignore", "params.yaml", "data.dvc"}:
        assert (project.root / name).read_bytes() == (ROOT / name).read_bytes()
    assert read_params(project.params).models == read_params(ROOT / "params.yaml").models
    assert (tmp_path / ".gitignore").read_text().startswith("mine\n")
    assert git(tmp_path, "status", "--porcelain") == ""
    with pytest.raises(SarshipError, match="exists already"):
        create_project(tmp_path, "quick", sample=False)


def test_a_sample_model_is_never_a_real_tasks_champion(promoted):
    from helpers import run_stages

    shutil.rmtree(promoted.data / "chips")
    write_opensarship(promoted.data / "opensarship", 240, seed=0)
    update_params(promoted.params, {"tasks": {"sentinel1": {"ignore": ["*"]}}})
    assert run_stages(promoted)["sentinel1"].name == "sentinel1-simulated"
    assert len(call(promoted, "registry", "list", "sentinel1").splitlines()) == 2
    for page in (promoted.data_quality, promoted.review("sentinel1")):
        assert "simulated data" in page.read_text()


def test_help_imports_nothing_heavy(tmp_path):
    code = (
        "import sys, sarship.cli; print(*{'numpy', 'pandas', 'pydantic', 'dvc'} & set(sys.modules))"
    )
    assert shell(tmp_path, "python", "-c", code).stdout == "\n"


@pytest.mark.slow
def test_a_run_leaves_nothing_for_git_to_undo_and_a_clone_gets_its_data(tmp_path):
    project = make_project(tmp_path / "project", chips=0, tasks={})
    write_chips(project.data / "chips/first", 200)
    update_params(project.params, {"gate": {"alpha": 0.05}})
    call(project, "run")
    assert git(project.root, "status", "--porcelain") == ""
    assert "gate.alpha: 0.025 -> 0.05" in git(project.root, "log", "--format=%B", "params.yaml")
    pin = (project.root / "data.dvc").read_text()

    # An experiment trains and scores, and leaves the registry alone.
    history = call(project, "registry", "history")
    identity = {f"GIT_{a}_{b}": "x" for a in ("AUTHOR", "COMMITTER") for b in ("NAME", "EMAIL")}
    experiment = "exp", "run", "--set-param", "models.sarnet.epochs=12"
    shell(project.root, "dvc", *experiment, env=os.environ | identity)
    assert len(TrainingRecord.read(project.model("sentinel1", "sarnet")).curves) == 12
    assert call(project, "registry", "history") == history
    assert len(call(project, "registry", "list").splitlines()) == 2

    git(tmp_path, "clone", "project", "clone")
    clone = Project(tmp_path / "clone")
    with pytest.raises(SarshipError, match="pins 401 files that are not in"):
        call(clone, "run")
    assert (clone.root / "data.dvc").read_text() == pin
    shell(clone.root, "dvc", "remote", "add", "--local", "-d", "o", project.root / ".dvc/cache")
    (clone.data / "vessels.csv").write_text("mmsi,type\n")
    call(clone, "prepare")
    assert len(raw_files(clone)) == 402

    (clone.data / "chips/first/0_vv.tif").unlink()
    said = prepare(clone)
    assert said.startswith("1 of the 402 pinned files are gone") and "chips/first/0_vv.tif" in said
    assert said in git(clone.root, "log", "-1", "--format=%B")
    shell(clone.root, *said.partition("To get them back: ")[2].split())
    assert (clone.root / "recovered/chips/first/0_vv.tif").is_file()


@pytest.mark.parametrize(
    "command",
    [
        "predict c --out c/labels.csv",
        "predict c/0_vv.tif --out c/labels.csv",
        "chips c --out ./c/../c/labels.csv",
        "match d.csv a/ais.csv --out a/ais.csv",
        "match d.csv a --out d.csv",
        "match d.csv a --out link.csv",
        "ais a --out a/ais.csv",
        "scan scene.zip --ais a --out a/ais.csv",
        "scan scene.zip --page d.csv",
        "registry list --out data/vessels.csv",
        "registry show --review params.yaml",
    ],
)
def test_no_output_replaces_an_input(tmp_path, command):
    project = make_project(tmp_path, chips=0)
    write_chips(tmp_path / "c", 2)
    (tmp_path / "a").mkdir()
    for name in ("d.csv", "a/ais.csv", "data/vessels.csv"):
        (tmp_path / name).write_text("mine")
    (tmp_path / "link.csv").symlink_to("a/ais.csv")
    with pytest.raises(SarshipError, match=r"would replace|is no web page"):
        call(project, *command.split())


def test_the_cache_folder_holds_nothing_that_cannot_be_remade(tmp_path):
    project = make_project(tmp_path, chips=0)
    for name in ("airflow/airflow.db", "studies/abc/result.json"):
        (project.state / name).parent.mkdir(parents=True)
        (project.state / name).write_text(name)
    call(project, "prepare")
    shutil.rmtree(project.state)
    assert (project.airflow / "airflow.db").is_file() and (tmp_path / "studies/abc.json").is_file()
