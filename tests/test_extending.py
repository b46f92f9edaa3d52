"""CONTRIBUTING.md's examples, applied to a copy of the code."""

import os
import re
import shutil

import numpy as np
import pytest
from helpers import ROOT, SARNET, make_project, sea, shell, tiff

from sarship.evaluation.results import read_metrics
from sarship.quality.verdict import read_quarantine
from sarship.store.chips import Store

EXAMPLE = re.compile(r"Add `(.+?)` to `(\w+)` in `(.+?)`.*?```python\n# (\S+)\n(.*?)```", re.DOTALL)
STAGES = "from helpers import *; from pathlib import Path; run_to_evaluation(Project(Path.cwd()))"


@pytest.mark.slow
def test_one_file_and_one_line_add_a_source_a_network_or_a_check(tmp_path):
    for folder in ("pipeline", "models"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    examples = EXAMPLE.findall((ROOT / "CONTRIBUTING.md").read_text())
    assert len(examples) == 3
    for entry, name, listing, file, code in examples:
        (tmp_path / file).write_text(code)
        text = (tmp_path / listing).read_text()
        (tmp_path / listing).write_text(re.sub(rf"(?m)^{name} = .", rf"\g<0>{entry}, ", text))

    project = make_project(tmp_path / "project", chips=100, models={"flat": SARNET})
    text = project.params.read_text().replace("family: sarnet", "family: flat")
    project.params.write_text(text)
    (folder := project.data / "chips/classes/Cargo").mkdir(parents=True)
    bands = np.stack([sea(), sea(1, 0.003)])
    (folder / "square.tif").write_bytes(tiff(bands))
    (folder / "strip.tif").write_bytes(tiff(bands[:, :7]))
    path = os.pathsep.join(map(str, [tmp_path / "pipeline", tmp_path / "models", ROOT / "tests"]))
    shell(project.root, "python", "-c", STAGES, env=os.environ | {"PYTHONPATH": path})

    added = Store.open(project.store).chips.query("source == 'by_class'")
    assert list(added["label"]) == ["Cargo"] * 2
    quarantine = read_quarantine(project.quality).set_index("chip_id")["reason"]
    assert quarantine.to_dict() == {"classes/Cargo/strip": "oblong"}
    assert read_metrics(project.evaluation("sentinel1"))["flat"]["with_ais"]["accuracy"] > 0.5
