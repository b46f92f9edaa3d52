"""The gate's rules, through the stages and a real MLflow store."""

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import (
    CNN,
    SARNET,
    TASK,
    call,
    editing,
    make_project,
    replace_section,
    run_stages,
    run_to_evaluation,
    sea,
    tiff,
    write_chips,
)

from sarship.dataset.split import read_split
from sarship.promotion import reloading
from sarship.promotion.challenger import choose_challenger
from sarship.promotion.inputs import GateInputs
from sarship.promotion.status import read_statuses
from sarship.settings.file import update_params
from sarship.settings.schema import Compute, Model
from sarship.training.device import uses_bf16
from sarship.training.record import read_seen


@pytest.fixture
def results(monkeypatch):
    """Every result that the gate gives."""
    heard, original = [], reloading.judge_version
    monkeypatch.setattr(
        reloading, "judge_version", lambda *a: heard.append(original(*a)) or heard[-1]
    )
    return heard


def shuffle_training_labels(project):
    chips = read_split(project.split("sentinel1")).query("split == 'train'")
    labels = np.random.default_rng(0).permutation(chips["task_class"])
    chips[["chip_id"]].assign(label=labels).to_csv(project.data / "corrections.csv", index=False)


def test_a_challenger_trained_on_shuffled_labels_is_refused(promoted, results):
    shuffle_training_labels(promoted)
    status = run_stages(promoted)["sentinel1"]
    assert (status.verdict, status.version, status.champion) == ("refused", 2, 1)
    assert "no better on validation" in status.reason
    assert results[0].verdict.comparison is None
    assert not run_stages(promoted)["sentinel1"].is_new and len(results) == 1


def test_a_first_model_trained_on_shuffled_labels_is_refused(tmp_path):
    project = make_project(tmp_path)
    with editing(project.data / "chips/first/labels.csv") as table:
        table["label"] = np.random.default_rng(0).permutation(table["label"])
    status = run_stages(project)["sentinel1"]
    assert (status.verdict, status.champion) == ("refused", None)
    assert "does not clearly beat the majority class" in status.reason


def test_a_new_split_is_judged_on_ships_that_neither_model_saw(promoted, results):
    champion_saw = set(read_seen(promoted.model("sentinel1", "sarnet"))["ship"])
    write_chips(promoted.data / "chips/second", 100, seed=1)
    update_params(promoted.params, {"split": {"seed": 1}})
    run_stages(promoted)
    tested = set(read_split(promoted.split("sentinel1")).query("split == 'test'")["ship"])
    assert tested & champion_saw
    assert set(results[0].evidence.chips["ship"]) == tested - champion_saw


def test_with_too_few_unseen_ships_the_champion_stays(promoted):
    update_params(promoted.params, {"split": {"seed": 1, "test_share": 0.1}})
    status = run_stages(promoted)["sentinel1"]
    assert status.champion == 1
    assert status.reason.startswith("No fair comparison exists: only")


def test_a_new_class_is_no_advantage(promoted, results):
    write_chips(promoted.data / "chips/tugs", 40, seed=1, shares=(0,) * 6 + (1, 0, 0))
    replace_section(promoted, tasks={"sentinel1": {"classes": TASK["classes"] | {"tug": []}}})
    status = run_stages(promoted)["sentinel1"]
    assert set(results[0].evidence.chips["task_class"]) == {"cargo", "fishing", "tanker"}
    assert status.champion == 1 and "only one model knows them: tug" in status.reason


def test_unrelated_classes_cannot_be_compared(promoted):
    classes = {"large": ["cargo", "tanker"], "small": ["fishing"]}
    replace_section(promoted, tasks={"sentinel1": {"classes": classes}})
    status = run_stages(promoted)["sentinel1"]
    assert status.champion == 1 and "share fewer than two classes" in status.reason


def test_the_newest_scenes_can_be_the_measure(promoted, results):
    write_chips(promoted.data / "chips/second", 150, seed=1)
    update_params(promoted.params, {"gate": {"newest_scenes": 7}})
    run_stages(promoted)
    assert set(results[0].evidence.chips["time"].dt.month) == {2}


def test_limits_veto_a_model_that_would_win(promoted):
    (promoted.root / "mlflow.db").unlink()
    update_params(promoted.params, {"gate": {"max_latency_ms": 0.001}})
    status = run_stages(promoted)["sentinel1"]
    assert status.champion is None
    assert "Its latency" in status.reason and "beats the majority class" in status.reason


def test_a_miscalibrated_model_is_vetoed(tmp_path, monkeypatch):
    monkeypatch.setattr("sarship.training.fit.temperature", lambda *_: 30.0)
    status = run_stages(make_project(tmp_path))["sentinel1"]
    assert status.champion is None and "calibration error" in status.reason


