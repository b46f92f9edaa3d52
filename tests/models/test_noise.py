import numpy as np
import pandas as pd
import pytest
import rasterio
from helpers import (
    TASK,
    call,
    listed,
    make_project,
    replace_section,
    run_data_stages,
    tiff,
    write_chips,
)

from sarship.dataset.match import read_notes
from sarship.dataset.split import read_split, used
from sarship.sources.ingest import temporary_store
from sarship.store.chips import read_chips
from sarship_models.errors import SarshipError
from sarship_models.noise import noise_in

NOISE = 10 ** (-26 / 10)


def denoised_chips(folder, count, seed):
    """As SNAP leaves them: the noise is subtracted, and what falls below zero is floored."""
    for file in write_chips(folder, count, seed).glob("*.tif"):
        with rasterio.open(file) as image:
            band = image.read(1)
        file.write_bytes(tiff(np.maximum(band - NOISE, 1e-5).astype("f4")))
    return folder


def test_real_chips_show_when_their_noise_is_taken_out(real_data):
    with temporary_store([real_data / "opensarship"]) as store:
        table = store.chips.query("problem == '' and has_cross_pol and rows >= 25")
        chips = list(read_chips(store.folder, table))
        as_they_are = [noise_in(*chip.bands) for chip in chips]
        # Half of the darkest real seas here, and less than most of the swath's noise.
        removed = [noise_in(*(b - 10 ** (-27 / 10) for b in chip.bands)) for chip in chips]
    print(len(chips), pd.Series(as_they_are).value_counts(), pd.Series(removed).value_counts())
    assert len(chips) > 100 and "removed" not in as_they_are
    assert removed.count("removed") > 0.9 * len(chips) and "kept" not in removed


def test_a_model_gives_chips_of_the_other_kind_no_answer(promoted, tmp_path):
    denoised_chips(tmp_path / "denoised", 20, seed=5)
    with pytest.raises(SarshipError, match=r"thermal noise is removed.*it was kept"):
        call(promoted, "predict", tmp_path / "denoised")


def test_training_does_not_mix_the_kinds_unless_it_is_told_to(tmp_path):
    project = make_project(tmp_path, chips=60)
    denoised_chips(project.data / "chips/second", 40, seed=1)
    assert set(listed(project.data / "chips/second")["thermal_noise"]) == {"removed"}
    tasks = {name: TASK | {"thermal_noise": name} for name in ("commonest", "removed", "both")}
    replace_section(project, tasks=tasks)
    run_data_stages(project)
    kinds = {task: set(used(read_split(project.split(task)))["thermal_noise"]) for task in tasks}
    assert {task: own - {""} for task, own in kinds.items()} == {
        "commonest": {"kept"},
        "removed": {"removed"},
        "both": {"kept", "removed"},
    }
    assert "commonest: 40 chips with their thermal noise removed" in read_notes(project)[0]
