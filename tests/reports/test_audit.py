"""The label audit, from planted errors to a corrections.csv that the inbox takes."""

import numpy as np
import pandas as pd
import pytest
from helpers import browser_page, call, editing, open_page, run_data_stages, saved

from sarship.dataset.split import read_split
from sarship.service.inbox import take_in
from sarship.settings.file import update_params
from sarship_models.errors import SarshipError

SCRIPT = "</script><script>document.title='run'</script>"


def test_planted_errors_are_found_and_mended_by_keyboard(promoted):
    (folder := promoted.data / "chips/first").rename(folder := folder.with_name('=a, "b"'))
    with editing(folder / "labels.csv") as table:
        truth = table["label"].copy()
        wrong = np.random.default_rng(0).choice(len(table), 20, replace=False)
        table.loc[wrong, "label"] = np.where(truth[wrong] == "Fishing", "Tanker", "Fishing")
        table["name"] = SCRIPT
    run_data_stages(promoted)
    before = read_split(promoted.split("sentinel1")).set_index("chip_id")
    call(promoted, "audit", "--out", "audit.parquet")
    ranking = pd.read_parquet(promoted.root / "audit.parquet")
    top = ranking[:20]
    assert top["chip_id"].isin([f"{folder.name}/{i}" for i in wrong]).mean() >= 0.8
    assert len(ranking) == 200 and top["split"].nunique() == 3
    assert not list(promoted.data.glob("corrections*"))

    first, second, third, fourth = top[:4].itertuples()
    with browser_page() as (page, asked):
        text = open_page(page, asked, promoted.audit("sentinel1"))
        assert f"Labelled {first.label}; perhaps {first.suggested}" in text and SCRIPT in text
        assert page.locator("#classes figure").count() == 9
        number = str(["cargo", "fishing", "tanker"].index(first.suggested) + 1)
        for key in (number, "x", "k", "x", "u"):
            page.keyboard.press(key)
        page.reload()
        assert "Suspect 4 of 20. Decided: 3." in page.inner_text("#progress")
        for key in ("w", "1"):
            page.keyboard.press(key)
        corrections = saved(page, lambda: page.keyboard.press("s"))
    (promoted.root / "inbox").mkdir()
    (promoted.root / "inbox/corrections.csv").write_text(corrections)
    update_params(promoted.params, {"nightly": {"settle_seconds": 0}})
    take_in(promoted)
    run_data_stages(promoted)
    after = read_split(promoted.split("sentinel1")).set_index("chip_id")
    assert after.at[first.chip_id, "task_class"] == first.suggested
    assert after.at[second.chip_id, "set_aside"] == "excluded in corrections.csv"
    assert after.at[third.chip_id, "task_class"] == third.label
    is_ship = before["mmsi"] == fourth.mmsi
    assert (after["task_class"][is_ship] == "cargo").all()
    untouched = before.index[~is_ship].difference([first.chip_id])
    assert after["task_class"][untouched].equals(before["task_class"][untouched])

    call(promoted, "audit", "sentinel1", "--out", "again.parquet")
    assert third.chip_id not in set(
        pd.read_parquet(promoted.root / "again.parquet")["chip_id"][:20]
    )
    assert "data/corrections~2.csv" in promoted.audit("sentinel1").read_text()
    with pytest.raises(SarshipError, match="no task 'other'"):
        call(promoted, "audit", "other")
