"""Each fault is recovered from or reported, and nothing partial enters data/."""

import json
import logging
import os
import subprocess
import threading
from dataclasses import replace
from datetime import date

import pytest
from helpers import BIN, free_port, wait_for
from providers import Provider, detections_in, fetch, files_in, set_fetch

from sarship.fetch import catalogues
from sarship.git import git
from sarship.service import fetching
from sarship.settings.file import read_params, update_params
from sarship_models.errors import SarshipError, Unavailable

TILES = r"tiff bytes=[1-9]"
DAYS = date(2020, 6, 1), date(2020, 6, 3)


def assert_whole(project, scenes):
    assert len(list(project.fetched.glob("*"))) == scenes
    assert len(detections_in(project)) == 30 * scenes
    assert not [name for name in files_in(project.data) if "/." in name]


@pytest.fixture
def planetary(project, provider, monkeypatch):
    """The default catalogue, at the provider's address."""
    own = replace(catalogues.PROVIDERS["planetary-computer"], url=provider.url)
    monkeypatch.setitem(catalogues.PROVIDERS, "planetary-computer", own)
    monkeypatch.setenv("PC_SDK_SAS_URL", f"{provider.url}/token")
    set_fetch(project, catalogue="planetary-computer", ais=None, structures=None)
    provider.wants_signature = True


def assert_secret(secret, project, *texts):
    stored = [*files_in(project.data).values(), *files_in(project.state).values()]
    history = git(project.root, "log", "--all", "--patch")
    assert not any(secret.encode() in each for each in stored)
    assert not any(secret in text for text in (history, *texts))


def test_busy_servers_and_broken_downloads_are_retried(project, provider, items):
    provider.publish(items[:1])
    for place in ("^/search", r"\.xml", TILES, r"\.zst"):
        provider.fail(place, 429, 503, 503)
    provider.fail(TILES, *["cut"] * 12)
    provider.fail(r"\.zst", "cut")
    fetch(project)
    assert provider.faults == []
    assert_whole(project, 1)
    assert detections_in(project)["dark_ship"].sum() == 1


@pytest.mark.parametrize("place", ["^/search", "T060001_000901.*tiff"])
def test_a_server_that_stays_down_is_reported(project, provider, items, place):
    provider.publish(items).fail(place, *[503] * 7)
    with pytest.raises(Unavailable, match="answered 503"):
        fetch(project)
    assert_whole(project, 0 if "search" in place else 2)
    fetch(project)
    assert_whole(project, 3)


def test_a_catalogue_that_is_none(project, provider):
    set_fetch(project, catalogue=f"http://127.0.0.1:{free_port()}")
    with pytest.raises(Unavailable, match="could not be reached"):
        fetch(project)
    (provider.folder / "files/page").write_text("<html>")
    provider.ranges = False
    set_fetch(project, catalogue=f"{provider.url}/files/page")
    with pytest.raises(SarshipError, match="is not a STAC API"):
        fetch(project)
    set_fetch(project, catalogue="planetary computer")
    with pytest.raises(SarshipError, match="one of planetary-computer"):
        fetch(project)


def test_an_expired_token_is_renewed_and_never_kept(project, provider, items, planetary, caplog):
    caplog.set_level(logging.INFO)
    first = provider.signature
    provider.publish(items[:1]).fail(TILES, provider.expire)
    fetch(project)
    assert sum(path == "/token/sentinel-1-grd" for path, _ in provider.asked) >= 2
    assert_whole(project, 1)
    for secret in (first, provider.signature):
        assert_secret(secret, project, caplog.text)


def test_a_catalogues_own_signatures_are_renewed_and_never_kept(
    project, provider, items, monkeypatch, caplog
):
    caplog.set_level(logging.INFO)
    monkeypatch.setenv("SARSHIP_CATALOGUE_TOKEN", "open-sesame")
    for asset in items[0]["assets"].values():
        asset["href"] += "?sig=SIGNATURE"
    set_fetch(project, ais=None)
    provider.publish(items[:1]).fail(TILES, provider.expire)
    provider.wants_signature, first = True, provider.signature
    batches = fetching.dispatch(project, *DAYS)
    fetch(project)
    assert_whole(project, 1)
    assert all(headers["Authorization"] == "Bearer open-sesame" for _, headers in provider.asked)
    for secret in (first, provider.signature, "open-sesame"):
        assert_secret(secret, project, caplog.text, str(batches))


def test_a_catalogues_token_goes_to_no_other_host(project, provider, items, monkeypatch):
    monkeypatch.setenv("SARSHIP_CATALOGUE_TOKEN", "open-sesame")
    with Provider(provider.folder) as other:
        for asset in items[0]["assets"].values():
            asset["href"] = asset["href"].replace("HOST", other.url)
        provider.publish(items[:1])
        fetch(project)
    assert other.asked and not any("Authorization" in headers for _, headers in other.asked)


def test_a_refusal_that_lasts_does_not_show_the_token(project, provider, items, planetary):
    provider.publish(items[:1]).fail("tiff", 403, 403)
    with pytest.raises(SarshipError, match=r"refused \(403\)") as caught:
        fetch(project)
    assert_secret(provider.signature, project, str(caught.value))
    assert_whole(project, 0)


