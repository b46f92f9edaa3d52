"""A champion leaves its project, as a folder and as ONNX."""

import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import (
    CNN,
    LFPF,
    SARNET,
    call,
    make_project,
    run_stages,
    run_to_evaluation,
    shell,
    write_chips,
)

import sarship
from sarship.portable.onnx_graph import write_onnx
from sarship.sample.scene import write_scene_and_ais
from sarship.sources.ingest import temporary_store
from sarship.store.chips import read_chips
from sarship_models.errors import SarshipError

ONNX_ALONE = """
import json, sys, numpy as np, onnxruntime
session = onnxruntime.InferenceSession("model.onnx")
np.save("answers.npy", session.run(None, {"chips": np.load("chips.npy")})[0])
print(*json.loads(session.get_modelmeta().custom_metadata_map["classes"]))
assert not {"torch", "sarship", "sarship_models"} & set(sys.modules)
"""


def test_another_project_scans_with_an_imported_champion_until_it_has_its_own(promoted, tmp_path):
    call(promoted, "registry", "export", "--to", out := tmp_path / "out", "--no-onnx")
    with pytest.raises(SarshipError, match="exists"):
        call(promoted, "registry", "export", "--to", out)
    files = [file for file in out.rglob("*") if file.is_file()]
    assert not any(b"/mlartifacts" in file.read_bytes() for file in files)
    shutil.rmtree(promoted.root)

    other = make_project(tmp_path / "other", chips=0, tasks={})
    shutil.copytree(out, cut := tmp_path / "cut")
    (cut / "data/model/committee.safetensors").write_bytes(b"cut")
    with pytest.raises(SarshipError, match="damaged"):
        call(other, "registry", "import", cut)
    assert call(other, "registry", "import", out) == "Champion: sentinel1 version 1\n"
    with pytest.raises(SarshipError, match="has a champion already"):
        call(other, "registry", "import", out)
    shutil.rmtree(out)
    write_scene_and_ais(other.data, 0)
    run_stages(other)
    found = pd.read_csv(next(other.scans.glob("*/detections.csv")))
    assert set(found["model"]) == {"models:/sentinel1/1"}
    assert "Imported from out" in call(other, "registry", "show")
    write_chips(other.data / "chips/own", 150, seed=3)
    status = run_stages(other)["sentinel1"]
    assert status.version == 2 and "champion" in status.reason


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "source"),
    [
        (SARNET, "chips-indonesia"),
        (SARNET, "opensarship"),
        (CNN, "chips-indonesia"),
        (LFPF, "opensarship"),
    ],
    ids=["sarnet, 8-bit", "sarnet, sigma0", "dpss, resampled", "lfpf"],
)
def test_onnx_runtime_alone_answers_real_chips_as_sarship_does(real_data, tmp_path, model, source):
    is_8bit = source == "chips-indonesia"
    side, units = (64, "8bit") if is_8bit else (32, "sigma0")
    task = {"radiometry": "stretched", "classes": {"cargo": [], "fishing": [], "passenger": []}}
    own = model | {"window_m": 10 * side, "epochs": 3, "serve": "exact"}
    tasks = {"sentinel1": task} if is_8bit else None
    project = make_project(tmp_path / "project", 0 if is_8bit else 100, {"own": own}, tasks)
    if is_8bit:
        shutil.copytree(real_data / source, project.data / "chips/real")
    run_to_evaluation(project)
    write_onnx(folder := project.model("sentinel1", "own"), tmp_path / "model.onnx")
    with temporary_store([real_data / source]) as store:
        large = store.chips.query(
            f"rows >= {side} and cols >= {side} and has_cross_pol and has_co_pol"
        )
        chips = [np.array(chip.bands, "f4") for chip in read_chips(store.folder, large)]
    corners = [(np.array(chip.shape[1:]) - side) // 2 for chip in chips]
    images = np.array(
        [c[:, r : r + side, k : k + side] for c, (r, k) in zip(chips, corners, strict=True)]
    )
    images[0, 1] = np.nan
    np.save(tmp_path / "chips.npy", images)
    classes = shell(tmp_path, "python", "-c", ONNX_ALONE).stdout.split()
    own = sarship.load_model(folder).predict(images, units=units, ais=False).query("problem == ''")
    assert [f"p_{name}" for name in classes] == list(own.filter(regex="^p_"))
    answers, expected = (
        np.load(tmp_path / "answers.npy")[own.index],
        own.filter(regex="^p_").to_numpy(),
    )
    print(len(own), "chips; largest gap", np.abs(answers - expected).max())
    assert len(own) > 50 and (answers.argmax(1) == expected.argmax(1)).all()
    np.testing.assert_allclose(answers, expected, atol=0.01)
