"""For each kind of change, the real DVC redoes exactly the work that depends on it."""

import os
import re
import shutil

import pytest
from helpers import ROOT, SARNET, call, make_project, shell

from sarship.dataset.split import read_split
from sarship.sample.opensarship import write_opensarship
from sarship.sample.scene import write_scene_and_ais
from sarship.settings.file import update_params
from sarship.training.record import TrainingRecord

pytestmark = pytest.mark.slow
ALWAYS = {"inventory", "report", "promote"}
# The line that each stage logs for an item that it works on.
ITEMS = {
    "cleaned": r"^data/ais/(\S+): [\d,]+ rows",
    "searched": r"^Searching \S+_(\d{8})T\d+_\d{8}T",
    "matched": r"^Matching \S+_(\d{8})T\d+_\d{8}T",
    "read": r"^Reading data/(\S+)",
    "trained": r"^sentinel1/(\w+): epoch (?:\d+)/(?:\d+).* 0 s to go",
    "classified": r"^\S+_(\d{8})T\d+_\d{8}T\S+: \d+ detections",
}
FIRST, SECOND = "20200601", "20200613"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The tests change it in turn. It runs a copy of the code, which they may edit."""
    folder = tmp_path_factory.mktemp("up-to-date")
    for package in ("pipeline", "models"):
        shutil.copytree(ROOT / package, folder / package)
    models = {"sarnet": SARNET | {"serve": "exact"}}
    project = make_project(folder / "project", models=models)
    update_params(project.params, {"tasks": {"sentinel1": {"ignore": ["*"]}}})
    for seed in (0, 1):
        write_scene_and_ais(project.data, seed)
    max(project.data.glob("ais/*")).rename(folder / "late.csv")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", f"{folder}/pipeline{os.pathsep}{folder}/models")
        shell(project.root, "sarship", "run")
        yield project


def redone(project, command=("repro",), **options):
    done = shell(project.root, "dvc", *command, **options)
    stages = set(re.findall(r"Running stage '(\w+)", done.stdout)) - ALWAYS
    items = {name: set(re.findall(line, done.stderr, re.MULTILINE)) for name, line in ITEMS.items()}
    return stages, {name: found for name, found in items.items() if found}


def append(project, file, text):
    with (project.root.parent / file).open("a") as source:
        source.write(text)


def test_a_comment(project):
    append(project, "models/sarship_models/serving.py", "# A comment.\n")
    append(project, "pipeline/sarship/sources/fusar.py", "# A comment.\n")
    append(project, "project/params.yaml", "# A comment.\n")
    assert redone(project) == (set(), {})


def test_one_ais_day(project):
    (project.root.parent / "late.csv").rename(project.data / "ais/late.csv")
    stages, items = redone(project)
    assert items == {"cleaned": {"late.csv"}, "matched": {SECOND}, "classified": {SECOND}}
    assert {"ais", "associate", "ingest", "scan"} <= stages and "detect" not in stages


def test_ais_of_another_time_matches_only_the_scene_whose_ship_it_describes(project):
    log = min(project.data.glob("ais/simulated*"))
    header, *rows = log.read_text().splitlines()
    cells = next(row for row in rows if row.endswith(",0,0")).split(",")
    other_day = project.data / "ais/other.csv"
    other_day.write_text(f"{header}\n200999999,2021-01-01T00:00:00,5,5,0,0,511,X,70,99,9\n")
    assert redone(project) == ({"ais", "associate", "scan"}, {"cleaned": {"other.csv"}})
    other_day.write_text(f"{header}\n{cells[0]},2021-01-01T00:00:00,5,5,0,0,511,X,70,41,9\n")
    assert redone(project)[1]["matched"] == {FIRST}


def test_a_new_archive(project):
    write_opensarship(scratch := project.root.parent / "archives", 24, seed=0)
    min(scratch.iterdir()).rename(project.data / "opensarship/new.zip")
    stages, items = redone(project)
    # Its chips are simulated, so the task leaves them out, and the model is not trained again.
    assert items == {"read": {"opensarship/new.zip"}}
    assert stages == {"ingest", "validate", "match", "split", "train", "evaluate"}


def test_a_correction(project):
    chips = read_split(project.split("sentinel1")).query("set_aside == '' and split == 'train'")
    (project.data / "corrections.csv").write_text(
        f"chip_id,label\n{chips['chip_id'].min()},exclude"
    )
    stages, items = redone(project)
    assert stages - {"scan"} == {"match", "split", "train", "evaluate"}
    assert items.keys() - {"classified"} == {"trained"}  # a new champion classifies again


def test_a_setting(project):
    update_params(project.params, {"gate": {"max_latency_ms": 3000}, "nightly": {"keep_days": 9}})
    assert redone(project) == (set(), {})
    update_params(project.params, {"compute": {"precision": "fp32"}})
    stages, items = redone(project)
    assert (stages, items) == ({"train", "evaluate"}, {"trained": {"sarnet"}})


def test_a_stages_version(project):
    append(project, "pipeline/sarship/versions.py", 'STAGE_VERSIONS["detect"] += 1\n')
    assert redone(project) == ({"detect"}, {"searched": {FIRST, SECOND}})
    append(project, "pipeline/sarship/versions.py", 'STAGE_VERSIONS["train"] += 1\n')
    assert redone(project) == ({"train", "evaluate"}, {"trained": {"sarnet"}})


def test_experiments_in_a_temporary_folder_and_in_the_queue_reuse_the_data_stages(project):
    shell(project.root, "sarship", "run")
    history = call(project, "registry", "history")
    identity = {f"GIT_{a}_{b}": "x" for a in ("AUTHOR", "COMMITTER") for b in ("NAME", "EMAIL")}
    env, run = os.environ | identity, ("exp", "run", "--set-param")
    stages, items = redone(project, (*run, "models.sarnet.epochs=2", "--temp"), env=env)
    # DVC starts the two stages whose outputs it does not cache, and they redo nothing.
    assert stages - {"ais", "scan"} == {"train", "evaluate"} and items == {"trained": {"sarnet"}}
    shell(project.root, "dvc", *run, "models.sarnet.epochs=3", "--queue", "--name", "q", env=env)
    shell(project.root, "dvc", "exp", "run", "--run-all", env=env)
    shell(project.root, "dvc", "exp", "apply", "q", env=env)
    assert len(TrainingRecord.read(project.model("sentinel1", "sarnet")).curves) == 3
    assert call(project, "registry", "history") == history
