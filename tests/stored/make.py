"""Stores a tiny simulated project as this version makes it. Never replace a released one.

PYTHONPATH=tests python tests/stored/make.py tests/stored/format-2.tar.xz
"""

import re
import sqlite3
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

import rasterio
from helpers import LFPF, SARNET, TASK, call, make_project, shell, write_chips

from sarship.sample.imaging import as_tiff, stretch
from sarship.settings.file import update_params

# Caches, and whatever names this machine.
LEFT_OUT = re.compile(r"__pycache__|^\./(\.sarship|\.dvc/tmp|\.git/(hooks|logs)|reports)")
TINY_VIT = {"embed_dim": 6, "depth": 1, "num_heads": 1, "img_size": 32}
DPSS = {"family": "dpss", "backbone": "vit_tiny_patch16_224", "backbone_args": TINY_VIT}
SWIN = {
    "sizes": "mlp",
    "backbone_args": {"embed_dim": 2, "depths": [1, 1, 1], "num_heads": [1, 1, 1]},
}
EXACT = LFPF | {"serve": "exact"}
MODELS = {
    "sarnet": SARNET | {"network": {"family": "sarnet", "width": 4}},
    "dpss": EXACT | {"network": DPSS | {"pretrained": False, "input_px": 32}},
    "lfpf": EXACT | {"network": LFPF["network"] | SWIN},
}


def without_owner(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return None if LEFT_OUT.search(member.name) else member


def main(target):
    with tempfile.TemporaryDirectory() as scratch:
        task = TASK | {"radiometry": "stretched"}
        project = make_project(Path(scratch).resolve(), 0, MODELS, {"sentinel1": task})
        for path in write_chips(project.data / "chips/first", 80).glob("*.tif"):
            with rasterio.open(path) as image:
                pixels = stretch(image.read(1))[None, 6:-6, 6:-6]
            path.write_bytes(as_tiff(pixels))  # marked as simulated
        update_params(project.params, {"split": {"test_share": 0.4, "min_train_ships": 2}})
        shell(project.root, "sarship", "run")
        assert "champion" in call(project, "registry", "list")
        for name in MODELS:
            folder = project.model("sentinel1", name).relative_to(project.root)
            call(project, "predict", "data", "--model", folder, "--out", f"answers/{name}.csv")
        call(project, "registry", "history", "--out", "answers/history.csv")
        moved(project.root)
        with tarfile.open(target, "w:xz") as archive:
            archive.add(project.root, ".", filter=without_owner)


def moved(root):
    """As though it had been made in /project, by nobody."""
    with closing(sqlite3.connect(root / "mlflow.db")) as old:
        old.execute("UPDATE runs SET user_id = ''")
        old.execute("DELETE FROM logged_model_tags WHERE tag_key LIKE 'mlflow.%'")
        old.execute("DELETE FROM tags WHERE key IN ('mlflow.user', 'mlflow.source.name')")
        old.commit()
        script = "\n".join(old.iterdump()).replace(str(root), "/project")
    (root / "mlflow.db").unlink()
    with closing(sqlite3.connect(root / "mlflow.db")) as new:
        new.executescript(script)
    for path in root.glob("mlartifacts/**/MLmodel"):
        path.write_text(path.read_text().replace(str(root), "/project"))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
