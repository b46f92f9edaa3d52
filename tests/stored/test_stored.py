"""What a released version stored opens in this one."""

import hashlib
import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import call, listed, shell

from sarship.layout import Project
from sarship.settings.file import read_params
from sarship.store.chips import Store, pack, read_chips
from sarship_models.errors import SarshipError
from sarship_models.predictor import Predictor

RELEASED = sorted(Path(__file__).parent.glob("format-*.tar.xz"))


@pytest.fixture(params=RELEASED, ids=lambda path: path.name)
def project(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return Project(tmp_path)


def same_answers(project, name, *model):
    call(project, "predict", "data", *model, "--out", "now.csv")
    then, now = (pd.read_csv(project.root / f) for f in (f"answers/{name}.csv", "now.csv"))
    numbers = list(then.filter(regex="^p_|length"))
    assert then["chip_id"].equals(now["chip_id"]) and then["predicted"].notna().sum() > 50
    assert np.allclose(now[numbers], then[numbers], atol=5e-3, rtol=0.02, equal_nan=True)


def test_its_models_answer_as_they_did(project):
    for name in read_params(project.params).models:
        same_answers(project, name, "--model", project.model("sentinel1", name))
        Predictor.load(project.model("sentinel1", name), "cpu")


def test_its_registry_gives_the_champion(project):
    assert "promoted" in call(project, "registry", "history")
    same_answers(project, "sarnet")


@pytest.mark.slow
def test_a_store_of_an_older_mlflow_is_migrated_and_kept(project):
    code = (
        "from alembic import command; from mlflow.store.db.utils import _get_alembic_config\n"
        "command.downgrade(_get_alembic_config('sqlite:///mlflow.db'), '-1')"
    )
    shell(project.root, "python", "-c", code)

    def schema(name):
        with closing(sqlite3.connect(next(project.root.glob(name)))) as database:
            return database.execute("SELECT * FROM alembic_version").fetchall()

    before = schema("mlflow.db")
    assert "champion" in call(project, "registry", "list")
    assert schema("mlflow.db.before-*") == before != schema("mlflow.db")


def test_its_store_holds_its_chips(project):
    chips = Store.open(project.store).chips.query("problem == ''")
    hashes = [hashlib.sha256(pack(c)).hexdigest()[:20] for c in read_chips(project.store, chips)]
    assert hashes == list(listed(project.data).query("problem == ''")["pixel_hash"])


def test_a_newer_model_is_refused(project):
    path = project.model("sentinel1", "sarnet") / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    with pytest.raises(SarshipError, match=r"format 99.*Upgrade sarship"):
        call(project, "predict", "data", "--model", path.parent)
