import shutil

import numpy as np
import pytest
from helpers import editing, make_project, run_data_stages, sea, tiff

from sarship.dataset.split import read_split
from sarship.quality.verdict import QualityStop, QualityVerdict, read_quarantine


@pytest.fixture
def project(tmp_path):
    return make_project(tmp_path, chips=60)


def labels(project):
    return editing(project.data / "chips/first/labels.csv")


def test_each_fault_is_quarantined_with_its_reason(project):
    folder = project.data / "chips/first"
    images = {
        "0_vv": tiff(np.full((33, 33), 0.02, np.float32)),
        "1_vv": tiff(np.where(np.arange(33) < 20, np.nan, sea(side=33)).astype(np.float32)),
        "2_vv": tiff(sea(side=3)),
        "2_vh": tiff(sea(1, side=3)),
        "3_vv": b"junk",
        "4_vv": tiff(sea(side=33, level=2e-5)),
    }
    for name, content in images.items():
        (folder / f"{name}.tif").write_bytes(content)
    with labels(project) as table:
        table.loc[5, ["length_m", "width_m"]] = ["1022", "30"]
        table.loc[6, ["length_m", "width_m"]] = ["20", "30"]
        table.loc[7, ["vv", "vh", "scene"]] = ["7_vh.tif", "7_vv.tif", "alone"]
        table.loc[60] = table.loc[8]
        table.loc[61] = table.loc[9].replace(table.at[9, "mmsi"], "563012345")
    run_data_stages(project)

    assert read_quarantine(project.quality).set_index("chip_id")["reason"].to_dict() == {
        "first/0": "blank image",
        "first/1": "mostly no data",
        "first/2": "too small",
        "first/3": "unreadable image",
        "first/4": "implausible backscatter",
        "first/5": "implausible length",
        "first/6": "wider than long",
        "first/7": "polarisations swapped",
        "first/8~2": "copy of another chip",
        "first/9": "copies disagree",
        "first/9~2": "copies disagree",
    }
    verdict, chips = QualityVerdict.read(project.quality), read_split(project.split("sentinel1"))
    assert (verdict.chips.rows_in, verdict.chips.quarantined, len(chips)) == (62, 9, 53)
    assert (verdict.chips.kept, verdict.ais.kept) == (53, 60)
    # An impossible size costs the size, and not the chip or its identity.
    fifth = chips.set_index("chip_id").loc["first/5"]
    assert np.isnan(fifth["length_m"]) and fifth["ship"].isdigit()


@pytest.mark.parametrize("column", ["label", "mmsi", "length_m"])
def test_an_all_blank_column_stops_the_run(project, column):
    with labels(project) as table:
        table[column] = ""
    with pytest.raises(
        QualityStop, match=f"`{column}` is blank throughout data/chips/first/labels"
    ):
        run_data_stages(project)


def test_a_column_that_was_never_promised_may_be_absent(project):
    with labels(project) as table:
        del table["mmsi"], table["length_m"], table["width_m"]
    run_data_stages(project)
    assert QualityVerdict.read(project.quality).chips.kept == 60


def test_an_empty_table_stops_the_run(project):
    (project.data / "chips/first/labels.csv").write_text("vv,vh,label\n")
    with pytest.raises(QualityStop, match=r"No chip is usable.\n.*header and no rows"):
        run_data_stages(project)
    assert "failed" in (project.reports / "data-docs/index.html").read_text()


def test_too_many_bad_records_stop_the_run_and_copies_do_not_dilute_them(project):
    shutil.copytree(project.data / "chips/first", project.data / "chips/again")
    run_data_stages(project)
    assert QualityVerdict.read(project.quality).chips.kept == 60
    with labels(project) as table:
        table.loc[:19, "vv"] = "gone.tif"
    with pytest.raises(QualityStop, match=r"20 of 120 chips are bad.*max_bad_share"):
        run_data_stages(project)
