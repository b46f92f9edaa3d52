"""Someone has decided, for every change of code, whether a stage's version changes."""

import json
import os
import shutil

import stage_code
from helpers import ROOT, shell
from ruamel.yaml import YAML

from sarship.versions import STAGE_VERSIONS


def test_every_change_of_a_stages_code_is_decided():
    recorded = json.loads(stage_code.RECORD.read_text())
    assert stage_code.today() == recorded, "Run `python tests/stage_code.py`, and follow it."


def test_every_stage_has_a_version_and_depends_on_it():
    stages = YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"]
    assert list(stages) == list(STAGE_VERSIONS)
    for name in stages.keys() - {"inventory"}:
        assert stages[name]["deps"][0].startswith(f"outputs/inventory/{name}")
        assert stages[name]["cmd"].startswith(f"sarship stage {name}")


def test_a_change_reaches_only_the_stages_that_import_it_and_a_comment_none(tmp_path):
    for folder in ("pipeline", "models"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copytree(ROOT / "tests", tmp_path / "tests", ignore=shutil.ignore_patterns("*.xz"))
    env = os.environ | {"PYTHONPATH": f"{tmp_path}/pipeline{os.pathsep}{tmp_path}/models"}

    def after(file, addition, *arguments, fails):
        with (tmp_path / file).open("a") as source:
            source.write(addition)
        done = shell(tmp_path, "python", "tests/stage_code.py", *arguments, env=env, fails=fails)
        return done.stderr.partition("\n")[0].partition(": ")[2].split()

    after("models/sarship_models/predictor.py", '# A comment.\n"""Words."""\n', fails=False)
    assert after("pipeline/sarship/sources/fusar.py", "X = 1\n", fails=True) == ["ingest"]
    after("pipeline/sarship/versions.py", 'STAGE_VERSIONS["ingest"] += 1\n', fails=False)
    reached = after("pipeline/sarship/globe.py", "X = 1\n", fails=True)
    assert {"detect", "associate", "match"} <= set(reached) and "train" not in reached
    after("pipeline/sarship/globe.py", "", "--same-results", *reached, fails=False)
