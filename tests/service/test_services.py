"""Three nights and the fault drills on the real services. They run in order, on one project."""

import contextlib
import io
import itertools
import os
import resource
import shutil
import subprocess
import tempfile
from pathlib import Path

import boto3
import mlflow
import pandas as pd
import psutil
import pytest
from helpers import ROOT, SARNET, call, make_project, shell, wait_for, webhook, write_chips
from stack import Stack, compose_config, listening, programs

from sarship.files.storage import Storage
from sarship.git import git
from sarship.hashing import files_hash
from sarship.layout import Project
from sarship.registry.history import VERDICTS, History
from sarship.registry.tracking import connect
from sarship.sample.scene import write_scene_and_ais
from sarship.settings.file import update_params
from sarship.training.record import TrainingRecord

pytestmark = pytest.mark.services
SEEDS = itertools.count(1)


class Service:
    def __init__(self, stack, messages):
        self.stack, self.airflow, self.project = stack, stack.airflow, stack.project
        self.messages, self.delivered, self.bucket = messages, set(), Storage("s3://sarship")

    def deliver(self, write):
        with tempfile.TemporaryDirectory() as scratch:
            write(Path(scratch))
            for file in filter(Path.is_file, Path(scratch).rglob("*")):
                self.bucket.put(file, f"inbox/{file.relative_to(scratch)}")
                self.delivered.add(files_hash([file]))

    def take_in(self):
        scorings = len(self.airflow.runs("scoring"))
        self.airflow.end_of(self.airflow.trigger("intake"))
        self.airflow.end_of(wait_for(lambda: self.airflow.runs("scoring")[scorings:], every=1)[0])
        assert self.bucket.list("inbox/") == {}

    def new_chips(self, count=90):
        seed = next(SEEDS)
        self.deliver(lambda inbox: write_chips(inbox / f"chips/night-{seed}", count, seed))

    def night(self, **conf):
        return self.airflow.end_of(self.airflow.trigger("nightly", **conf))

    def reasons(self, run):
        return self.airflow.ask(f"{run}/taskInstances/decide/xcomEntries/reasons")["value"]

    def events(self):
        with connect(self.project) as registry:
            return History(registry, "sentinel1").events()

    def told(self, event):
        return [message["text"] for message in self.messages if message["event"] == event]

    def check(self):
        """The champion loads, no raw data is lost, and no version is doubled."""
        assert len(call(self.project, "predict", "data/chips/first").splitlines()) == 201
        assert self.delivered <= {
            files_hash([f]) for f in self.project.data.rglob("*") if f.is_file()
        }
        with connect(self.project) as registry:
            fingerprints = [
                version.tags["fingerprint"] for version in registry.versions("sentinel1")
            ]
        assert fingerprints == [
            event.fingerprint for event in self.events() if event.action in VERDICTS
        ]
        assert len(set(fingerprints)) == len(fingerprints)


@pytest.fixture(scope="module")
def service():
    programs()
    folder = Path(tempfile.mkdtemp(prefix="sarship-stack-"))
    folder.chmod(0o755)
    project = make_project(folder / "project", chips=0, tasks={})
    update_params(
        project.params,
        {"nightly": {"settle_seconds": 0, "min_new_ships": 30}, "gate": {"mode": "review"}},
    )
    with webhook() as (url, messages), pytest.MonkeyPatch.context() as patch:
        quick = {
            "SARSHIP_RETRY_SECONDS": "8",
            "LOST_TASK_SECONDS": "45",
            "SARSHIP_WEBHOOK_URL": url,
        }
        with Stack(
            project, folder, SARSHIP_NIGHTLY_CRON="", SARSHIP_INTAKE_CRON="", **quick
        ) as stack:
            stack.connect(patch, "SARSHIP_REMOTE")
            yield Service(stack, messages)
    if not os.environ.get("SARSHIP_KEEP_STACK"):
        shutil.rmtree(folder)