@pytest.mark.parametrize(
    ("damage", "reason"), [("truncated", "does not reload"), ("altered", "gap from its evaluation")]
)
def test_a_model_that_does_not_come_back_as_it_was_is_refused(tmp_path, damage, reason):
    from safetensors.numpy import load, save

    run_to_evaluation(project := make_project(tmp_path))
    path = project.model("sentinel1", "sarnet") / "committee.safetensors"
    weights = load(path.read_bytes())
    weights["trust.with_size"] = weights["trust.with_size"] * 0.8
    path.write_bytes(save(weights)[: 999 if damage == "truncated" else None])
    call(project, "stage", "promote")
    status = read_statuses(project)["sentinel1"]
    assert status.champion is None and reason in status.reason


def test_a_project_that_trains_on_gpu_workers_is_scored_without_one(promoted):
    update_params(promoted.params, {"compute": {"device": "cuda"}})
    assert run_stages(promoted)["sentinel1"].champion == 1


def test_evaluation_holds_every_held_out_chip_under_both_conditions(promoted_original):
    predictions = pd.read_parquet(promoted_original.evaluation("sentinel1") / "predictions.parquet")
    held_out = read_split(promoted_original.split("sentinel1")).query("split != 'train'")
    groups = predictions.groupby(["model", "condition"])["chip_id"].agg(set).to_dict()
    assert groups == {
        (model, condition): set(held_out["chip_id"])
        for model in ("sarnet", "majority class", "size only")
        for condition in ("with_ais", "without_ais")
    }


@pytest.mark.slow
def test_a_model_that_is_worse_than_the_size_alone_is_refused(tmp_path):
    """The sizes give every label away, and many images show nothing."""
    project = make_project(tmp_path, chips=300, models={"cnn": CNN})
    for i, path in enumerate(sorted(project.data.rglob("*[0-3]_v?.tif"))):
        path.write_bytes(tiff(sea(i, 0.03 if "vv" in path.name else 0.003, 33)))
    with editing(project.data / "chips/first/labels.csv") as table:
        table["length_m"], table["width_m"] = 50 + 50 * pd.factorize(table["label"])[0], 12
    status = run_stages(project)["sentinel1"]
    assert status.champion is None and "beats the majority class" in status.reason
    assert "worse than the size alone" in status.reason
    replace_section(project, models={"sarnet": SARNET, "cnn": CNN})
    status = run_stages(project)["sentinel1"]
    assert (status.model, status.verdict) == ("sarnet", "promoted")


def test_the_first_model_is_the_challenger_unless_another_is_clearly_better(tmp_path):
    chips = pd.DataFrame({"chip_id": range(100), "ship": range(100), "task_class": ["a", "b"] * 50})
    is_a = (chips["task_class"] == "a").to_numpy()
    pd.concat(
        chips.assign(model=name, condition=condition, p_a=said * 1.0, p_b=1.0 - said)
        for name, wrong in {"first": 30, "lucky": 28, "better": 10}.items()
        for said in [is_a ^ (np.arange(100) < wrong)]
        for condition in ("with_ais", "without_ais")
    ).to_parquet(tmp_path / "predictions.parquet")
    assert choose_challenger(tmp_path, chips, ["a", "b"], ["first", "lucky"]) == "first"
    assert choose_challenger(tmp_path, chips, ["a", "b"], ["first", "better", "lucky"]) == "better"


def test_a_retrain_on_corrected_labels_needs_no_clear_win(tmp_path, results):
    project = make_project(tmp_path, models={"sarnet": SARNET | {"checkpoint": "last"}})
    run_to_evaluation(project)
    wrong = read_split(project.split("sentinel1")).query(
        "split == 'train' and task_class == 'cargo'"
    )
    wrong[["chip_id"]][::4].assign(label="tanker").to_csv(
        project.data / "corrections.csv", index=False
    )
    assert run_stages(project)["sentinel1"].champion == 1
    (project.data / "corrections.csv").unlink()
    update_params(project.params, {"gate": {"retrain_tolerance": None}})
    assert run_stages(project)["sentinel1"].verdict == "refused"
    update_params(project.params, {"gate": {"retrain_tolerance": 0.005}})
    status = run_stages(project)["sentinel1"]
    assert (status.verdict, status.champion) == ("promoted", 2)
    assert results[-1].verdict.policy == "retrain" and "(test and validation)" in status.reason


def test_a_changed_recipe_needs_a_clear_win_even_with_new_data(promoted):
    write_chips(promoted.data / "chips/second", 20, seed=1)
    update_params(promoted.params, {"models": {"sarnet": {"learning_rate": 0.006}}})
    status = run_stages(promoted)["sentinel1"]
    assert status.champion == 1 and "differs from the champion in `learning_rate`" in status.reason


def test_small_losses_cannot_add_up(promoted, monkeypatch):
    """Each retrain is 0.4 points worse than the last, which alone is tolerable."""
    original = GateInputs.gain

    def gain(inputs, challenger, rival, *arguments):
        measured = original(inputs, challenger, rival, *arguments)
        return measured.model_copy(update={"gain": 0.004 * (rival.version - challenger.version)})

    monkeypatch.setattr(GateInputs, "gain", gain)
    statuses = []
    for seed in (1, 2):
        write_chips(promoted.data / f"chips/{seed}", 10, seed=seed)
        statuses.append(run_stages(promoted)["sentinel1"])
    assert [each.verdict for each in statuses] == ["promoted", "refused"]
    assert "Against version 1, the best so far" in statuses[1].reason


