import torch
from helpers import CNN, LFPF, make_project, run_data_stages, shell
from steps import gradients_of_a_step

from sarship.settings.file import update_params
from sarship.settings.schema import Compute
from sarship.training.device import process_count
from sarship.training.processes import in_processes
from sarship.training.record import TrainingRecord


def test_two_processes_give_the_gradients_of_one():
    # No batch norm, which only GPUs share, and no drop path, which each process draws alone.
    network = LFPF["network"] | {
        "backbone_args": LFPF["network"]["backbone_args"] | {"drop_path_rate": 0.0}
    }
    one, two = (
        in_processes(count, False, gradients_of_a_step, LFPF | {"network": network})
        for count in (1, 2)
    )
    assert one.abs().max() > 1e-3
    assert torch.allclose(one, two, atol=1e-5)


def test_two_processes_write_one_model_and_one_log(tmp_path):
    project = make_project(tmp_path, chips=100, models={"cnn": CNN | {"epochs": 2}})
    update_params(project.params, {"compute": {"processes": 2}})
    run_data_stages(project)
    log = shell(project.root, "sarship", "stage", "train", "sentinel1", "cnn").stderr
    assert log.count("epoch 2/2") == 1
    curves = TrainingRecord.read(project.model("sentinel1", "cnn")).curves
    assert curves[1]["loss"] < curves[0]["loss"]


def test_processes_share_a_batch_evenly():
    counts = [process_count(Compute(device="cpu", processes=n), 16) for n in (None, 2, 3, 8, 99)]
    assert counts == [1, 2, 2, 8, 8]
