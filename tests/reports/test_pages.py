import re
import shutil

import pandas as pd
import pytest
from helpers import (
    call,
    editing,
    make_project,
    read_in_browser,
    run_data_stages,
    run_stages,
    sea,
    tiff,
    write_chips,
)

from sarship.dataset.split import read_split
from sarship.settings.file import update_params
from sarship_models.errors import SarshipError

SCRIPT = "<script>document.title='run'</script><img src=//x.invalid>"


def test_the_pages_open_offline_and_keep_names_as_text(promoted):
    folder = promoted.data / "chips/first"
    tested = read_split(promoted.split("sentinel1")).query(
        "split == 'test' and task_class == 'fishing'"
    )
    row = int(tested["chip_id"].iloc[0].removeprefix("first/"))
    (folder / "=1+1.tif").write_bytes(tiff(0 * sea()))
    with editing(folder / "labels.csv") as table:
        table["name"] = SCRIPT
        table.loc[row, ["label", "length_m", "width_m", "name"]] = ["Tanker", "9", "3", SCRIPT]
        table.loc[len(table)] = dict.fromkeys(table, "") | {"vv": "=1+1.tif", "label": "Cargo"}
        table.loc[(row + 1) % 200, "name"] = "=1+1"
    write_chips(promoted.data / "chips/second", 100, seed=1, gain_db=3)
    run_stages(promoted)

    docs = promoted.reports / "data-docs"
    quality, review, chips, ais = read_in_browser(
        promoted.data_quality, promoted.review("sentinel1"), docs / "index.html", docs / "ais.html"
    )
    assert SCRIPT in quality and SCRIPT in review
    verdict = quality.partition("Rows in and out")[0]
    assert "300 of 301 chips were kept" in verdict and "mostly no data (1 chip)" in verdict
    assert "Drift in sea, co-pol" in verdict and "implausible length" in verdict
    assert "champion: sarnet, version 1" in review and "size only" in review
    assert "failed" in chips and "At least half of each polarisation holds data" in chips
    assert "1 of 301 chips break it\nSuch as first/=1+1" in chips
    assert "301 of 301 chips have a value" in chips
    assert "Its weakest class is" in review
    assert "passed" in ais and "failed" not in ais

    call(promoted, "chips", folder, "--out", "chips.csv")
    assert "'=1+1" in set(pd.read_csv(promoted.root / "chips.csv")["name"])

    # The line under the mislabelled ship mends it.
    line = next(line for line in review.splitlines() if line.startswith(f"first/{row},"))
    (promoted.data / "corrections.csv").write_text(f"chip_id,mmsi,label,task\n{line}\n")
    run_data_stages(promoted)
    mended = read_split(promoted.split("sentinel1")).set_index("chip_id")
    assert mended.at[f"first/{row}", "task_class"] == "fishing"


def test_a_fresh_draw_is_no_drift(promoted):
    write_chips(promoted.data / "chips/second", 100, seed=1)
    run_data_stages(promoted)
    call(promoted, "stage", "report")
    page = promoted.data_quality.read_text()
    assert "steady" in page and "drifted" not in page


def test_a_stop_replaces_yesterdays_page(promoted):
    with editing(promoted.data / "chips/first/labels.csv") as table:
        table.loc[:99, "vv"] = "gone.tif"
    for stage in ("ingest", "validate"):
        call(promoted, "stage", stage)
    with pytest.raises(SarshipError, match=r"data-quality\.html"):
        call(promoted, "stage", "match")
    (text,) = read_in_browser(promoted.data_quality)
    assert "Stopped before training" in text and "100 of 200 chips are bad" in text


def test_held_refused_and_rolled_back_reviews_say_so(promoted, tmp_path):
    review, pages = promoted.review("sentinel1"), []

    def keep():
        pages.append(shutil.copyfile(review, tmp_path / f"{len(pages)}.html"))

    write_chips(promoted.data / "chips/second", 60, seed=1)
    update_params(promoted.params, {"gate": {"mode": "review", "retrain_tolerance": 0.2}})
    run_stages(promoted)
    keep()
    call(promoted, "registry", "approve")
    call(promoted, "registry", "rollback", "--reason", SCRIPT)
    keep()
    call(promoted, "registry", "show", "--version", "1", "--review", tmp_path / "first.html")
    write_chips(promoted.data / "chips/tugs", 2, seed=2, shares=(0,) * 6 + (1, 0, 0))
    classes = {"sentinel1": {"classes": {"tug": []}}}
    update_params(promoted.params, {"models": {"sarnet": {"epochs": 1}}, "tasks": classes})
    run_stages(promoted)
    held, rolled_back, first, refused, quality = read_in_browser(
        *pages, tmp_path / "first.html", review, promoted.data_quality
    )
    assert "Version 2 (sarnet) was held for a person" in held and "is now" not in held
    assert "status of version 2 is now: rolled back" in rolled_back and SCRIPT in rolled_back
    assert "status of version 1 is now: champion" in first
    assert "Version 3 (sarnet) was refused. Version 1 stays" in refused
    gains = re.findall(r"\t([+-]\d+\.\d)(.*)", held + refused)
    assert len(gains) > 5 and all(re.match(r" \S+ to \S+, [\d.]+%", rest) for _, rest in gains)
    assert re.search(r"left out: tug \(2 chips, from \d ships?, with \d training ships?\)", quality)
    listed = pd.read_csv(promoted.set_aside("sentinel1"))
    assert listed[["chip_id", "reason"]].to_numpy().tolist() == [
        [f"tugs/{i}", "class too small"] for i in range(2)
    ]


def test_a_model_of_one_polarisation_reads_only_that(tmp_path, promoted_original):
    project = make_project(tmp_path, chips=120)
    with editing(project.data / "chips/first/labels.csv") as table:
        del table["vh"]
    run_stages(project)
    assert "Input: co-pol calibrated" in call(project, "registry", "show")
    both = promoted_original.data / "chips/first"
    call(project, "predict", both / "0_vv.tif", "--out", "one.csv")
    call(project, "predict", both / "0_vv.tif", both / "0_vh.tif", "--out", "two.csv")
    one, two = (pd.read_csv(project.root / name) for name in ("one.csv", "two.csv"))
    assert one.filter(regex="^p_").equals(two.filter(regex="^p_")) and len(two) == 1
