import copy
import shutil

import pytest
from helpers import SARNET, replace_section
from providers import WHOLE, Provider, add_simulated_pass

from sarship.fetch import download
from sarship.project.create import create_project
from sarship.settings.file import update_params


@pytest.fixture(scope="session")
def three_passes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("passes")
    return folder, [add_simulated_pass(folder, seed) for seed in range(3)]


@pytest.fixture
def items(three_passes):
    """Of 1, 2 and 3 June 2020."""
    return copy.deepcopy(three_passes[1])


@pytest.fixture
def provider(three_passes, tmp_path, monkeypatch):
    monkeypatch.setattr(download, "FIRST_WAIT_S", 0.001)
    with Provider(shutil.copytree(three_passes[0], tmp_path / "provider")) as provider:
        yield provider


@pytest.fixture
def project(provider, tmp_path):
    project = create_project(tmp_path / "project", "quick", sample=False)
    settings = {"area": WHOLE, "catalogue": provider.url, "ais": provider.ais}
    update_params(project.params, {"fetch": settings})
    replace_section(project, models={"sarnet": SARNET})
    return project
