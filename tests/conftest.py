import gc
import os
import shutil
from pathlib import Path

import pytest
from helpers import BIN, make_project, run_stages

from sarship.layout import Project

# Started first, so that no worker is left alone with one of them at the end.
LONGEST = (
    "test_up_to_date.py",
    "test_manual.py",
    "test_upgrade.py",
    "test_real_data.py",
    "test_run.py",
    "test_dag.py",
    "test_nightly.py",
)
# Imports make millions of objects. The default would search them for cycles again and again.
gc.set_threshold(100_000)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in LONGEST)


@pytest.fixture(autouse=True, scope="session")
def no_outside_services():
    for name in [
        name
        for name in os.environ
        if name.startswith(
            (
                "MLFLOW_TRACKING",
                "AIRFLOW",
                "SARSHIP_REMOTE",
                "SARSHIP_INBOX",
                "SARSHIP_RESULTS",
                "SARSHIP_WEBHOOK",
                "SARSHIP_PROJECT",
            )
        )
    ]:
        del os.environ[name]
    os.environ["PATH"] = f"{BIN}{os.pathsep}{os.environ['PATH']}"  # as if activated
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("SARSHIP_REAL_DATA")):
        pytest.skip("SARSHIP_REAL_DATA does not name the folder of real data")
    return Path(folder)


@pytest.fixture(scope="session")
def promoted_original(tmp_path_factory):
    """A small project that has run once, and has a champion. Tests must not change it."""
    project = make_project(tmp_path_factory.mktemp("promoted") / "project")
    run_stages(project)
    return project


@pytest.fixture
def promoted(promoted_original, tmp_path):
    return Project(shutil.copytree(promoted_original.root, tmp_path / "copy", symlinks=True))
