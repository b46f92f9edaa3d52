import copy

import pytest
import torch
from helpers import CNN, LFPF, SARNET, make_project, run_data_stages, shell
from steps import fail_in, gradients_of_a_step, make_step

from sarship.settings.file import update_params
from sarship.settings.schema import Compute
from sarship.training.device import process_count
from sarship.training.processes import in_processes, with_sync_batch_norm
from sarship.training.record import TrainingRecord
from sarship_models.errors import SarshipError
from sarship_models.networks.options import FAMILIES

DPSS = CNN | {"network": CNN["network"] | {"backbone": "mobilevitv2_050"}}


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


@pytest.mark.slow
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


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("training", [False, True])
def test_sharing_batch_statistics_leaves_a_network_its_function(family, training):
    step = make_step({"sarnet": SARNET, "dpss": DPSS, "lfpf": LFPF}[family])
    original = step.classifier.train(training)
    converted = with_sync_batch_norm(copy.deepcopy(original))
    assert not any(isinstance(layer, torch.nn.BatchNorm2d) for layer in converted.modules())
    assert converted.state_dict().keys() == original.state_dict().keys()
    logits = []
    for network in (original, converted):
        torch.manual_seed(0)
        logits.append(network(step.train.images, step.train.sizes))
    assert logits[0].abs().max() > 0 and torch.allclose(*logits, rtol=1e-4, atol=0)


@pytest.mark.parametrize(
    ("rank", "killed", "kind", "message"),
    [
        (1, False, SarshipError, "process 1 failed: MemoryError: the batch does not fit"),
        (1, True, SarshipError, "process 1 was killed"),
        (0, False, MemoryError, "the batch does not fit"),
    ],
)
def test_a_failing_process_shows_its_own_error(rank, killed, kind, message):
    with pytest.raises(kind, match=message):
        in_processes(2, False, fail_in, rank, killed)
