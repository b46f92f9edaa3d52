import gzip
import logging

import pandas as pd
import pytest
from helpers import (
    call,
    make_project,
    read_in_browser,
    replace_section,
    run_data_stages,
    run_stages,
    shell,
)

from sarship.dataset.split import read_split, used
from sarship.dataset.tasks import known_tasks
from sarship.sample.scene import write_scene_and_ais


def test_late_ais_and_a_register_relabel_scenes_that_are_searched_once(tmp_path, caplog):
    project = make_project(
        tmp_path / "project", chips=0, tasks={"sentinel1": known_tasks()["sentinel1"]}
    )
    for seed in (0, 1):
        write_scene_and_ais(project.data, seed)
    late = sorted(project.data.glob("ais/*"))[1].rename(tmp_path / "late.csv")

    def chips():
        run_data_stages(project)
        return read_split(project.split("sentinel1"))

    assert ((before := chips())["task_class"] != "").sum() == 29 and len(before) == 60
    statuses = pd.read_parquet(project.detections)["status"].value_counts().to_dict()
    assert statuses == {"no_coverage": 30, "matched": 29, "dark": 1}

    late.rename(project.data / "ais/late.csv")
    with caplog.at_level(logging.INFO, "sarship"):
        caplog.clear()
        after = chips()
    assert "Searching" not in caplog.text and "simulated-2020" not in caplog.text
    labelled = after[after["task_class"] != ""]
    sent = (
        pd.concat(map(pd.read_csv, project.data.glob("ais/*")))
        .groupby("MMSI")["VesselType"]
        .first()
    )
    codes = {
        30: "fishing",
        52: "tug",
        60: "passenger",
        70: "cargo",
        71: "cargo",
        79: "cargo",
        80: "tanker",
        90: "other",
    }
    assert len(labelled) == 58
    assert list(labelled["task_class"]) == [codes[sent[str(mmsi)]] for mmsi in labelled["mmsi"]]

    bulker = labelled.query("task_class == 'cargo'")["mmsi"].iloc[0]
    (project.data / "vessels.csv").write_text(f"MMSI;Vessel type\n{bulker};Bulk Carrier\n")
    assert chips()["task_class"].equals(after["task_class"])
    finer = {"classes": {"bulk_carrier": [], "cargo": [], "tanker": []}, "ignore": ["*"]}
    replace_section(project, tasks={"sentinel1": finer})
    assert list(chips().query("task_class == 'bulk_carrier'")["mmsi"]) == [bulker]


@pytest.mark.slow
def test_a_first_scene_is_scanned_before_its_ais_comes(tmp_path):
    project = make_project(tmp_path, chips=0, tasks={})
    write_scene_and_ais(project.data, 0)
    next(project.data.glob("ais/*")).unlink()
    printed = shell(project.root, "sarship", "run").stdout
    assert "Not trained: fewer than two classes" in printed
    assert "30 detections: 30 without AIS coverage" in printed
    assert "Not classified" in next(project.scans.glob("*/scan.html")).read_text()


def test_close_calls_give_no_labels(tmp_path):
    project = make_project(tmp_path, chips=0, tasks={"sentinel1": known_tasks()["sentinel1"]})
    write_scene_and_ais(project.data, 0)
    log = next(project.data.glob("ais/*"))
    first = (lines := log.read_text().splitlines())[1][:9]
    twin = [line.replace(first, "200999999") for line in lines if line.startswith(first)]
    log.write_text("\n".join(lines + twin))
    run_data_stages(project)
    doubtful = (
        pd.read_parquet(project.detections).query("status == 'ambiguous'")["detection_id"].item()
    )
    assert (
        read_split(project.split("sentinel1")).set_index("chip_id").at[doubtful, "set_aside"]
        == "no label"
    )


def test_bad_deliveries_are_reported_and_the_night_goes_on(promoted):
    write_scene_and_ais(promoted.data, 0)
    scene = next(promoted.data.glob("scenes/*"))
    (promoted.data / "scenes/cut.zip").write_bytes(scene.read_bytes()[:99_999])
    (promoted.data / "scenes/again.zip").write_bytes(scene.read_bytes())
    (promoted.data / "ais/garbage.csv").write_bytes(bytes(range(256)))
    assert not run_stages(promoted)["sentinel1"].is_new
    assert not used(read_split(promoted.split("sentinel1")))["simulated"].any()
    quality, scan = read_in_browser(promoted.data_quality, next(promoted.scans.glob("*/scan.html")))
    assert "cut.zip is damaged" in quality and "garbage.csv has no header" in quality
    assert "ship position (435 rows), " in quality and "unreadable line (1 row)" in quality
    assert "30 detections: 29 matched to AIS, 1 dark" in scan and "models:/sentinel1/1" in scan
    assert len(call(promoted, "registry", "list").splitlines()) == 2


@pytest.mark.parametrize("damage", ["cut", "cut gzip", "another day's", "delivered again"])
def test_the_time_and_area_of_a_damaged_file_have_no_coverage(tmp_path, damage):
    project = make_project(tmp_path, chips=0, tasks={"sentinel1": known_tasks()["sentinel1"]})
    write_scene_and_ais(project.data, 0)
    log = next(project.data.glob("ais/*"))
    header, *rows = log.read_text().splitlines(keepends=True)
    whole = header + "".join(sorted(row for row in rows if row.count(",") == header.count(",")))
    cut = whole[: whole.index("\n", len(whole) // 2) + 20]
    log.write_text(whole if damage == "another day's" else cut)
    if damage == "cut gzip":
        log.write_text(cut[:-20])
        log.with_name("rest.csv.gz").write_bytes(gzip.compress(whole.encode())[:-99])
    elif damage == "another day's":
        log.with_name("ais-2019-01-05.csv.gz").write_bytes(gzip.compress(whole.encode())[:-99])
    elif damage == "delivered again":
        log.with_stem(f"{log.stem}~0123abcd").write_text(whole)
    for stage in ("ais", "detect", "associate", "scan"):
        call(project, "stage", stage)
    (scene,) = project.scans.glob("*/")
    table = pd.read_csv(scene / "detections.csv")
    if damage.startswith("cut"):
        unknown = table[table["status"] == "no_coverage"]
        assert not table["dark_ship"].any() and len(unknown) > 10
        assert unknown["status_reason"].str.contains("Copy it again").all()
        (page,) = read_in_browser(scene / "scan.html")
        assert page.index("may be missing: data/ais/") < page.index("30 detections")
    else:
        assert table["dark_ship"].sum() == 1 and table["status_reason"].isna().all()
