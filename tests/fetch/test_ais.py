"""Fetched and recorded AIS."""

import os
import socket
import subprocess
import zipfile
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import pandas as pd
import pytest
from compression import zstd
from helpers import BIN, read_ais, wait_for
from providers import detections_in, fetch, files_in, set_fetch
from pyais import encode_dict

from sarship.ais.partitions import positions, temporary_partitions
from sarship.fetch import ais_sources
from sarship.fetch.ais import AisJob, Extract
from sarship.fetch.area import EXAMPLES, read_area
from sarship.fetch.jobs import carry_out
from sarship.fetch.plan import Plan, ais_folder
from sarship.files.storage import Storage
from sarship.service.fetching import collect
from sarship.service.inbox import take_in
from sarship.settings.file import read_params, update_params
from sarship_models.errors import SarshipError


def test_only_the_area_and_the_hours_around_a_pass_are_kept(project, provider, items):
    provider.publish(items[:1])
    fetch(project)
    whole, _ = read_ais(provider.folder / "files/ais/2020-06-01.csv.zst")
    kept, _ = read_ais(ais_folder(project))
    assert set(whole["name"]) - set(kept["name"]) == {"FAR AWAY", "MUCH LATER"}
    expected = whole[whole["mmsi"] < 366_000_000].sort_values(["mmsi", "time"], ignore_index=True)
    pd.testing.assert_frame_equal(kept, expected)
    with temporary_partitions([ais_folder(project)]) as partitions:
        assert positions(partitions, "stations").collect()["mmsi"].to_list() == [992001234]


def test_scenes_wait_for_their_ais(project, provider, items):
    day = provider.folder / "files/ais/2020-06-01.csv.zst"
    late = day.rename(provider.folder / "late")
    provider.publish(items[:1])
    assert "No AIS is published for 2020-06-01." in fetch(project)
    assert set(detections_in(project)["status"]) == {"no_coverage"}
    late.rename(day)
    images = provider.image_bytes()
    assert "New files of AIS: 1." in fetch(project, first="2021-01-01", last="2021-01-02")
    assert detections_in(project)["status"].value_counts().to_dict() == {"matched": 29, "dark": 1}
    assert provider.image_bytes() == images


def test_a_pass_near_midnight_gets_both_days(project, provider, items):
    times = {"start_datetime": "2020-06-01T23:50:00Z", "end_datetime": "2020-06-01T23:50:02Z"}
    items[0]["properties"] |= times
    provider.publish(items[:1])
    assert "Scenes: 1. Days of AIS: 2." in fetch(project, "--dry-run")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda own, other: own[: len(own) // 2], "damaged"),
        (lambda own, other: other, "has no position on 2020-06-01"),
        (lambda own, other: b"<html><body>Please log in</body></html>", "2020-06-01.csv.zst"),
    ],
)
def test_a_day_that_is_unsound_is_not_kept(project, provider, items, content, message):
    own, other, _ = sorted(provider.folder.glob("files/ais/*"))
    own.write_bytes(content(own.read_bytes(), other.read_bytes()))
    provider.publish(items[:1])
    with pytest.raises(SarshipError, match=f"AIS of 2020-06-01: .*{message}"):
        fetch(project)
    assert set(detections_in(project)["status"]) == {"no_coverage"}


def test_a_key_in_a_pattern_comes_from_the_environment(project, provider, items, monkeypatch):
    provider.publish(items[:1])
    set_fetch(project, ais=provider.url + "/files/ais/{year}-{month}-{day}.csv.zst?sig=${AIS_KEY}")
    with pytest.raises(SarshipError, match="needs the environment variable AIS_KEY"):
        fetch(project)
    provider.wants_signature = True
    monkeypatch.setenv("AIS_KEY", "wrong-key")
    with pytest.raises(SarshipError, match="refused") as caught:
        fetch(project)
    assert "wrong-key" not in str(caught.value)
    monkeypatch.setenv("AIS_KEY", provider.signature)
    assert "New files of AIS: 1." in fetch(project)
    assert provider.signature not in str(files_in(project.data))


