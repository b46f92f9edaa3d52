"""`import sarship`, against the commands."""

import pickle
from datetime import datetime

import geopandas
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import ROOT, call, read_in_browser, shell

import sarship
from sarship.inference.explanation import saliency
from sarship.sample.scene import write_scene_and_ais
from sarship.store.chips import read_chips
from sarship_models.predictor import Predictor


def test_the_import_loads_nothing_and_predicting_needs_no_torch(promoted_original):
    code = """if True:
        import sys, sarship
        assert not {"numpy", "pandas", "pydantic"} & set(sys.modules)
        project = sarship.open_project()
        print(len(project.champion().predict(project.chips()[:3])))
        assert not {"torch", "dvc", "sklearn"} & set(sys.modules)
    """
    assert shell(promoted_original.root, "python", "-c", code).stdout == "3\n"
    assert all(getattr(sarship, name).__doc__ for name in dir(sarship))


def test_arrays_tables_files_and_the_command_give_the_same_answers(promoted, tmp_path):
    call(promoted, "predict", "data/chips", "--out", "out.parquet")
    project = sarship.open_project(promoted.data)
    expected = pd.read_parquet(promoted.root / "out.parquet").set_index("chip_id")
    model, chips = project.champion(), project.chips(split="test")[::2]
    expected = expected.loc[chips["chip_id"]].filter(regex="^p_").to_numpy()
    pixels, sizes = project.pixels(chips), chips[["length_m", "width_m"]]
    request = sizes.assign(co_pol=[p[0] for p in pixels], cross_pol=[p[1] for p in pixels])
    by_files = model.predict(promoted.data / "chips").set_index("chip_id").loc[chips["chip_id"]]
    for answers in (model.predict(chips), model.predict(request), by_files):
        np.testing.assert_allclose(answers.filter(regex="^p_"), expected, atol=1e-4)
    assert model.predict(chips).index.equals(chips.index) and model.predict(chips[:0]).empty

    same = np.array([p.shape == pixels[0].shape for p in pixels])
    images = np.stack([p for p, fits in zip(pixels, same, strict=True) if fits])
    for given in (images, 10 * np.log10(images), torch.from_numpy(images)):
        answers = model.predict(
            given, length_m=sizes["length_m"][same], width_m=sizes["width_m"][same]
        )
        np.testing.assert_allclose(answers.filter(regex="^p_"), expected[same], atol=1e-3)
    odd = np.stack([images[0], np.full_like(images[0], np.nan), np.ones_like(images[0]) / 30])
    assert [bool(each) for each in model.predict(odd)["problem"]] == [False, True, True]
    for wrong, message in ((images[0], "chips, 2, rows"), (chips[["chip_id"]], "says nothing")):
        with pytest.raises(sarship.SarshipError, match=message):
            model.predict(wrong)
    with pytest.raises(sarship.SarshipError, match="not in a sarship project"):
        sarship.open_project(tmp_path)


def test_the_splits_as_datasets(promoted_original):
    project = sarship.open_project(promoted_original.root)
    train, test = project.dataset(), project.dataset("sentinel1", "test")
    assert set(train.chips["mmsi"]).isdisjoint(test.chips["mmsi"])
    images, labels = next(iter(torch.utils.data.DataLoader(pickle.loads(pickle.dumps(test)), 8)))
    assert [test.classes[i] for i in labels] == list(test.chips["task_class"][:8])
    assert images.shape == (8, 2, 64, 64) and -20 < images[:, 0].median() < -12
    assert len(project.chips()) == 200 > len(train) > len(test)


def test_ais_matches_and_scans_go_into_geopandas(promoted, tmp_path, monkeypatch):
    write_scene_and_ais(tmp_path, 0)
    monkeypatch.chdir(promoted.root)
    ships = sarship.scan(tmp_path / "scenes", tmp_path / "ais")
    reports = sarship.read_ais(str(tmp_path / "ais"))
    assert ships["dark_ship"].sum() == 1 and ships["predicted"].notna().all()
    assert reports["mmsi"].nunique() == 29
    own = ships.drop(columns="time").set_axis(ships.index + 100)
    matched = sarship.match(own, tmp_path / "ais", time=datetime(2020, 6, 1, 6, 0, 1))
    assert matched.index.equals(own.index) and matched["mmsi"].equals(own["mmsi"])
    for table in (ships, reports, matched):
        points = geopandas.points_from_xy(table["lon"], table["lat"], crs=4326)
        geopandas.GeoDataFrame(table, geometry=points).to_file(tmp_path / "out.gpkg")
        assert len(geopandas.read_file(tmp_path / "out.gpkg")) == len(table)
    (tmp_path / "ais/cut.csv.gz").write_bytes(b"\x1f\x8b\x08 cut")
    with pytest.raises(sarship.PartlyRead, match=r"cut\.csv\.gz") as caught:
        sarship.read_ais(tmp_path / "ais")
    assert len(caught.value.result) == len(reports)


def test_an_explanation_has_votes_the_ship_as_what_matters_and_similar_ships(promoted):
    call(promoted, "predict", "data/chips/first/0_vv.tif", "data/chips/first/0_vh.tif", "--explain")
    (text,) = read_in_browser(promoted.root / "explanation.html")
    assert "trees on shape" in text and "what matters" in text and text.count("first/") >= 3
    project = sarship.open_project(promoted.root)
    chips = project.chips(split="train").drop_duplicates("mmsi")[:4]
    table = project.champion().predict(chips, explain=promoted.root / "why.html")
    assert (table["trees_vote"] == table["label"]).all()
    assert table["size_vote"].isna().equals(chips["length_m"].isna())
    # A training chip is most like itself.
    assert (table["similar_ships"].str.split().str[0] == table["chip_id"]).all()
    predictor = Predictor.load(promoted.model("sentinel1", "sarnet"))
    (chip,) = read_chips(
        project.store, project.chips(split="test").query("task_class == 'cargo'")[:1]
    )
    heat = saliency(predictor, chip, 0)
    on_ship = chip.co_pol > 0.3
    assert heat[on_ship].mean() > 3 * abs(heat[~on_ship].mean())


@pytest.mark.slow
def test_the_example_notebook(tmp_path):
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.read(ROOT / "docs/mistakes.ipynb", 4)
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()
    assert "image/png" in notebook.cells[-1].outputs[-1]["data"]