def test_the_docker_files(tmp_path):
    subprocess.run([programs() / "lint/bin/hadolint", ROOT / "docker/Dockerfile"], check=True)
    services = compose_config(ROOT, tmp_path)
    for name, each in services.items():
        assert {port["host_ip"] for port in each.get("ports", [])} <= {"127.0.0.1"}
        assert "healthcheck" in each or name == "setup"
        assert each["image"].rpartition(":")[2][0].isdigit()
        is_ours = each["image"] == services["setup"]["image"]
        assert is_ours or each.get("user", "root") != "root"
        assert ("build" in each) == (name == "setup")
    assert services["setup"]["build"]["args"]["UID"] != "0"
    assert "volumes" not in services["gpu-worker"] and "volumes" not in services["cpu-worker"]
    assert (tmp_path / "env").stat().st_mode & 0o077 == 0


def test_everything_listens_on_loopback_and_s3_wants_keys(service):
    import requests

    addresses = set().union(*(listening(process) for process, _ in service.stack.running.values()))
    assert len(addresses) >= 5 and {address.ip for address in addresses} == {"127.0.0.1"}
    assert requests.get(f"{os.environ['AWS_ENDPOINT_URL']}/sarship/").status_code == 403


def test_a_listing_goes_past_s3s_page_of_1000(service):
    names = {f"many/{i} +%ü.csv" for i in range(1010)}
    s3 = boto3.client("s3")
    for name in [*names, "many/folder/"]:
        s3.put_object(Bucket="sarship", Key=name, Body=b"")
    assert service.bucket.list("many/").keys() == names
    service.bucket.put(Path(__file__), odd := "odd/[1]*.csv")
    service.bucket.put(Path(__file__), "odd/1a.csv")
    service.bucket.delete(odd)
    assert (
        list(service.bucket.list("odd"))
        == list(service.bucket.list("odd/1a.csv"))
        == ["odd/1a.csv"]
    )


def test_a_gpu_worker_without_a_gpu_says_so(service):
    import torch

    if torch.cuda.is_available():
        pytest.skip("needs a machine with no GPU")
    assert service.stack.start("gpu-worker").wait() == 1
    del service.stack.running["gpu-worker"]
    assert "has no usable GPU" in (service.stack.folder / "gpu-worker.log").read_text()


def test_night_1_gives_a_first_model_once_a_person_approves(service):
    airflow = service.airflow
    service.deliver(lambda inbox: write_chips(inbox / "chips/first", 200))
    service.take_in()
    run = service.night()
    (train,) = airflow.tasks(run, "train")
    assert train["queue"] == "gpu" and "epoch 8/8" in airflow.log(run, train)
    note = airflow.ask(run)["note"]
    assert "sentinel1 trained, and version 1 held, so there is no champion" in note
    assert "(http://127.0.0.1:" in note and "/runs/" in note
    for name in ("prepare", "ingest", "validate", "decide", "train", "promote", "finish"):
        lines = airflow.lines(run, airflow.tasks(run, name)[0])
        assert lines and [line for line in lines if line.get("level") == "error"] == []
    assert not (service.stack.folder / "cpu-worker/project/data").exists()
    assert [event.action for event in service.events()] == ["held"] and len(
        service.told("review")
    ) == 1

    (approval,) = airflow.runs("approval")
    wait_for(lambda: airflow.tasks(approval, "ask")[0]["state"] == "awaiting_input", every=1)
    question = f"{approval}/taskInstances/ask/-1/hitlDetails"
    assert "beats the majority class" in airflow.ask(question)["body"]
    # It has looked at the registry once, and is still open.
    asked = airflow.tasks(approval, "ask")[0]["queued_when"]
    wait_for(lambda: airflow.tasks(approval, "ask")[0]["queued_when"] != asked, every=1)
    wait_for(lambda: airflow.tasks(approval, "ask")[0]["state"] == "awaiting_input", every=1)
    airflow.ask(question, "PATCH", chosen_options=["Approve"])
    airflow.end_of(approval)
    assert (service.events()[-1].action, service.events()[-1].by) == ("approved", "admin")
    assert service.told("promotion") == ["sentinel1 version 1 was approved. In Airflow."]
    assert git(service.project.root, "status", "--porcelain") == ""
    service.check()