@pytest.mark.parametrize(
    "url", ["https://me:pw123@host/{date}.zip", "https://host/{date}?api_key=pw123"]
)
def test_a_secret_in_the_settings_is_refused_before_git_gets_it(project, url):
    set_fetch(project, ais=url)
    with pytest.raises(SarshipError, match="holds a secret") as caught:
        fetch(project)
    assert_secret("pw123", project, str(caught.value))
    set_fetch(project, ais=url.replace("pw123", "$KEY"))
    assert "$KEY" in read_params(project.params).fetch.ais


@pytest.mark.parametrize("name", ["copernicus", "earth-search"])
def test_missing_keys_are_named_before_anything_is_asked(project, provider, monkeypatch, name):
    monkeypatch.setitem(
        catalogues.PROVIDERS, name, replace(catalogues.PROVIDERS[name], url=provider.url)
    )
    monkeypatch.setenv("AWS_ENDPOINT_URL", provider.url)  # so that AWS_* is another server's
    set_fetch(project, catalogue=name, structures=None)
    with pytest.raises(SarshipError, match="SARSHIP_SCENES_ACCESS_KEY_ID"):
        fetch(project)
    assert provider.asked == []


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[-100] ^= 1
    path.write_bytes(content)


def cut_short(path):
    os.truncate(path, path.stat().st_size // 2)


@pytest.mark.parametrize(
    ("file", "damage", "unlisted", "message"),
    [
        ("measurement/iw-vh.tiff", flip_a_bit, (), "does not fit the catalogue's checksum"),
        ("annotation/calibration/*-vh.xml", flip_a_bit, (), "does not fit the catalogue's"),
        ("measurement/iw-vh.tiff", cut_short, (), "and the catalogue says"),
        ("measurement/iw-vh.tiff", cut_short, ("file:size", "file:checksum"), "is cut short"),
        ("measurement/iw-vv.tiff", lambda p: p.write_text("<html>"), ("file:size",), "no TIFF"),
        ("annotation/iw-vv.xml", cut_short, (), "is damaged"),
        ("annotation/iw-vv.xml", os.remove, (), "is not on the server"),
    ],
)
def test_a_damaged_file_fails_only_its_scene(
    project, provider, items, file, damage, unlisted, message
):
    damage(next(provider.folder.glob(f"files/*_000901_*/{file}")))
    for asset in items[1]["assets"].values():
        for key in unlisted:
            asset.pop(key, None)
    provider.publish(items[:2])
    with pytest.raises(SarshipError, match=f"(?s)New scenes: 1.*1 of 4 downloads.*{message}"):
        fetch(project)
    assert_whole(project, 1)


def test_a_file_that_is_replaced_while_it_is_read(project, provider, items):
    images = list(provider.folder.glob("files/*_000900_*/measurement/*"))
    provider.publish(items[:1]).fail(TILES, lambda: [os.utime(each) for each in images] and None)
    with pytest.raises(Unavailable, match="changed on the server"):
        fetch(project)
    assert_whole(project, 0)


@pytest.mark.parametrize("stop", ["kill", "terminate"])
def test_a_fetch_that_is_stopped_goes_on_where_it_was(project, provider, items, stop):
    stalled = threading.Event()
    provider.publish(items).fail(f"_000902_.*{TILES}", lambda: stalled.wait(60) and None)
    command = [BIN / "sarship", "fetch", "--from", "2020-06-01", "--to", "2020-06-03"]
    with subprocess.Popen(command, cwd=project.root, stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: len(list(project.state.glob("fetch/ready/*.zip"))) == 5, 60)
        with pytest.raises(Unavailable, match="running in this project already"):
            fetch(project)
        getattr(process, stop)()
        assert wait_for(lambda: process.poll() or stalled.set() or process.wait(60))
        assert "Traceback" not in process.stderr.read()
    stalled.set()
    assert files_in(project.data) == {}
    provider.asked.clear()
    assert "New scenes: 3. New files of AIS: 3." in fetch(project)
    assert all("_000902_" in path for path, _ in provider.asked if path.startswith("/files"))
    assert_whole(project, 3)
    assert files_in(project.state / "fetch") == {}


def test_scheduled_runs_leave_what_failed_alone_for_some_hours(
    project, provider, items, monkeypatch
):
    update_params(project.params, {"fetch": {"recent_days": 10_000}})
    (provider.folder / "files/ais/2020-06-01.csv.zst").unlink()
    provider.publish(items).fail("_000901_.*tiff", 404)
    # As PostgreSQL hands them back: with their keys in another order.
    batches = json.dumps(fetching.dispatch(project, None, None))
    *scenes, ais = json.loads(batches, object_pairs_hook=lambda pairs: dict(pairs[::-1]))
    with pytest.raises(SarshipError, match="not on the server"):
        fetching.run_batch(scenes.pop(1))
    for batch in (*scenes, ais):
        fetching.run_batch(batch)
    assert len(fetching.collect(project, fetching.shared_staging(project))) == 4
    assert fetching.dispatch(project, None, None) == []
    monkeypatch.setattr(fetching, "PAUSE_S", 0)
    titles = [batch["title"] for batch in fetching.dispatch(project, None, None)]
    assert len(titles) == 2 and "_000901_" in titles[0] and titles[1] == "AIS of 2020-06-01"
