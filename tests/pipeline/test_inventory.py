"""What changes a result and is no file under data/."""

import json
import logging
import zipfile

from helpers import CNN, make_project, sea, tiff

from sarship.pipeline.inventory import write_inventory
from sarship.pipeline.runner import reproduce
from sarship.settings.file import read_params
from sarship.sources.ingest import ingest


def inventory(project):
    write_inventory(project, read_params(project.params))
    return {path.stem: json.loads(path.read_text()) for path in project.inventory.iterdir()}


def changed(before, after):
    return {name for name in after if after[name] != before[name]}


def test_a_pretrained_file_belongs_to_its_model_alone(tmp_path):
    own = CNN | {"network": CNN["network"] | {"pretrained": "weights.bin"}}
    project = make_project(tmp_path, chips=0, models={"plain": CNN, "own": own})
    reproduce(project, "data.dvc")
    (tmp_path / "weights.bin").write_text("one")
    before = inventory(project)
    (tmp_path / "weights.bin").write_text("two")
    assert changed(before, inventory(project)) == {"train-own"}


def test_a_rar_is_tried_again_once_libarchive_is_installed(tmp_path, monkeypatch, caplog):
    project = make_project(tmp_path, chips=2)
    with zipfile.ZipFile(project.data / "chips/both.zip", "w") as archive:
        archive.writestr("a_vv.tif", tiff(sea()))
        archive.writestr("scene.rar", b"Rar!\x1a\x07\x00")
    reproduce(project, "data.dvc")
    with monkeypatch.context() as patch:
        for module in ("files.tree", "files.cache", "pipeline.inventory"):
            patch.setattr(f"sarship.{module}.can_read_rar", lambda: False)
        before = inventory(project)
        assert ingest(project).chips["remedy"].str.contains("needs libarchive").any()
    assert changed(before, inventory(project)) == {"ais", "ingest"}
    with caplog.at_level(logging.INFO, "sarship"):
        caplog.clear()
        assert not ingest(project).chips["remedy"].str.contains("needs libarchive").any()
    assert caplog.messages == ["Reading data/chips/both.zip"]
