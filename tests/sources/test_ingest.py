import json
import logging
import os
import shutil

import numpy as np
import pytest
from helpers import sea, tiff, write_chips

from sarship.layout import Project
from sarship.sample.opensarship import write_opensarship
from sarship.sources.ingest import ingest
from sarship.store.chips import Store, read_chips
from sarship_models.errors import SarshipError


def test_only_what_is_new_is_read(tmp_path, caplog):
    project = Project(tmp_path)
    write_opensarship(project.data / "opensarship", 24, seed=0)
    first = write_chips(project.data / "chips/first", 3)
    before = ingest(project).chips
    write_chips(project.data / "chips/second", 2, seed=1)
    with caplog.at_level(logging.INFO, "sarship"):
        caplog.clear()
        after = ingest(project).chips
        assert caplog.messages == ["Reading data/chips/second"]
    assert after[: len(before)].equals(before)

    # Replaced by a file of the same size and date.
    stat = (first / "0_vv.tif").stat()
    (first / "0_vv.tif").write_bytes(tiff(sea(side=33)))
    os.utime(first / "0_vv.tif", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    changed = ingest(project).chips.query("chip_id == 'first/0'")
    assert np.array_equal(next(read_chips(project.store, changed)).co_pol, sea(side=33))
    assert {path.stem for path in project.store.glob("*.bin")} == {*ingest(project).chips["shard"]}


def test_the_sample_and_its_store_are_the_same_everywhere(tmp_path):
    contents = []
    for project in (Project(tmp_path / "a"), Project(tmp_path / "b c")):
        write_opensarship(project.data / "opensarship", 24, seed=0)
        assert ingest(project).chips.query("problem == ''")["simulated"].all()
        files = [*project.store.iterdir(), *project.data.rglob("*.zip")]
        contents.append({path.name: path.read_bytes() for path in files})
    assert contents[0] == contents[1]


def test_chips_of_one_name_stay_apart(tmp_path):
    for seed, parent in enumerate("ab"):
        write_chips(tmp_path / "data/chips" / parent / "same", 2, seed)
    store = ingest(Project(tmp_path))
    assert store.chips["chip_id"].is_unique
    assert list(store.ais["chip_id"]) == list(store.chips["chip_id"])


def test_data_in_the_wrong_place_is_named(tmp_path):
    write_chips(tmp_path / "data/mine", 1)
    with pytest.raises(SarshipError, match=r"Not read: data/mine.*data/chips/"):
        ingest(Project(tmp_path))


def test_a_newer_store_is_refused(tmp_path):
    (tmp_path / "store.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(SarshipError, match="Upgrade sarship"):
        Store.open(tmp_path)


def test_several_processes_read_what_one_does(tmp_path, monkeypatch):
    project = Project(tmp_path)
    write_opensarship(project.data / "opensarship", 24, seed=0)
    write_chips(project.data / "chips/first", 12)
    alone = ingest(project)
    pixels = [
        chip.co_pol.copy()
        for chip in read_chips(project.store, alone.chips.dropna(subset="offset"))
    ]
    for limit in ("ingest.MIN_SHARED_BYTES", "discovery.MIN_SHARED_BYTES"):
        monkeypatch.setattr(f"sarship.sources.{limit}", 1)
    monkeypatch.setattr("sarship.files.tree.MIN_SHARED_FILES", 10)
    shutil.rmtree(project.state)
    shared = ingest(project)
    assert shared.chips["shard"].nunique() > alone.chips["shard"].nunique()
    placed = ["shard", "offset"]
    assert shared.chips.drop(columns=placed).equals(alone.chips.drop(columns=placed))
    assert shared.ais.equals(alone.ais)
    again = read_chips(project.store, shared.chips.dropna(subset="offset"))
    assert all(np.array_equal(a, b.co_pol) for a, b in zip(pixels, again, strict=True))
