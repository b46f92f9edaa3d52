"""One model, asked in every way that users can ask it."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
import rasterio
import requests
from helpers import (
    LFPF,
    browser_page,
    call,
    make_project,
    run_stages,
    serving,
    shell,
    tiff,
    write_chips,
)

from sarship.dataset.split import read_split
from sarship.sample.imaging import stretch
from sarship.store.chips import read_chips
from sarship_models.errors import SarshipError
from sarship_models.serving import as_request

P = ["p_cargo", "p_fishing", "p_tanker"]
OUTSIDE = """
import sys, mlflow, pandas as pd
model = mlflow.pyfunc.load_model("models:/sentinel1@champion")
print(model.predict(pd.read_parquet("request.parquet")).to_csv())
assert "mlartifacts" in sys.modules["sarship_models"].__file__ and "sarship" not in sys.modules
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Its champion reads AIS sizes through BERT. Fewer chips set too rough an OOD threshold."""
    project = make_project(
        tmp_path_factory.mktemp("served"), chips=400, models={"lfpf": LFPF | {"epochs": 10}}
    )
    assert run_stages(project)["sentinel1"].champion == 1
    return project


def predict(project, *arguments):
    call(project, "predict", *arguments, "--out", "answers.parquet")
    return pd.read_parquet(project.root / "answers.parquet")


def evaluated(project, condition):
    table = pd.read_parquet(project.evaluation("sentinel1") / "predictions.parquet")
    return table.query("model == 'lfpf' and condition == @condition").set_index("chip_id")


def pixels(path):
    with rasterio.open(path) as image:
        return image.read(1)


def test_predict_agrees_with_evaluation(project):
    with_ais, without = (evaluated(project, c) for c in ("with_ais", "without_ais"))
    assert np.abs(with_ais[P] - without[P]).max(axis=None) > 0.05
    for expected, flags in ((with_ais, []), (without, ["--no-ais"])):
        answers = predict(project, "data/chips", *flags).set_index("chip_id").loc[expected.index]
        assert np.allclose(answers[P], expected[P], atol=1e-4)
        assert list(answers["label"]) == list(expected["actual"])
        assert list(answers["unfamiliar"]) == list(expected["unfamiliar"])


@pytest.mark.parametrize("model", ["models:/sentinel1@champion", "outputs/models/sentinel1/lfpf"])
def test_a_named_model(project, model):
    pair = "data/chips/first/0_vv.tif", "data/chips/first/0_vh.tif"
    assert predict(project, *pair, "--model", model)[P].equals(predict(project, *pair)[P])


@pytest.mark.parametrize("file", ["model.json", "graph.xml", "graph.bin", "training.json"])
def test_a_damaged_model_is_named(project, tmp_path, file):
    folder = shutil.copytree(project.model("sentinel1", "lfpf"), tmp_path / "model")
    (folder / file).write_bytes((folder / file).read_bytes()[:50])
    with pytest.raises(SarshipError, match="model is damaged"):
        predict(project, "data/chips/first/0_vv.tif", "--model", folder)


@pytest.mark.slow
def test_the_pyfunc_stands_alone(project, tmp_path):
    import os

    expected = evaluated(project, "with_ais")
    chips = read_split(project.split("sentinel1")).set_index("chip_id").loc[expected.index]
    as_request(list(read_chips(project.store, chips))).to_parquet(tmp_path / "request.parquet")
    env = {"MLFLOW_TRACKING_URI": f"sqlite:///{project.root}/mlflow.db", "HF_HOME": str(tmp_path)}
    done = shell(tmp_path, "python", "-c", OUTSIDE, env=os.environ | env | {"HF_HUB_OFFLINE": "1"})
    assert np.allclose(pd.read_csv(io.StringIO(done.stdout))[P], expected[P], atol=1e-4)


@pytest.mark.slow
def test_mlflow_models_serve_agrees_with_predict(project, tmp_path):
    folder = project.data / "chips/first"
    labels = pd.read_csv(folder / "labels.csv")[:40]
    assert labels["length_m"].isna().any()
    records = [
        {"co_pol": pixels(folder / row.vv).tolist(), "cross_pol": pixels(folder / row.vh).tolist()}
        | ({"length_m": int(row.length_m), "width_m": int(row.width_m)} if row.length_m > 0 else {})
        for row in labels.itertuples()
    ]
    expected = predict(project, folder)
    command = ["models", "serve", "-m", "models:/sentinel1@champion", "--env-manager", "local"]
    env = {"MLFLOW_TRACKING_URI": f"sqlite:///{project.root}/mlflow.db"}
    with serving(command, "ping", tmp_path, env) as address:

        def ask(rows):
            return requests.post(f"{address}/invocations", json={"dataframe_records": rows})

        for count in (1, 40):
            served = pd.DataFrame(ask(records[:count]).json()["predictions"])
            assert np.allclose(served[P], expected[P][:count], atol=1e-4)
            assert list(served["predicted"]) == list(expected["predicted"][:count])
        alone = ask([{"co_pol": records[0]["co_pol"]}])
        beside = ask([{"co_pol": records[0]["co_pol"]}, records[1]])
        assert alone.json()["predictions"][0] == pytest.approx(
            beside.json()["predictions"][0], abs=1e-4
        )
        bad = [{"co_pol": [[0, 255], [9, 30]]}, {"co_pol": [[1.5], [1, 2]]}, {"length_m": 9}]
        *refused, good = ask([*bad, records[0]]).json()["predictions"]
        assert [each["predicted"] for each in refused] == [None] * 3
        for each, cause in zip(refused, ("8-bit", "equally long", "one polarisation"), strict=True):
            assert cause in each["problem"]
        assert good["predicted"] == expected["predicted"][0]


def test_other_units_are_converted_or_refused(project, tmp_path):
    for path in write_chips(tmp_path / "linear", 6, seed=3).glob("*.tif"):
        for name, convert in (("db", lambda band: 10 * np.log10(band)), ("8bit", stretch)):
            (tmp_path / name).mkdir(exist_ok=True)
            (tmp_path / name / path.name).write_bytes(tiff(convert(pixels(path))))
    linear = predict(project, tmp_path / "linear", "--no-ais")
    assert np.allclose(predict(project, tmp_path / "db")[P], linear[P], atol=1e-3)
    with pytest.raises(SarshipError, match=r"holds 8-bit stretched pixels.*trained on calibrated"):
        predict(project, tmp_path / "8bit")
    mixed = predict(project, tmp_path / "8bit", tmp_path / "db")
    assert (
        list(mixed["predicted"].isna()) == list(mixed["problem"] != "") == [True] * 6 + [False] * 6
    )


def test_unfamiliar_flags_other_imaging_and_spares_fresh_chips(project, tmp_path):
    fresh = predict(project, write_chips(tmp_path / "fresh", 100, seed=4))
    bright = predict(project, write_chips(tmp_path / "bright", 30, seed=4, gain_db=8))
    assert fresh["unfamiliar"].mean() < 0.15 and bright["unfamiliar"].mean() > 0.9


@pytest.mark.slow
def test_a_tracking_server_takes_the_model_and_its_pages_show_the_verdict(
    promoted, tmp_path, monkeypatch
):
    command = ["server", "--workers", "1", "--backend-store-uri", f"sqlite:///{tmp_path}/server.db"]
    with serving(
        command, "health", tmp_path, {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    ) as address:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        for stage in ("promote", "report"):
            call(promoted, "stage", stage)
        assert len(call(tmp_path, "predict", promoted.data / "chips").splitlines()) == 201
        import mlflow

        run = mlflow.MlflowClient(address).search_model_versions()[0].run_id
        experiment = mlflow.MlflowClient(address).get_run(run).info.experiment_id
        with browser_page() as (page, _):
            page.goto(f"{address}/#/models/sentinel1/versions/1")
            page.get_by_text("It beats the majority class").wait_for()
            assert "Training data" in page.inner_text("body")
            page.screenshot(path=tmp_path / "version.png")
            page.goto(f"{address}/#/experiments/{experiment}/runs/{run}/artifacts/review.html")
            assert "was promoted" in page.frame_locator("iframe").locator(".verdict").inner_text()
            page.screenshot(path=tmp_path / "review.png")
