"""Chips and batches that must get no confident class."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import call, editing, sea, tiff, write_chips

from sarship.sources.ingest import temporary_store
from sarship.store.chips import read_chips
from sarship_models.predictor import Predictor
from sarship_models.serving import ServedModel, as_request
from sarship_models.visibility import NO_SHIP, shows_a_ship


def chips_at(path):
    with temporary_store([path]) as store:
        yield from read_chips(store.folder, store.chips)


def test_empty_sea_gets_no_class(promoted_original, tmp_path):
    folder = write_chips(tmp_path / "chips", 3, seed=5)
    for name, level in (("vv", 0.03), ("vh", 0.003)):
        (folder / f"0_{name}.tif").write_bytes(tiff(sea(len(str(level)), level, 64)))
        far = sea(len(str(level)), level, 150)
        far[20:30, 20:24] *= 200
        (folder / f"1_{name}.tif").write_bytes(tiff(far))
    call(promoted_original, "predict", folder, "--out", tmp_path / "out.csv")
    served = ServedModel(Predictor.load(promoted_original.model("sentinel1", "sarnet")))
    for answers in (
        pd.read_csv(tmp_path / "out.csv"),
        served.predict(as_request(list(chips_at(folder)))),
    ):
        assert list(answers["predicted"].notna()) == [False, False, True]
        assert list(answers["problem"].fillna("")) == [NO_SHIP, NO_SHIP, ""]


def test_real_ships_are_in_view_and_the_sea_beside_them_is_not(real_data):
    for name in ("opensarship", "chips-indonesia"):
        chips = list(chips_at(real_data / name))
        assert np.mean([shows_a_ship(chip) for chip in chips]) > 0.99
    corners = [
        replace(c, co_pol=np.roll(c.co_pol, 32, (0, 1)), cross_pol=np.roll(c.cross_pol, 32, (0, 1)))
        for c in chips
    ]
    assert np.mean([shows_a_ship(chip) for chip in corners]) < 0.1


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (None, None),
        ("swapped", "the polarisations are swapped"),
        ("amplitude", "the pixels are amplitudes"),
        ("gain", "sea is 12 dB darker"),
    ],
)
def test_an_unfamiliar_batch_leads_with_its_cause(
    promoted_original, tmp_path, caplog, mistake, cause
):
    folder = write_chips(tmp_path / "chips", 20, seed=5, gain_db=-12 if mistake == "gain" else 0)
    if mistake == "swapped":
        with editing(folder / "labels.csv") as table:
            table["vv"], table["vh"] = table["vh"], table["vv"]
    if mistake == "amplitude":
        for i, chip in enumerate(list(chips_at(folder))):
            for name, band in zip(("vv", "vh"), chip.bands, strict=True):
                (folder / f"{i}_{name}.tif").write_bytes(tiff(np.sqrt(band)))
    with caplog.at_level(logging.WARNING, "sarship"):
        call(promoted_original, "predict", folder)
    warnings = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert cause in warnings[0] if cause else not warnings
