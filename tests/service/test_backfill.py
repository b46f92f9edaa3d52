"""From an empty project and an area to a champion, by the DAGs alone on the real services."""

import json
import os
import shutil
import tempfile
import threading
from dataclasses import replace
from pathlib import Path

import boto3
import pytest
from helpers import call, make_project, wait_for
from providers import WHOLE, Provider, add_simulated_pass, detections_in, files_in, set_fetch
from stack import Stack, programs

from sarship.fetch import catalogues
from sarship.files.storage import Storage
from sarship.git import git
from sarship.project.create import create_project
from sarship_models.errors import SarshipError

pytestmark = pytest.mark.services
DAYS = {"from": "2020-06-01", "to": "2020-06-30"}


@pytest.fixture(scope="module")
def service():
    programs()
    (folder := Path(tempfile.mkdtemp(prefix="sarship-stack-"))).chmod(0o755)
    project = make_project(folder / "project", chips=0, tasks={})
    settings = {"SARSHIP_NIGHTLY_CRON": "", "SARSHIP_INTAKE_CRON": "", "SARSHIP_RETRY_SECONDS": "5"}
    with (
        Provider(folder) as provider,
        Stack(project, folder, LOST_TASK_SECONDS="30", **settings) as stack,
        pytest.MonkeyPatch.context() as patch,
    ):
        stack.connect(patch)
        yield stack, provider, [add_simulated_pass(folder, seed) for seed in range(6)]
    if not os.environ.get("SARSHIP_KEEP_STACK"):
        shutil.rmtree(folder)


@pytest.mark.parametrize("name", ["copernicus", "earth-search"])
def test_scenes_on_s3(service, tmp_path, monkeypatch, name):
    _, provider, items = service
    item = json.loads(json.dumps(items[0]).replace("HOST/files", "s3://sarship/eodata"))
    for path, content in files_in(provider.folder / "files").items():
        if item["id"] in path:
            boto3.client("s3").put_object(Bucket="sarship", Key=f"eodata/{path}", Body=content)
    provider.publish([item])
    own = replace(catalogues.PROVIDERS[name], url=provider.url)
    monkeypatch.setitem(catalogues.PROVIDERS, name, own)
    for variable in ("ENDPOINT_URL", "ACCESS_KEY_ID", "SECRET_ACCESS_KEY"):
        monkeypatch.setenv(f"SARSHIP_SCENES_{variable}", os.environ[f"AWS_{variable}"])
    project = create_project(tmp_path, "quick", sample=False)
    set_fetch(project, area=WHOLE, catalogue=name, ais=None, structures=None)
    days = [f"--{key}={day}" for key, day in DAYS.items()]
    with monkeypatch.context() as patch, pytest.raises(SarshipError, match=r"refused \(403\)"):
        patch.setenv("SARSHIP_SCENES_SECRET_ACCESS_KEY", "wrong")
        call(project, "fetch", *days)
    call(project, "fetch", *days)
    assert len(detections_in(project)) == 30


def test_a_backfill_survives_a_killed_worker_and_gives_a_champion(service):
    stack, provider, items = service
    airflow, project, stalled = stack.airflow, stack.project, threading.Event()
    set_fetch(project, area=WHOLE, catalogue=provider.url, ais=provider.ais)
    provider.publish(items).fail(r"_000902_.*tiff", lambda: stalled.wait(300) and None)
    stack.services["second-worker"] = stack.services["fetch-worker"]
    stack.start("fetch-worker")
    run = airflow.trigger("intake", **DAYS)
    wait_for(lambda: not provider.faults and len(Storage("s3://sarship/fetch").list("ready")) >= 3)
    stack.kill("fetch-worker")
    stalled.set()
    assert files_in(project.data) == {}
    stack.start("second-worker")
    airflow.end_of(run)
    tasks = airflow.tasks(run, "fetch")
    assert len(tasks) == 7 and max(task["try_number"] for task in tasks) > 1
    assert not (stack.folder / "second-worker/project/data").exists()
    assert len(list(project.fetched.iterdir())) == len(list(project.data.glob("ais/*/*"))) == 6

    airflow.end_of(wait_for(lambda: airflow.runs("scoring"), every=1)[0])
    assert len(Storage("s3://sarship/results").list()) == 6 * 6 + 1
    airflow.end_of(airflow.trigger("nightly"))
    assert "sentinel1-simulated version 1: champion" in call(project, "registry", "show")

    before = git(project.root, "rev-parse", "HEAD"), len(provider.sent)
    airflow.end_of(airflow.trigger("intake", **DAYS))
    assert (git(project.root, "rev-parse", "HEAD"), len(provider.sent)) == before

    damaged = add_simulated_pass(provider.folder, 6)
    damaged["assets"]["vh"]["file:checksum"] = "d50110" + "0" * 32
    provider.publish([damaged, add_simulated_pass(provider.folder, 7)])
    run = airflow.end_of(airflow.trigger("intake", **DAYS), "failed")
    (failed,) = [task for task in airflow.tasks(run, "fetch") if task["state"] == "failed"]
    assert "does not fit the catalogue's checksum" in airflow.log(run, failed)
    assert len(list(project.fetched.iterdir())) == 7
