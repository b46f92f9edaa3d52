import os
import time

import pytest
from helpers import make_project, webhook

from sarship.dataset.corrections import read_corrections
from sarship.dataset.vessels import read_register
from sarship.git import git
from sarship.service.inbox import as_files, take_in
from sarship.service.webhook import notify, notify_of_quiet_feeds
from sarship.settings.file import read_params, update_params
from sarship_models.errors import SarshipError


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("SARSHIP_REMOTE", str(tmp_path / "remote"))
    project = make_project(tmp_path / "project", chips=0)
    update_params(project.params, {"nightly": {"settle_seconds": 0}})
    return project


def deliver(project, **files):
    for name, text in files.items():
        (path := project.root / "inbox" / name.replace("__", "/").replace("_", ".")).parent.mkdir(
            parents=True, exist_ok=True
        )
        path.write_text(text)


def held(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_text()
        for path in folder.rglob("*")
        if path.is_file()
    }


def test_a_delivery_is_stored_once_and_never_overwrites(project, tmp_path):
    deliver(project, ais__day_csv="monday", scenes__a__one_xml="1", scenes__a__sub__two_xml="2")
    assert take_in(project) == ["ais/day.csv", "scenes/a"]
    first, head = held(project.data), git(project.root, "rev-parse", "HEAD")
    assert first == {"ais/day.csv": "monday", "scenes/a/one.xml": "1", "scenes/a/sub/two.xml": "2"}
    assert held(project.root / "inbox") == {}
    # The fixture's edit of params.yaml is a person's, and no part of this commit.
    assert git(project.root, "status", "--porcelain") == "M params.yaml"
    assert git(project.root, "show", "--name-only", "--format=%s").split("\n\n") == [
        "Take in 2 deliveries",
        "data.dvc",
    ]
    assert set(first.values()) <= set(held(tmp_path / "remote/dvc").values())

    deliver(
        project,
        ais__day_csv="monday",
        ais__copy_csv="monday",
        scenes__b__one_xml="1",
        scenes__b__sub__two_xml="2",
    )
    take_in(project)
    assert (held(project.data), git(project.root, "rev-parse", "HEAD")) == (first, head)

    deliver(project, ais__day_csv="tuesday", scenes__a__late_xml="3")
    take_in(project)
    added = {name: text for name, text in held(project.data).items() if first.get(name) != text}
    assert sorted(added.values()) == ["3", "tuesday"] and "scenes/a/late.xml" in added
    assert first.items() <= held(project.data).items()


def test_what_may_still_be_arriving_is_left(project):
    deliver(
        project,
        ais__day_csv_part="half",
        scenes__a__one_xml="1",
        scenes__a__two_tmp="",
        stray_zip="?",
    )
    before = held(project.root / "inbox")
    assert take_in(project) == []
    update_params(project.params, {"nightly": {"settle_seconds": 60}})
    deliver(project, ais__new_csv="fresh, with an old date")
    os.utime(project.root / "inbox/ais/new.csv", (0, 0))
    assert take_in(project) == []
    assert held(project.data) == {} and len(held(project.root / "inbox")) == len(before) + 1


def test_nothing_leaves_the_inbox_until_it_is_pushed(project, tmp_path):
    (tmp_path / "remote").write_text("a file where the remote should be")
    deliver(project, ais__day_csv="monday")
    with pytest.raises((SarshipError, OSError)):
        take_in(project)
    assert held(project.root / "inbox") == {"ais/day.csv": "monday"}
    (tmp_path / "remote").unlink()
    assert take_in(project) == ["ais/day.csv"]
    assert "monday" in held(tmp_path / "remote/dvc").values()


def test_keys_that_cannot_be_files_are_passed_over():
    sound = ["scenes/a/one.xml", f"ais/{'é' * 125}.csv"]
    odd = [
        "scenes/a",
        f"ais/{'é' * 126}.csv",
        "ais//day.csv",
        "ais/../day.csv",
        "ais/.day.csv",
        "ais/a?versionId=1",
    ]
    assert list(as_files(dict.fromkeys(sound + odd))) == sound


def test_a_place_is_s3_or_a_folder_from_the_project(project, monkeypatch):
    deliver(project, drop__ais__day_csv="monday")
    monkeypatch.setenv("SARSHIP_INBOX", "inbox/drop")
    assert take_in(project) == ["ais/day.csv"]
    monkeypatch.setenv("SARSHIP_INBOX", "gs://ships")
    with pytest.raises(SarshipError, match="SARSHIP_INBOX begins with gs://"):
        take_in(project)


def test_a_quiet_feed_is_told_once_and_again_if_the_webhook_was_down(project, monkeypatch):
    for feed, hours in (("ais", 80), ("scenes", 2)):
        (file := project.data / feed / "last").touch()
        os.utime(file, (time.time() - 3600 * hours,) * 2)
    with webhook() as (url, _):
        monkeypatch.setenv("SARSHIP_WEBHOOK_URL", url)
    notify_of_quiet_feeds(project, 72)
    with webhook() as (url, messages):
        monkeypatch.setenv("SARSHIP_WEBHOOK_URL", url)
        for _ in range(2):
            notify_of_quiet_feeds(project, 72)
        notify(project, "failure", "<!channel>.zip is damaged")
    assert messages[0] == {
        "event": "quiet feed",
        "project": "project",
        "text": "Nothing has arrived in ais/ for 80 hours.",
    }
    assert len(messages) == 2 and "<" not in messages[1]["text"]


def test_corrections_and_vessels_are_added_to_and_a_bad_table_is_left(project, caplog):
    for kind in ("Reefer", "Bulk Carrier"):
        deliver(project, vessels_csv=f"mmsi,type\n211000001,{kind}\n21100000{len(kind) % 10},Tug")
        assert take_in(project) == ["vessels.csv"]
    assert read_register(project) == {211000001: "Bulk Carrier", 211000006: "Tug", 211000002: "Tug"}

    for label in ("tanker", "exclude", "exclude", "crago"):
        deliver(project, **{"Corrections (1)_csv": f"mmsi,label\n211000001,{label}"})
        take_in(project)
    corrections = read_corrections(project, read_params(project.params).tasks)
    assert [each.label for each in corrections] == ["tanker", "exclude"]
    assert list(held(project.root / "inbox")) == ["Corrections (1).csv"]
    assert "unknown label 'crago'" in caplog.text
