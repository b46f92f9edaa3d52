"""CONTRIBUTING.md's examples, as plugins of a project and of an installed package."""

import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, SARNET, call, make_project, run_stages, sea, shell, tiff
from ruamel.yaml import YAML

from sarship.evaluation.results import read_metrics
from sarship.files.atomic import write_text
from sarship.git import git
from sarship.layout import Project
from sarship.plugins import Plugin
from sarship.quality.verdict import read_quarantine
from sarship.settings.file import read_params, update_params
from sarship.store.chips import Store
from sarship.training.own_network import network_of
from sarship_models.errors import SarshipError
from sarship_models.own_code import import_code

EXAMPLE = re.compile(r"```yaml\n(.*?)```\s+```python\n# (\S+)\n(.*?)```", re.DOTALL)
EXAMPLES = EXAMPLE.findall((ROOT / "CONTRIBUTING.md").read_text())
# In a process that can import neither sarship, the plugin's package nor the installed models.
CLEAN = """
import sys, mlflow, numpy as np
sys.path[:] = [each for each in sys.path if not each.endswith(("/pipeline", "/models"))]
model = mlflow.pyfunc.load_model(sys.argv[1])
chip = np.full((32, 32), 0.03); chip[8:24, 15:18] = 3
print(model.predict([{"co_pol": chip.tolist()}])["predicted"][0])
assert sys.modules["sarship_models"].__file__.startswith(sys.argv[1])
assert "sarship" not in sys.modules
"""
JOB = """
import json, pathlib
from sarship.layout import Project
from sarship.service import nightly
from sarship.service.worker import run_job
p, f = Project.here(), pathlib.Path("../job.json")
"""


def project_with_odd_chips(root):
    project = make_project(root, chips=120, models={"flat": SARNET | {"serve": "exact"}})
    (folder := project.data / "chips/classes/Cargo").mkdir(parents=True)
    bands = np.stack([sea(), sea(1, 0.003)])
    (folder / "square.tif").write_bytes(tiff(bands))
    (folder / "strip.tif").write_bytes(tiff(bands[:, :7]))
    return project


def check_all_three(project):
    added = Store.open(project.store).chips.query("source == 'by_class'")
    assert list(added["label"]) == ["Cargo"] * 2
    quarantine = read_quarantine(project.quality).set_index("chip_id")["reason"]
    assert quarantine.to_dict() == {"classes/Cargo/strip": "oblong"}
    assert read_metrics(project.evaluation("sentinel1"))["flat"]["with_ais"]["accuracy"] > 0.5


def with_examples(project):
    assert len(EXAMPLES) == 3
    for settings, file, code in EXAMPLES:
        write_text(project.root / file, code)
        update_params(project.params, YAML(typ="safe").load(settings))
    return project


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_a_projects_own_source_network_and_check(tmp_path, monkeypatch):
    project = with_examples(project_with_odd_chips(tmp_path / "project"))
    assert run_stages(project)["sentinel1"].champion == 1
    check_all_three(project)
    call(project, "predict", "data/chips/first", "--out", "before.csv")
    call(project, "registry", "export", "--to", tmp_path / "out", "--no-onnx")

    # The champion keeps the code that it was trained with.
    edit(project.root / "plugins/flat.py", ".relu()", ".neg()")
    call(project, "predict", "data/chips/first", "--out", "after.csv")
    assert pd.read_csv(project.root / "before.csv").equals(pd.read_csv(project.root / "after.csv"))
    assert shell(tmp_path, "python", "-c", CLEAN, tmp_path / "out").stdout.strip() in (
        "cargo",
        "tanker",
        "fishing",
    )
    other = make_project(tmp_path / "other", chips=0)
    for command in (("registry", "import"), ("predict", project.data / "chips/first", "--model")):
        with pytest.raises(SarshipError, match="SARSHIP_TRUST_CODE=1"):
            call(other, *command, tmp_path / "out")
    monkeypatch.setenv("SARSHIP_TRUST_CODE", "1")
    assert "version 1" in call(other, "registry", "import", tmp_path / "out")


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def broken(:", "plugins/flat.py, line 1"),
        ("x = 1\nimport no_such_package", "plugins/flat.py, line 2: ModuleNotFoundError"),
        ("import plugins.other", "as `from plugins import"),
        ("FlatOptions = 3", "no subclass of `Options`"),
        (None, "no module `plugins.flat`"),
    ],
)
def test_a_broken_plugin_is_named(tmp_path, code, message):
    project = Project(tmp_path)
    project.params.write_text(
        "tasks: {}\nmodels: {a: {network: {family: 'plugins.flat:FlatOptions'}}}"
    )
    if code:
        write_text(tmp_path / "plugins/flat.py", code)
    with pytest.raises(SarshipError, match=re.escape(message)):
        network_of(project, read_params(project.params), "a").loaded()