def test_one_day_is_read_from_a_danish_zip_of_a_month(project, provider, items, monkeypatch):
    own = ais_sources.SOURCES["dma"]
    patterns = [p.replace(ais_sources.DANISH_BUCKET, f"{provider.url}/files") for p in own.patterns]
    monkeypatch.setitem(ais_sources.SOURCES, "dma", replace(own, patterns=patterns))
    (month := provider.folder / "files/2020/aisdk-2020-06.zip").parent.mkdir()
    with zipfile.ZipFile(month, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("aisdk_20200629.csv", os.urandom(2**21))
        day = zstd.decompress((provider.folder / "files/ais/2020-06-01.csv.zst").read_bytes())
        archive.writestr("aisdk_20200601.csv", day)
        archive.writestr("aisdk_20200630.csv", os.urandom(2**21))
    provider.publish(items[:2])
    set_fetch(project, ais="dma")
    assert "No AIS is published for 2020-06-02." in fetch(project)
    assert sum(size for name, size in provider.sent if name == month.name) < 2**19
    assert (detections_in(project)["status"] == "matched").sum() == 29


def test_real_files_mean_the_same_after_the_cut(project, provider, real_data):
    files = [p for kind in ("noaa", "dma") for p in real_data.glob(f"ais/{kind}/*.csv*")]
    assert len(files) >= 4
    params, staging = read_params(project.params), Storage(project.state / "fetch")
    for number, path in enumerate(files):
        whole, stats = read_ais(path)
        (provider.folder / "files" / path.name).symlink_to(path)
        extract = Extract(
            f"{number}.parquet", stats.first, stats.last, read_area((-180, -90, 180, 90), path).wkt
        )
        job = AisJob("day", stats.first.date(), [f"{provider.url}/files/{path.name}"], [extract])
        assert not carry_out(
            Plan(params.fetch, params.scan, extract.outline, [], [job]), staging, project.state
        ).errors
        collect(project, staging)
        kept, _ = read_ais(ais_folder(project) / extract.file)
        order = ["mmsi", "time", "lat", "lon"]
        pd.testing.assert_frame_equal(kept, whole.sort_values(order, ignore_index=True))


def test_the_source_follows_from_the_area(tmp_path):
    def source(area, setting="auto"):
        return ais_sources.ais_source(setting, read_area(area, tmp_path))

    assert [source(name).name for name in EXAMPLES] == ["noaa"] * 3 + ["dma"] * 2
    assert source((103, 1, 104, 2)) is source("galveston", None) is None
    assert (
        source("galveston")
        .addresses(date(2024, 1, 5))[0]
        .endswith("csv2024/ais-2024-01-05.csv.zst")
    )
    for pattern in ("nooa", "https://host/{year}.zip", "https://host/{when}.zip", "https://{"):
        with pytest.raises(SarshipError, match="or a URL with"):
            source("galveston", pattern)


def report(mmsi, lat):
    return encode_dict({"type": 1, "mmsi": mmsi, "lat": lat, "lon": -29.9}, sentence_type="VDM")[0]


def test_the_recorder_outlives_a_lost_feed_and_a_kill(project):
    update_params(project.params, {"nightly": {"settle_seconds": 0}})
    voyage = {"type": 5, "mmsi": 219000001, "shipname": "ANNA", "to_bow": 80, "to_stern": 20}
    first, second = encode_dict(voyage, sentence_type="VDM")
    inbox, started = project.root / "inbox", datetime.now(UTC)

    def recorded():
        return "".join(path.read_text() for path in inbox.glob(".recording/*/*.nmea"))

    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        command = [BIN / "sarship", "record", f"127.0.0.1:{server.getsockname()[1]}"]
        with subprocess.Popen(command, cwd=project.root) as recorder:
            try:
                with server.accept()[0] as feed:
                    near, far = report(219000001, 0.05), report(219000009, 40)
                    text = "\r\n".join([near, far, first, second, "!AIVDM,1,1,,A,cut"])
                    feed.sendall(text[:20].encode())
                    feed.sendall(text[20:].encode())
                with server.accept()[0] as feed:
                    feed.sendall(b"\xff\x00noise\n" + f"{report(219000002, 0.06)}\n".encode())
                    wait_for(lambda: recorded().count("\n") == 4, 60)
            finally:
                recorder.kill()
        assert take_in(project) == []
        with subprocess.Popen([*command, "--minutes", "0.01"], cwd=project.root) as recorder:
            try:
                with server.accept()[0] as feed:
                    feed.sendall(f"{report(219000003, 0.07)}\n".encode())
                    wait_for(lambda: len(list(inbox.glob("ais/*.gz"))) == 2, 60)
            finally:
                recorder.terminate()
    assert recorder.returncode == 0 and recorded() == ""
    assert len(take_in(project)) == 2
    rows, _ = read_ais(project.data / "ais")
    assert list(rows["mmsi"]) == [219000001, 219000002, 219000003]
    assert (rows["name"][0], rows["length_m"][0]) == ("ANNA", 100)
    assert rows["time"].between(started - timedelta(seconds=1), datetime.now(UTC)).all()
