import shutil
from datetime import UTC, datetime

import pandas as pd
import pytest
from helpers import call, read_in_browser, run_data_stages, run_stages, shell, write_chips

from sarship.git import git
from sarship.pipeline.runner import reproduce
from sarship.promotion.status import read_statuses
from sarship.service import nightly
from sarship.service.schedule import reason_to_train
from sarship.service.worker import run_job
from sarship.settings.file import read_params, update_params
from sarship.training.plan import plan_training
from sarship.training.record import TrainingRecord
from sarship.versions import STAGE_VERSIONS
from sarship_models.errors import SarshipError


def relabel(project):
    chip = pd.read_parquet(project.split("sentinel1") / "chips.parquet").query(
        "split == 'train' and task_class == 'cargo'"
    )
    (project.data / "corrections.csv").write_text(
        f"chip_id,label\n{chip['chip_id'].iloc[0]},tanker\n"
    )


@pytest.mark.parametrize(
    ("change", "trains", "reason"),
    [
        (lambda p: None, False, "unchanged"),
        (
            lambda p: write_chips(p.data / "chips/new", 35, 1),
            False,
            "new ships to learn from, and 50",
        ),
        (
            lambda p: write_chips(p.data / "chips/new", 100, 1),
            True,
            "new ships to learn from, and 50",
        ),
        (
            lambda p: write_chips(p.data / "chips/new", 35, 1, gain_db=3),
            True,
            "drifted (sea, co-pol",
        ),
        (lambda p: update_params(p.params, {"split": {"balance": "none"}}), True, "settings"),
        (
            lambda p: update_params(p.params, {"models": {"sarnet": {"epochs": 9}}}),
            True,
            "settings",
        ),
        (lambda p: update_params(p.params, {"compute": {"precision": "fp32"}}), True, "precision"),
        (relabel, True, "1 of its chips were relabelled"),
    ],
)
def test_what_calls_for_retraining(promoted, change, trains, reason):
    change(promoted)
    run_data_stages(promoted)
    params = read_params(promoted.params)
    decision = reason_to_train(
        promoted, params, plan_training(promoted, params, "sentinel1", "sarnet")
    )
    assert decision[0] == trains and reason in decision[1]


def test_a_stages_version_reaches_the_nightly_decision_and_the_gate(promoted, monkeypatch):
    update_params(promoted.params, {"models": {"sarnet": {"epochs": 1}}})
    assert run_stages(promoted)["sentinel1"].verdict == "refused"
    for is_raised in (False, True):
        if is_raised:
            monkeypatch.setitem(STAGE_VERSIONS, "train", 99)
            monkeypatch.setitem(STAGE_VERSIONS, "promote", 99)
        params = read_params(promoted.params)
        plan = plan_training(promoted, params, "sentinel1", "sarnet")
        assert reason_to_train(promoted, params, plan)[0] == plan.needs_training == is_raised
        call(promoted, "stage", "promote")
        assert read_statuses(promoted)["sentinel1"].is_new == is_raised


@pytest.mark.slow
def test_a_workers_entry_is_checked_and_cleaning_keeps_what_a_champion_needs(
    promoted, tmp_path, monkeypatch
):
    monkeypatch.setenv("SARSHIP_REMOTE", str(tmp_path / "remote"))
    monkeypatch.setenv("SARSHIP_WORKDIR", str(tmp_path / "worker"))
    started = datetime.now(UTC)
    champion = TrainingRecord.read(promoted.model("sentinel1", "sarnet"))
    update_params(promoted.params, {"models": {"sarnet": {"epochs": 1}}})
    reproduce(promoted, "split")
    # This machine's other projects share a cache, and the worker must leave it alone.
    (theirs := tmp_path / f"shared/files/md5/ab/{'c' * 30}").parent.mkdir(parents=True)
    theirs.write_text("another project's")
    (tmp_path / "config").write_text(f"[cache]\ndir = {tmp_path / 'shared'}\n")
    (job,), _ = nightly.dispatch(promoted)
    with pytest.raises(SarshipError, match="another sarship"):
        run_job(job | {"version": "other"})
    with monkeypatch.context() as machine:
        machine.setenv("DVC_GLOBAL_CONFIG_DIR", str(tmp_path))
        entries = {job["stage"]: run_job(job)}
    assert theirs.exists()

    lock = (promoted.root / "dvc.lock").read_bytes()
    update_params(promoted.params, {"models": {"sarnet": {"epochs": 2}}})
    with pytest.raises(SarshipError, match="other inputs"):
        nightly.collect(promoted, entries)
    assert (promoted.root / "dvc.lock").read_bytes() == lock
    update_params(promoted.params, {"models": {"sarnet": {"epochs": 1}}})
    nightly.collect(promoted, entries)
    assert nightly.dispatch(promoted, force=True)[0] == []

    # That model loses, raw files are withdrawn, and a third model takes its place.
    assert run_stages(promoted)["sentinel1"].verdict == "refused"
    outcome = nightly.finish(promoted, started)
    assert outcome.line == "sentinel1 trained, and version 2 refused, so version 1 stays"
    assert outcome.line in git(promoted.root, "log", "-1", "--format=%s")
    assert "reports/model-review-sentinel1.html" in git(promoted.root, "log", "-1", "--format=%b")
    skipped = nightly.finish(promoted, datetime.now(UTC))
    assert "skipped" in skipped.line and skipped.line in git(promoted.root, "log", "-1")
    (index,) = read_in_browser(promoted.index)
    assert index.index(skipped.line) < index.index(outcome.line)
    withdrawn = (promoted.data / "chips/first/0_vv.tif").read_bytes()
    (promoted.data / "chips/first/0_vv.tif").unlink()
    update_params(promoted.params, {"models": {"sarnet": {"epochs": 2}}})
    reproduce(promoted)
    nightly.finish(promoted, started)

    def stored():
        folders = (tmp_path / "remote", promoted.root / ".dvc/cache", promoted.root / "mlartifacts")
        return {path for folder in folders for path in folder.rglob("*") if path.is_file()}

    before = stored()
    assert call(promoted, "clean") == "Nothing to remove.\n"
    shown = call(promoted, "clean", "--keep-days", "0")
    assert stored() == before and shown.count("weights of") == 1 and "in the DVC remote" in shown
    call(promoted, "clean", "--keep-days", "0", "--apply")
    assert len([path for path in stored() if path.name == "weights.safetensors"]) == 2
    assert sum(path.read_bytes() == withdrawn for path in stored()) == 2
    assert call(promoted, "clean", "--keep-days", "0") == "Nothing to remove.\n"
    assert "champion" in call(promoted, "registry", "show") and call(
        promoted, "predict", "data/chips"
    )
    with pytest.raises(SarshipError, match="cleaned up"):
        call(promoted, "registry", "approve", "--version", "2", "--force")
    shutil.rmtree(promoted.root / "outputs")
    shell(promoted.root, "dvc", "checkout", "train", "ingest")
    assert TrainingRecord.read(promoted.model("sentinel1", "sarnet")) != champion
