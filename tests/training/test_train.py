import shutil
import subprocess
import time

import numpy as np
import pytest
from helpers import BIN, CNN, LFPF, SARNET, editing, make_project, run_data_stages, sea, shell, tiff

from sarship.dataset.split import read_split, used
from sarship.evaluation.scoring import score_chips
from sarship.settings.file import read_params, update_params
from sarship.training.record import TrainingRecord
from sarship.training.train import train
from sarship_models.errors import SarshipError
from sarship_models.predictor import Predictor


def trained(project, model="cnn"):
    run_data_stages(project)
    train(project, read_params(project.params), "sentinel1", model)
    return TrainingRecord.read(project.model("sentinel1", model))


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_weights(tmp_path):
    project = make_project(tmp_path, chips=100, models={"cnn": CNN | {"epochs": 15}})
    run_data_stages(project)
    command = ("stage", "train", "sentinel1", "cnn")
    shell(project.root, "sarship", *command)
    unbroken = TrainingRecord.read(project.model("sentinel1", "cnn"))
    shutil.rmtree(project.state / "training")

    with subprocess.Popen([BIN / "sarship", *command], cwd=project.root) as process:
        while process.poll() is None and not list(project.state.rglob("checkpoint.safetensors")):
            time.sleep(0.01)
        process.kill()
    assert "resuming after epoch" in shell(project.root, "sarship", *command).stderr
    assert TrainingRecord.read(project.model("sentinel1", "cnn")) == unbroken


def test_the_test_side_and_row_order_leave_no_trace_in_a_model(tmp_path):
    project = make_project(tmp_path, chips=80, models={"cnn": SARNET | {"epochs": 2}})
    before = trained(project)
    for i, chip_id in enumerate(
        read_split(project.split("sentinel1")).query("split == 'test'")["chip_id"]
    ):
        (project.data / f"chips/{chip_id}_vv.tif").write_bytes(tiff(sea(i, 0.5, 33)))
    with editing(project.data / "chips/first/labels.csv") as table:
        table[:] = table.to_numpy()[::-1]
    shutil.rmtree(project.state)
    assert trained(project).fingerprint == before.fingerprint
    update_params(project.params, {"models": {"cnn": {"seed": 1}}})
    assert trained(project).fingerprint != before.fingerprint


@pytest.mark.slow
def test_withholding_the_size_does_not_push_toward_fishing(tmp_path):
    """Images that say nothing, and sizes missing as in OpenSARShip: only the lack could tell."""
    model = LFPF | {"epochs": 12, "checkpoint": "last"}
    project = make_project(
        tmp_path, chips=300, models={"ours": model, "naive": model | {"hide_size": 0}}
    )
    for i, path in enumerate(sorted(project.data.rglob("*.tif"))):
        path.write_bytes(tiff(sea(i, 0.03 if "vv" in path.name else 0.003, 33)))
    leaning = {}
    for name in ("ours", "naive"):
        trained(project, name)
        predictor = Predictor.load(project.model("sentinel1", name))
        chips = used(read_split(project.split("sentinel1"))).query("split == 'test'")
        (with_size, without), _ = score_chips(predictor, project.store, chips)
        fishing = predictor.manifest.classes.index("fishing")
        # The network's own leaning, before calibration softens it.
        raw = without ** predictor.manifest.temperatures[1]
        leaning[name] = (raw[:, fishing] / raw.sum(axis=1)).mean()
        sized_boats = (chips["task_class"] == "fishing") & chips["length_m"].notna()
        assert np.mean(with_size[sized_boats.to_numpy()].argmax(axis=1) == fishing) > 0.7
    assert leaning["ours"] == pytest.approx(1 / 3, abs=0.1)
    assert leaning["naive"] > 0.7


def test_missing_weights_name_the_models_own_setting(tmp_path):
    project = make_project(tmp_path, chips=80, models={"cnn": CNN})
    update_params(project.params, {"models": {"cnn": {"network": {"pretrained": "none.bin"}}}})
    with pytest.raises(SarshipError, match=r"`models\.cnn\.network\.pretrained`"):
        trained(project)


def test_a_later_models_missing_weights_stop_the_first_training(tmp_path):
    later = LFPF | {"network": LFPF["network"] | {"text_encoder": str(tmp_path)}}
    project = make_project(tmp_path, chips=80, models={"cnn": SARNET, "later": later})
    with pytest.raises(SarshipError, match=r"`models\.later\.network\.text_encoder`"):
        trained(project)
    assert not list(project.state.rglob("checkpoint*"))
    with editing(project.data / "chips/first/labels.csv") as table:
        del table["vh"]  # so that the later model is skipped
    assert trained(project).kept_epoch
