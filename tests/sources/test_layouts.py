"""The ways in which people lay out chips and their labels."""

import pandas as pd
import pytest
from helpers import listed, make_project, run_data_stages, sea, tiff, write_chips

from sarship.dataset.match import read_notes
from sarship.dataset.split import read_split
from sarship.store.record import UNLISTED_IMAGE, UNUSED_TABLE

LABELS = ["Cargo", "Bulk Carrier", "Fishing"]
TABLE = pd.DataFrame(
    {"vv": f"{i}_vv.tif", "vh": f"{i}_vh.tif", "label": label} for i, label in enumerate(LABELS)
)


def write(folder, pattern="{i}_{pol}.tif"):
    for i, label in enumerate(LABELS):
        for pol, level in (("vv", 0.03), ("vh", 0.003)):
            file = folder / pattern.format(i=i, pol=pol, POL=pol.upper(), label=label)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(tiff(sea(i, level)))
    return folder


def labels_of(folder):
    """After checking that each chip has its two bands in their places."""
    chips = listed(folder).query("problem == ''")
    assert list((chips["co_pol_db"] - chips["cross_pol_db"]).round()) == [10] * 3
    return sorted(chips["label"])


@pytest.mark.parametrize(
    "pattern",
    [
        "{POL}/{i}.tif",
        "{i}_{POL}_chip.tif",
        "{pol}-{i}.tif",
        "VV_VH/{i}_{pol}.tif",
        "{POL}/{i}_{pol}.tif",
    ],
)
def test_polarisations_are_paired_wherever_the_path_names_them(tmp_path, pattern):
    assert labels_of(write(tmp_path, pattern)) == [""] * 3


@pytest.mark.parametrize(
    "pattern", ["{label}/{i}_{pol}.tif", "train/{label}/{POL}/{i}.tif", "{POL}/{label}/{i}.tif"]
)
def test_a_folder_for_each_class(tmp_path, pattern):
    assert labels_of(write(tmp_path, pattern)) == sorted(LABELS)


@pytest.mark.parametrize("names", [("sar", "training", "pilot"), ("cargo port", "a", "b")])
def test_other_folders_are_no_classes(tmp_path, names):
    for i, name in enumerate(names):
        write(tmp_path / name, f"{i}{{i}}_{{pol}}.tif")
    assert set(listed(tmp_path)["label"]) == {""}


@pytest.mark.parametrize("column", ["label", "Class", "ship type"])
@pytest.mark.parametrize("name", ["labels.xlsx", "labels (1).csv", "train_annotations.csv"])
def test_a_table_by_its_other_names(tmp_path, name, column):
    table = TABLE.rename(columns={"label": column})
    (table.to_excel if name.endswith("xlsx") else table.to_csv)(tmp_path / name, index=False)
    assert labels_of(write(tmp_path)) == sorted(LABELS)


def test_one_file_in_a_vh_folder_is_cross_pol(tmp_path):
    (write(tmp_path, "{POL}/{i}.tif") / "labels.csv").write_text("file,class\nVH/0.tif,Cargo")
    chips = listed(tmp_path)
    assert chips.loc[0, "polarisations"] == "VH"
    assert (chips["problem"] == UNLISTED_IMAGE).sum() == 5


def test_two_tables_are_not_guessed_between(tmp_path):
    for name in ("labels (1).csv", "labels (2).csv"):
        TABLE.to_csv(write(tmp_path) / name, index=False)
    assert "Name the one to use labels.csv" in listed(tmp_path)["remedy"].item()
    (tmp_path / "labels (2).csv").rename(tmp_path / "labels.csv")
    assert labels_of(tmp_path) == sorted(LABELS)
    assert (listed(tmp_path)["problem"] == UNUSED_TABLE).sum() == 1


def test_the_run_names_each_delivery_that_no_task_uses(tmp_path):
    project = make_project(tmp_path, chips=60)
    for file in write_chips(project.data / "chips/bare", 4, seed=1).glob("*.csv"):
        file.unlink()
    (project.data / "chips/arrays").mkdir()
    (project.data / "chips/arrays/all.npy").write_bytes(b"other")
    (project.data / "chips/first/extra_vv.tif").write_bytes(tiff(sea()))
    run_data_stages(project)
    arrays, bare, unlisted = read_notes(project)
    assert arrays.startswith("data/chips/arrays holds no chips")
    assert bare.startswith("No task uses data/chips/bare: no label (4 chips).")
    assert "first/labels.csv has no row for extra_vv.tif" in unlisted


def test_anonymous_ship_ids_keep_a_ship_in_one_split(tmp_path):
    project = make_project(tmp_path, chips=120)
    table = pd.read_csv(file := project.data / "chips/first/labels.csv")
    table["vessel_id"] = "boat " + table.pop("mmsi").astype(str)
    table.to_csv(file, index=False)
    run_data_stages(project)
    chips = read_split(project.split("sentinel1"))
    assert chips["ship"].nunique() == pd.read_csv(file)["vessel_id"].nunique() < len(chips)
    assert chips["ship"].str.isdigit().all() and chips.groupby("ship")["split"].nunique().max() == 1
