import numpy as np
import pandas as pd
import pytest
from helpers import TASK, editing, make_project, run_to_evaluation, sea, tiff, write_chips

from sarship.dataset.split import read_split, used
from sarship.evaluation.results import read_metrics
from sarship.project.templates import TEMPLATE
from sarship.settings.file import read_params
from sarship.store.chips import read_chips
from sarship.training.ensemble import fit_ensemble
from sarship.training.sizes import with_wrong_sizes
from sarship_models.classifier import Classifier
from sarship_models.predictor import Predictor


def scores(project):
    run_to_evaluation(project)
    return read_metrics(project.evaluation("sentinel1"))


def test_length_comes_from_the_image_alone(promoted_original):
    project = promoted_original
    chips = used(read_split(project.split("sentinel1"))).query("split == 'test' and length_m > 0")
    predictor = Predictor.load(project.model("sentinel1", "sarnet"))
    told, untold = (
        predictor.predict(read_chips(project.store, each)).table()["estimated_length_m"]
        for each in (chips, chips.assign(length_m=np.nan))
    )
    real = chips["length_m"].to_numpy()
    assert told.equals(untold)
    assert np.abs(told - real).mean() < 0.4 * np.abs(np.median(real) - real).mean()


def test_images_that_say_nothing_cost_nothing_and_a_missing_size_is_no_sign(tmp_path):
    project = make_project(tmp_path, chips=300)
    for i, path in enumerate(sorted(project.data.rglob("*.tif"))):
        path.write_bytes(tiff(sea(i, 0.03 if "vv" in path.name else 0.003, 33)))
    scores(project)
    table = pd.read_parquet(project.evaluation("sentinel1") / "predictions.parquet")
    chips = read_split(project.split("sentinel1")).query("split == 'test' and length_m > 0")
    sized = table[table["chip_id"].isin(chips["chip_id"]) & (table["condition"] == "with_ais")]
    right = (sized["actual"] == sized["predicted"]).groupby(sized["model"]).mean()
    assert right["sarnet"] >= right["size only"] - 0.03 > 0.75
    blind = table.query("model == 'sarnet' and condition == 'without_ais'")
    assert blind["p_fishing"].mean() == pytest.approx(1 / 3, abs=0.1)


def test_two_classes_one_polarisation_and_no_sizes(tmp_path):
    task = {"classes": {"cargo": [], "fishing": []}, "ignore": ["*"]}
    project = make_project(tmp_path, tasks={"sentinel1": task})
    with editing(project.data / "chips/first/labels.csv") as table:
        del table["vh"], table["length_m"], table["width_m"]
    assert scores(project)["sarnet"]["with_ais"]["accuracy"] > 0.9
    predictor = Predictor.load(project.model("sentinel1", "sarnet"))
    both = make_project(tmp_path / "both", chips=0, tasks={"sentinel1": TASK})
    write_chips(both.data / "chips/first", 100, seed=1)
    run_to_evaluation(both)
    chips = read_split(both.split("sentinel1")).query("task_class != 'tanker'")
    answers = predictor.predict(read_chips(both.store, chips)).table()
    assert "estimated_length_m" not in answers
    assert (answers["predicted"].to_numpy() == chips["task_class"].to_numpy()).mean() > 0.9


def test_it_stays_under_its_size_on_any_amount_of_data():
    rng, count, classes = np.random.default_rng(0), 2500, list("abcdefg")
    chips = pd.DataFrame(
        {
            "split": np.where(np.arange(count) < 2400, "train", "validation"),
            "task_class": rng.choice(classes, count),
            "ship": np.arange(count),
            "length_m": rng.uniform(20, 300, count),
        }
    ).assign(width_m=20, weight=1.0, sampling_weight=1.0)
    settings = read_params(TEMPLATE / "params.yaml").models["sarnet"]
    images = rng.normal(size=(count, 2, 16, 16)).astype(np.float32)
    ensemble, _ = fit_ensemble(chips, images, np.zeros((100, 7)), classes, settings)
    network = Classifier(settings.network, 7, 256, 1)
    assert 1e6 < ensemble.parameters + sum(p.numel() for p in network.parameters()) < 1.5e6


def test_wrong_sizes_are_as_many_as_asked():
    chips = pd.DataFrame({"length_m": [*range(10, 1010), np.nan], "width_m": 5.0})
    wrong = with_wrong_sizes(chips, 0.2, seed=0)["length_m"]
    assert (wrong != chips["length_m"])[:-1].sum() == pytest.approx(200, abs=2)
    assert np.isnan(wrong.iloc[-1]) and with_wrong_sizes(chips, 0, 0)["length_m"].equals(
        chips["length_m"]
    )
