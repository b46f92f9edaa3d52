import pandas as pd
import pytest
from helpers import (
    call,
    editing,
    read_in_browser,
    run_data_stages,
    run_stages,
    sea,
    tiff,
    write_chips,
)

from sarship.dataset.split import read_split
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
    assert "300 of 301 chips were kept" in verdict and "mostly no data (1)" in verdict
    assert "Drift in sea, co-pol" in verdict and "implausible length" in verdict
    assert "champion: sarnet, version 1" in review and "size only" in review
    assert "failed" in chips and "At least half of each polarisation holds data" in chips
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
