"""Cleaning up, against DVC's own cache, notes and pushes."""

import shutil
import time

import pytest
from helpers import make_project, shell

from sarship.git import commit
from sarship.layout import Project
from sarship.pipeline.runner import reproduce
from sarship.service.cleanup import clean_up
from sarship.service.remote import back_up, push
from sarship_models.errors import SarshipError

# Two stages that take no time, with a store that persists as the real one does.
STAGES = """
stages:
  ingest:
    cmd: mkdir -p outputs/store; echo same > outputs/store/same; cp data/day outputs/store/day; echo >> outputs/store/day
    deps: [data]
    outs: [{outputs/store: {persist: true}}]
  split:
    cmd: mkdir -p outputs/split; cat outputs/store/day data/day > outputs/split/day; head -c3 data/day > outputs/split/month
    deps: [outputs/store, data]
    outs: [outputs/split]
"""  # noqa: E501


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("SARSHIP_REMOTE", "../remote")
    project = make_project(tmp_path / "project", chips=0)
    (project.root / "dvc.yaml").write_text(STAGES)
    return project


def night(project, day):
    (project.data / "day").write_text(day)
    reproduce(project)
    push(project)


def clean(project, before):
    for removal in clean_up(project, (time.time() - before) / 86_400):
        removal.carry_out()


def contents(folder):
    return {path.read_text() for path in folder.glob("files/md5/*/*") if path.suffix != ".dir"}


def test_past_stores_go_and_no_folder_outlives_its_files(project, tmp_path):
    night(project, "May 1")
    between = time.time()
    night(project, "May 2")
    night(project, "Jun 1")
    clean(project, between)
    for store in (tmp_path / "remote/dvc", project.root / ".dvc/cache"):
        assert "May 1\n" not in contents(store) and "May 1\nMay 1" not in contents(store)
        # As old as those, but the next day's folder lists it, and DVC would not push it again.
        assert {"May", "May 1", "same\n"} <= contents(store)


def test_a_cache_that_others_share_is_left_alone(project, tmp_path):
    shell(project.root, "dvc", "cache", "dir", tmp_path / "shared")
    other = make_project(tmp_path / "other", chips=0)
    for name in ("dvc.yaml", ".dvc/config"):
        (other.root / name).write_text((project.root / name).read_text())
    night(other, "Jan 1")
    night(project, "May 1")
    clean(project, time.time())
    assert "Jan 1\nJan 1" in contents(tmp_path / "shared") & contents(tmp_path / "remote/dvc")


def test_a_remote_that_another_copy_wrote_is_left_alone(project, tmp_path):
    night(project, "May 1")
    copy = Project(shutil.copytree(project.root, tmp_path / "copy", symlinks=True))
    commit(project, "A night", "dvc.lock")
    back_up(project)
    for work in (lambda: back_up(copy), lambda: clean(copy, time.time())):
        with pytest.raises(SarshipError, match="last written by another project"):
            work()