def test_a_plugin_takes_along_the_neighbours_that_it_imports(tmp_path):
    files = {
        "main": "from .a import A\ndef total():\n from plugins.deep import b\n return A + b.B",
        "a": "A = 1",
        "deep/b": "from ..a import A as B",
        "unused": "",
    }
    for name, code in files.items():
        write_text(tmp_path / f"plugins/{name}.py", code)
    old = Plugin.find(Project(tmp_path), "plugins.main")
    assert list(old.code) == ["plugins/a.py", "plugins/deep/b.py", "plugins/main.py"]
    write_text(tmp_path / "plugins/a.py", "A = 5")
    assert (old.load().total(), Plugin.find(Project(tmp_path), "plugins.main").load().total()) == (
        2,
        10,
    )
    with pytest.raises(SarshipError, match="impossible file name"):
        import_code({"../outside.py": ""}, "outside")


@pytest.mark.slow
def test_editing_a_plugin_reruns_what_depends_on_it(tmp_path):
    project = with_examples(project_with_odd_chips(tmp_path / "project"))
    assert "epoch 8/8" in shell(project.root, "sarship", "run").stderr
    tag = git(project.root, "tag")
    assert "class Flat" in git(project.root, "show", f"{tag}:plugins/flat.py")
    edit(project.root / "plugins/flat.py", ".relu()", ".tanh()")
    said = shell(project.root, "sarship", "run").stderr
    assert "epoch 8/8" in said and "Reading" not in said and "Kept " not in said
    edit(project.root / "plugins/oblong.py", '"max_value": 2', '"max_value": 4')
    shell(project.root, "sarship", "run", "--until", "validate")
    assert read_quarantine(project.quality).empty
    edit(project.root / "plugins/by_class.py", "label=label", "label=label.upper()")
    shell(project.root, "sarship", "run", "--until", "ingest")
    assert "CARGO" in set(Store.open(project.store).chips["label"])


@pytest.mark.slow
def test_an_installed_packages_plugins_are_found_and_reach_a_worker_without_it(tmp_path):
    site, project = tmp_path / "site", project_with_odd_chips(tmp_path / "project")
    for _, file, code in EXAMPLES:
        write_text(site / file.replace("plugins", "theirs"), code)
    write_text(site / "theirs-1.dist-info/METADATA", "Name: theirs\nVersion: 1\n")
    write_text(
        site / "theirs-1.dist-info/entry_points.txt",
        "[sarship.networks]\nflat = theirs.flat:FlatOptions\n"
        "[sarship.sources]\nby_class = theirs.by_class\n[sarship.checks]\noblong = theirs.oblong\n",
    )
    update_params(
        project.params, {"models": {"flat": {"network": {"family": "flat"}, "serve": "fast"}}}
    )
    worker = os.environ | {
        "SARSHIP_REMOTE": str(tmp_path / "remote"),
        "SARSHIP_WORKDIR": str(tmp_path / "worker"),
    }
    home = worker | {"PYTHONPATH": str(site)}
    shell(project.root, "sarship", "run", "--until", "split", env=home)
    for step, env in (
        ("f.write_text(json.dumps(nightly.dispatch(p)[0][0]))", home),
        (
            "j = json.loads(f.read_text()); f.write_text(json.dumps({j['stage']: run_job(j)}))",
            worker,
        ),
        ("nightly.collect(p, json.loads(f.read_text()))", home),
    ):
        shell(project.root, "python", "-c", JOB + step, env=env)
    assert "epoch" not in shell(project.root, "sarship", "run", env=home).stderr
    check_all_three(project)
    shell(project.root, "sarship", "registry", "export", "--to", tmp_path / "out", env=home)
    shutil.rmtree(site)
    assert (tmp_path / "out/model.onnx").is_file()
    assert shell(tmp_path, "python", "-c", CLEAN, tmp_path / "out").stdout.strip()
