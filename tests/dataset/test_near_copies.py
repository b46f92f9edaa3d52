import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import call, editing, make_project, run_data_stages, run_stages, tiff, write_chips
from near_copies import CHANGES, chip_set, share_found, share_merged, simulated

from sarship.dataset.identity import describe_ships
from sarship.dataset.near_copies import position_pairs
from sarship.dataset.split import read_split, used
from sarship.sources.ingest import temporary_store
from sarship.store.chips import read_chips
from sarship_models.errors import SarshipError


def recut(source, folder, shift=(1, 2), **columns):
    """Every chip again, shifted and mirrored, with no MMSI and no scene."""
    folder.mkdir(parents=True)
    with temporary_store([source]) as store:
        table = store.chips
        for name, chip in zip(table.index, read_chips(store.folder, table), strict=True):
            for band, pol in zip(chip.bands, ("vv", "vh"), strict=True):
                pixels = band[shift[0] :, shift[1] :][::-1]
                (folder / f"{name}_{pol}.tif").write_bytes(tiff(pixels))
    names = {pol: [f"{name}_{pol}.tif" for name in table.index] for pol in ("vv", "vh")}
    pd.DataFrame(names | {"label": table["label"]} | columns).to_csv(
        folder / "labels.csv", index=False
    )


def splits(project):
    run_data_stages(project)
    table = read_split(project.split("sentinel1"))
    parts = table["chip_id"].str.partition("/")
    return table.assign(folder=parts[0], number=parts[2]).pivot(
        index="number", columns="folder", values="split"
    )


@pytest.mark.parametrize("change", CHANGES)
def test_altered_copies_of_simulated_chips_are_found(change):
    assert share_found(simulated(99), change) >= 0.98


@pytest.mark.parametrize("name", ["chips-indonesia", "opensarship"])
def test_real_copies_are_found_and_real_ships_stay_apart(real_data, name):
    chips, ships = chip_set(real_data / name)
    assert np.mean([share_found(chips, change) for change in CHANGES]) >= 0.99
    assert share_merged(chips, ships) < 0.01


@pytest.mark.parametrize("first_has_mmsis", [True, False])
def test_a_later_copy_joins_the_earlier_chips_split_for_good(tmp_path, first_has_mmsis):
    project = make_project(tmp_path / "project", chips=0)
    source = write_chips(tmp_path / "source", 60)
    first, later = project.data / "chips/first", project.data / "chips/later"
    mmsis = {"mmsi": 211_000_001 + np.arange(60)}
    recut(source, first, (0, 0), **(mmsis if first_has_mmsis else {}))
    before = splits(project)["first"]
    assert before.nunique() == 3

    recut(source, later, **({} if first_has_mmsis else mmsis))
    after = splits(project)
    assert after["first"].equals(before) and after["later"].equals(before)

    # A clone has only data/ and what git keeps. Nor does a copy move when its original leaves.
    shutil.rmtree(project.root / "outputs")
    shutil.rmtree(project.state)
    assert splits(project).equals(after)
    shutil.rmtree(first)
    assert splits(project)["later"].equals(before)


def test_a_copy_that_names_a_ship_of_another_split_is_not_used(tmp_path):
    project = make_project(tmp_path, chips=60)
    run_data_stages(project)
    table = read_split(project.split("sentinel1"))
    tested = table.query("split == 'test'")["mmsi"].iloc[0]
    trained = table.query("split == 'train'")["chip_id"].iloc[0].partition("/")[2]
    recut(project.data / "chips/first", project.data / "chips/later")
    with editing(project.data / "chips/later/labels.csv") as labels:
        labels["mmsi"] = np.where(labels["vv"] == f"{trained}_vv.tif", str(tested), "")
    run_data_stages(project)
    chips = used(read_split(project.split("sentinel1")))
    assert set(chips.loc[chips["mmsi"] == tested, "split"]) == {"test"}
    assert (
        not {f"first/{trained}", f"later/{trained}"} & set(chips["chip_id"]) and len(chips) == 118
    )


def test_an_imported_list_may_not_part_near_copies(tmp_path):
    project = make_project(tmp_path, chips=30)
    recut(project.data / "chips/first", project.data / "chips/later")
    run_data_stages(project)
    ids = read_split(project.split("sentinel1"))[["chip_id"]]
    splits = np.where(ids["chip_id"].str.startswith("first"), "train", "test")
    ids.assign(split=splits).to_csv(tmp_path / "list.csv", index=False)
    with pytest.raises(SarshipError, match="near-copies of one image"):
        call(project, "split", "import", "sentinel1", "list.csv")


def test_recut_chips_with_random_labels_earn_no_promotion(tmp_path):
    project = make_project(tmp_path / "project", chips=0)
    source = write_chips(tmp_path / "source", 90)
    with editing(source / "labels.csv") as table:
        table["label"] = np.random.default_rng(0).permutation(table["label"])
    for number, shift in enumerate([(0, 0), (0, 2), (2, 0), (1, 1)]):
        recut(source, project.data / f"chips/cut{number}", shift)
    status = run_stages(project)["sentinel1"]
    assert status.champion is None and "does not clearly beat" in status.reason
    said = status.reason + call(project, "registry", "show")
    assert "distinct images with no MMSI" in status.reason and "unseen ships" not in said
    assert "may show ships that were trained on" in said


def test_one_place_and_time_is_one_ship():
    noon = pd.Timestamp("2024-05-01T12:00:07Z")
    rows = [
        (54.12345, noon, "211000001"),
        (54.12355, noon + pd.Timedelta(seconds=1), ""),  # the other product of the pass
        (54.12345, noon + pd.Timedelta(days=6), ""),  # the same berth
        (54.12545, noon, ""),  # a neighbour
        *[(55.54321, noon, mmsi) for mmsi in ("211000002", "211000003", "")],  # a scene's centre
        *[(56.54321, noon.floor("D"), "")] * 2,
    ]
    chips = pd.DataFrame(rows, columns=["lat", "time", "mmsi"]).assign(lon=10.0)
    assert {pair for pair in position_pairs(chips, chips["mmsi"]) if len(set(pair)) > 1} == {(0, 1)}


def test_only_an_mmsi_counts_as_a_ship():
    ships = ["211000001", "211000001", "pass:S1A_1", "scene:a:b", "chip:0f"]
    assert describe_ships(ships, "unseen") == (
        "1 unseen ship and 2 scenes of chips with no MMSI and 1 distinct image with no MMSI"
    )