@pytest.mark.slow
def test_the_champions_retrain_does_not_wait_behind_a_loser(promoted):
    update_params(promoted.params, {"gate": {"retrain_tolerance": 0.05}})
    replace_section(promoted, models={"other": SARNET | {"seed": 1}, "sarnet": SARNET})
    write_chips(promoted.data / "chips/second", 20, seed=1)
    status = run_stages(promoted)["sentinel1"]
    assert (status.model, status.version, status.champion) == ("sarnet", 3, 3)


def test_a_refusal_ends_with_its_cause(promoted, monkeypatch):
    def judged():
        call(promoted, "stage", "promote")
        status = read_statuses(promoted)["sentinel1"]
        return status.is_new, status.champion

    (promoted.root / "mlflow.db").unlink()
    with monkeypatch.context() as patch:
        patch.setattr("mlflow.pyfunc.load_model", lambda _: 1 / 0)
        assert [judged(), judged()] == [(True, None), (False, None)]
        assert "does not reload" in read_statuses(promoted)["sentinel1"].sentence()
    update_params(promoted.params, {"gate": {"max_latency_ms": 0.001}})
    assert [judged(), judged()] == [(True, None), (False, None)]
    update_params(promoted.params, {"gate": {"max_latency_ms": 5000, "alpha": 0.2}})
    assert [judged(), judged()] == [(True, 1), (False, 1)]
    reason = read_statuses(promoted)["sentinel1"].reason
    assert "(60% interval" in reason and "not at its defaults (gate.alpha: 0.2" in reason
    call(promoted, "registry", "history", "--out", "history.csv")
    gates = pd.read_csv(promoted.root / "history.csv")["gate"]
    assert ["gate.max_latency_ms: 0.001" in each for each in gates] == [False, True, False]


def test_a_passing_load_error_needs_no_change_of_settings(promoted, monkeypatch):
    (promoted.root / "mlflow.db").unlink()
    with monkeypatch.context() as patch:
        patch.setattr("mlflow.pyfunc.load_model", lambda _: 1 / 0)
        assert run_stages(promoted)["sentinel1"].champion is None
    assert run_stages(promoted)["sentinel1"].champion == 1


def test_more_test_ships_reopen_a_verdict(tmp_path):
    project = make_project(tmp_path)
    run_to_evaluation(project)
    test = read_split(project.split("sentinel1")).query("split == 'test'")[["chip_id"]]
    test[8:].assign(label="exclude").to_csv(project.data / "corrections.csv", index=False)
    assert "10 are needed" in run_stages(project)["sentinel1"].reason
    (project.data / "corrections.csv").unlink()
    status = run_stages(project)["sentinel1"]
    assert (status.version, status.champion) == (1, 1)


def test_new_weights_from_the_same_recipe_are_judged(promoted):
    precision = "fp32" if uses_bf16(Compute(), Model(**SARNET), torch.device("cpu")) else "bf16"
    update_params(promoted.params, {"compute": {"precision": precision}})
    status = run_stages(promoted)["sentinel1"]
    assert (status.is_new, status.version) == (True, 2)
    assert "the same chips as the champion" in status.reason


@pytest.mark.parametrize("favoured", ["challenger", "champion"])
def test_labels_corrected_toward_one_model_do_not_decide_alone(promoted, monkeypatch, favoured):
    """The favoured model is wrong on every held-out tanker, until those are relabelled for it."""
    chips = read_split(promoted.split("sentinel1")).query("split != 'train'")
    tankers = chips[chips["task_class"] == "tanker"]
    tankers[["chip_id"]].assign(label="fishing").to_csv(
        promoted.data / "corrections.csv", index=False
    )
    delivered = dict(zip(chips["chip_id"], chips["task_class"], strict=True))

    def score(self, model, chips, classes):
        is_favoured = (model.version == 2) == (favoured == "challenger")
        said = chips["chip_id"].map(delivered)
        said = said.replace("tanker", "fishing") if is_favoured else said
        return np.stack([np.eye(len(classes))[pd.Index(classes).get_indexer(said)]] * 2)

    monkeypatch.setattr(GateInputs, "score", score)
    monkeypatch.setattr("sarship.promotion.gate.measure_limits", lambda *_: [])
    monkeypatch.setattr("sarship.promotion.gate._against_size_only", lambda *_: None)
    update_params(promoted.params, {"models": {"sarnet": {"epochs": 1}}})
    status = run_stages(promoted)["sentinel1"]
    assert (status.verdict, status.champion) == ("held", 1)
    only = "with" if favoured == "challenger" else "without"
    assert f"passes only {only} the corrections to {len(tankers)} held-out chips" in status.reason