def test_night_2_trains_nothing_and_a_new_scene_is_published(service):
    update_params(service.project.params, {"gate": {"mode": "auto"}})
    service.deliver(
        lambda inbox: (write_chips(inbox / "chips/first again", 200), write_scene_and_ais(inbox, 0))
    )
    service.take_in()
    assert [path.name for path in (service.project.data / "chips").iterdir()] == ["first"]
    (table,) = [name for name in service.bucket.list("results/") if name.endswith("detections.csv")]
    assert "results/index.html" in service.bucket.list("results/")
    published = pd.read_csv(
        io.BytesIO(boto3.client("s3").get_object(Bucket="sarship", Key=table)["Body"].read())
    )
    assert published["dark_ship"].sum() == 1 and set(published["model"]) == {"models:/sentinel1/1"}
    run = service.night()
    assert service.reasons(run) == [
        "train@sentinel1-sarnet is not trained. Its chips and settings are unchanged."
    ]
    assert len(service.events()) == 2
    assert "skipped, with nothing new to judge" in service.airflow.ask(run)["note"]


def test_night_3_judges_a_challenger_and_the_first_model_can_be_rebuilt(service, tmp_path):
    service.new_chips()
    service.take_in()
    assert "new ships to learn from" in service.reasons(service.night())[0]
    first, verdict = service.events()[0], service.events()[-1]
    assert (verdict.version, verdict.champion_before) == (2, 1) and verdict.action in VERDICTS
    service.check()

    # From the remote alone.
    service.bucket.get("project.bundle", tmp_path / "bundle")
    git(tmp_path, "clone", "--branch", f"sarship/sentinel1/{first.fingerprint}", "bundle", "clone")
    clone = Project(tmp_path / "clone")
    shell(clone.root, "dvc", "remote", "add", "--local", "--default", "s3", "s3://sarship/dvc")
    shell(clone.root, "dvc", "pull", "data.dvc")
    call(clone, "prepare")
    shell(clone.root, "dvc", "repro", "train")
    assert TrainingRecord.read(clone.model("sentinel1", "sarnet")).fingerprint == first.fingerprint


def test_drill_1_the_worker_is_killed_during_training(service):
    airflow, stack = service.airflow, service.stack
    update_params(service.project.params, {"models": {"sarnet": {"epochs": 250}}})
    run = airflow.trigger("nightly")
    wait_for(lambda: service.bucket.list("checkpoints/"), every=0.5)
    stack.kill("cpu-worker")
    shutil.rmtree(stack.folder / "cpu-worker")  # the next is another machine
    stack.start("cpu-worker")
    (train,) = airflow.tasks(airflow.end_of(run), "train")
    assert train["try_number"] == 2 and "resuming after epoch" in airflow.log(run, train)
    assert service.bucket.list("checkpoints/") == {}
    update_params(service.project.params, {"models": {"sarnet": {"epochs": SARNET["epochs"]}}})
    service.check()


def test_drill_2_s3_goes_away_during_a_push(service):
    airflow, pushed = service.airflow, len(service.bucket.list("dvc/"))
    service.new_chips(200)
    run = airflow.trigger("intake")
    wait_for(lambda: len(service.bucket.list("dvc/")) > pushed, every=0.01)
    service.stack.kill("s3")
    wait_for(lambda: airflow.tasks(run, "take_in")[0]["state"] == "up_for_retry", 600, 1)
    service.stack.start("s3")
    airflow.end_of(run)
    assert service.bucket.list("inbox/") == {}
    remote = ["dvc", "remote", "add", "--local", "s3", "s3://sarship/dvc"]
    airflow.end_of(airflow.runs("scoring")[-1])
    shell(service.project.root, *remote)
    assert (
        "in sync"
        in shell(
            service.project.root, "dvc", "status", "--cloud", "--remote", "s3", "data.dvc"
        ).stdout
    )
    service.check()


