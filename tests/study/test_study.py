import re

import mlflow
import pandas as pd
import pytest
import torch
from helpers import CNN, LFPF, SARNET, TASK, call, make_project, read_in_browser, run_data_stages

from sarship.dataset.split import read_split, used
from sarship.pipeline import runner
from sarship.settings.file import read_params
from sarship.study import conduct
from sarship.study.design import STUDIES
from sarship_models.classifier import Classifier
from sarship_models.errors import SarshipError

MODELS = {"sarnet": SARNET, "dpss": CNN | {"loss": "focal"}, "lfpf": LFPF}


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Its data stages have run, so that DVC need not."""
    project = make_project(tmp_path, 120, MODELS, {"opensarship-3": TASK})
    run_data_stages(project)
    monkeypatch.setattr(runner, "reproduce", lambda *_: None)
    return project


def logged(project, experiment):
    client = mlflow.MlflowClient(f"sqlite:///{project.root}/mlflow.db")
    return client.search_runs([client.get_experiment_by_name(experiment).experiment_id])


@pytest.mark.slow
def test_papers_stops_resumes_and_reports(project, monkeypatch, caplog):
    arguments, real, done = ("study", "papers", "--seeds", 2, "--epochs", 1), conduct.run_trial, []

    def run_trial(trial):
        done.append(trial)
        if len(done) == 4:
            raise KeyboardInterrupt
        return real(trial)

    monkeypatch.setattr(conduct, "run_trial", run_trial)
    call(project, *arguments)
    assert re.search(r"16 runs, 16 still to do: about 0:0\d:\d\d", caplog.text)
    assert not project.study("papers").exists()
    printed = call(project, *arguments)
    assert "16 runs, 13 still to do" in caplog.text and len(done) == 17
    assert call(project, *arguments) == printed and len(done) == 17
    assert len(logged(project, "study-papers")) == 16 + 1

    for trial in done:
        chips = used(read_split(trial.work.split("opensarship-3")))
        leaks = (chips.groupby("ship")["split"].nunique() > 1).any()
        assert leaks == (trial.row.split.by == "chip")
    folder = project.study("papers")
    results, runs = (pd.read_csv(folder / name) for name in ("results.csv", "runs.csv"))
    by_row = runs.groupby(["group", "row", "split"], sort=False)["accuracy"]
    assert list(results["accuracy_mean"]) == pytest.approx(list(by_row.mean()))
    assert list(results["accuracy_sd"]) == pytest.approx(list(by_row.std()))
    assert list(results["published"].dropna()) == [0.975] * 2 + [0.8903] * 2
    assert r"$\pm$" in (folder / "results.tex").read_text()
    (page,) = read_in_browser(folder / "study.html")
    assert all(text in page for text in ("97.5", "1,203", "by ship", "not the published networks"))


def test_open_set_never_trains_on_the_class_that_it_tests(project, monkeypatch):
    from sarship.settings.file import update_params
    from sarship.study import trials

    update_params(project.params, {"models": {}})
    update_params(project.params, {"models": {"sarnet": SARNET}})
    known, load = [], trials.Predictor.load
    monkeypatch.setattr(trials.Predictor, "load", lambda f: known.append(load(f)) or known[-1])
    call(project, "study", "open-set", "--seeds", 1)
    results = pd.read_csv(project.study("open-set") / "results.csv").set_index("row")
    assert [set(TASK["classes"]) - set(each.manifest.classes) for each in known] == [
        {name} for name in results.index[:3]
    ]
    auroc = results["auroc_unfamiliar_mean"]
    assert auroc["fishing"] > 0.8 and auroc["mean over classes"] == pytest.approx(auroc[:3].mean())


def test_every_ablation_is_a_model_of_its_own_that_learns(project):
    rows = list(STUDIES["ablations"](project, read_params(project.params), None))
    assert len({(row.model.model_dump_json(), repr(row.task)) for row in rows}) == len(rows) == 29
    outputs = {}
    for network in {
        row.model.network.model_dump_json(): row.model.network for row in rows
    }.values():
        torch.manual_seed(0)
        images, sizes = torch.randn(4, 2, 32, 32), torch.rand(4, 3)
        classifier = Classifier(network, 3, 32, 3)
        (logits := classifier(images, sizes)).square().sum().backward()
        parts = [m for modules in classifier.network.parts().values() for m in modules]
        assert {p for m in parts for p in m.parameters()} == set(classifier.parameters())
        assert all(p.grad is not None for p in classifier.parameters())
        outputs[repr(network)] = tuple(logits.flatten().tolist())
    # Only the Pauli bound shows no sooner than in training.
    assert len(set(outputs.values())) == len(outputs) - 1


def test_a_failed_run_costs_only_itself(project, monkeypatch):
    def run_trial(trial):
        if trial.row.name == "sarnet":
            raise SarshipError("It diverged.")
        return {"accuracy": 0.5}

    monkeypatch.setattr(conduct, "run_trial", run_trial)
    with pytest.raises(SarshipError, match=r"4 run\(s\) failed"):
        call(project, "study", "papers", "--seeds", 1)
    results = pd.read_csv(project.study("papers") / "results.csv")
    assert list(results["seeds"]) == [1, 0] * 4 and results["note"][1] == "Failed: It diverged."
    with pytest.raises(SarshipError, match="no task 'tanks'"):
        call(project, "study", "papers", "--task", "tanks")