def test_drill_3_mlflow_goes_away_between_registering_and_promoting(service):
    airflow, client = service.airflow, mlflow.MlflowClient()
    versions, events = len(client.search_model_versions()), len(service.events())
    run = airflow.trigger("nightly")
    wait_for(lambda: airflow.tasks(run, "promote")[0]["state"] == "running", 600, 0.5)
    wait_for(lambda: len(client.search_model_versions()) > versions, every=0.02)
    service.stack.kill("mlflow")
    wait_for(lambda: airflow.tasks(run, "promote")[0]["state"] == "up_for_retry", every=1)
    service.stack.start("mlflow")
    airflow.end_of(run)
    assert len(service.events()) == events + 1
    service.check()


def test_drill_4_a_corrupt_archive_and_garbage_ais_arrive(service):
    def write(inbox):
        for name in ("opensarship/cut.zip", "scenes/cut.zip", "ais/garbage.csv"):
            (inbox / name).parent.mkdir()
            (inbox / name).write_bytes(b"PK\x03\x04" + name.encode() + bytes(range(256)))

    service.deliver(write)
    service.take_in()
    assert max(task["try_number"] for task in service.airflow.tasks(service.night())) == 1
    page = service.project.data_quality.read_text()
    assert all(
        text in page
        for text in ("opensarship/cut.zip is damaged", "scenes/cut.zip is damaged", "garbage.csv")
    )
    service.check()


def test_drill_5_two_runs_start_at_once(service):
    airflow, events = service.airflow, len(service.events())
    update_params(service.project.params, {"models": {"sarnet": {"seed": 1}}})
    runs = [airflow.trigger("nightly"), airflow.trigger("nightly")]
    one, two = sorted(
        (airflow.ask(airflow.end_of(run)) for run in runs), key=lambda run: run["start_date"]
    )
    assert one["end_date"] <= two["start_date"]
    assert len(service.events()) == events + 1
    service.check()


def test_drill_6_a_stage_runs_out_of_space(service):
    airflow = service.airflow

    def limit(size):
        for process in service.stack.processes("project-worker"):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    service.new_chips(400)
    service.take_in()
    limit(3_000_000)  # the new chips pack to 3.5 MB
    run = airflow.end_of(airflow.trigger("nightly"), "failed")
    assert airflow.tasks(run, "ingest")[0]["state"] == "failed"
    assert "File too large" in wait_for(lambda: service.told("failure"))[-1]
    service.check()
    limit(resource.RLIM_INFINITY)
    service.night()
    service.check()


def test_drill_7_a_decision_on_the_command_line_closes_the_question(service):
    airflow, settings = service.airflow, {"mode": "review", "retrain_tolerance": 0.2}
    update_params(service.project.params, {"gate": settings, "models": {"sarnet": {"seed": 0}}})
    service.night(retrain=True)
    approval = airflow.runs("approval")[-1]
    assert service.events()[-1].action == "held"
    # What Airflow's UI asks for its list of Required Actions.
    required = f"{approval}/hitlDetails?response_received=false&state=awaiting_input&state=deferred"
    wait_for(lambda: airflow.ask(required)["total_entries"] == 1, every=1)
    call(service.project, "registry", "reject")
    assert {task["state"] for task in airflow.tasks(airflow.end_of(approval))} == {"skipped"}
    assert airflow.ask(required)["total_entries"] == 0


def test_drill_bad_data_stops_the_night_at_once_and_says_so(service):
    corrupt = service.project.data / "chips/bad"
    corrupt.mkdir()
    (corrupt / "labels.csv").write_text("vv,label\n" + "gone.tif,Cargo\n" * 500)
    run = service.airflow.end_of(service.airflow.trigger("nightly"), "failed")
    assert service.airflow.tasks(run, "match")[0]["try_number"] == 1
    assert "max_bad_share" in wait_for(lambda: service.told("quality stop"))[0]
    wait_for(lambda: "stopped for data quality" in git(service.project.root, "log", "-1"), 60)
