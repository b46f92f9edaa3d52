import re
import signal
import subprocess

import psutil
import pytest
import requests
from helpers import BIN, free_port, make_project, shell, wait_for
from stack import Airflow, listening

from sarship.settings.file import update_params


@pytest.mark.slow
def test_up_serves_on_loopback_runs_a_dag_and_leaves_nothing_running(tmp_path, monkeypatch):
    monkeypatch.setenv("SARSHIP_NIGHTLY_CRON", "")
    project = make_project(tmp_path, chips=0)
    update_params(project.params, {"nightly": {"settle_seconds": 0}})
    (project.root / "inbox/ais").mkdir(parents=True)
    (project.root / "inbox/ais/day.csv").write_text("mmsi,time,lat,lon\n")
    ports = ["--airflow-port", str(free_port()), "--mlflow-port", str(free_port())]
    up = psutil.Popen(
        [BIN / "sarship", "up", *ports], cwd=tmp_path, stdout=subprocess.PIPE, text=True
    )
    try:
        address, password = re.fullmatch(
            r"Airflow: (\S+) .* password (\S+)\n", up.stdout.readline()
        ).groups()
        assert requests.get(up.stdout.readline().split()[1]).ok
        assert requests.get(f"{address}/api/v2/dags").status_code == 401
        assert "already" in shell(tmp_path, "sarship", "up", fails=True).stderr
        airflow = Airflow(address, password)
        airflow.wait_for_dags()
        airflow.trigger("intake")
        wait_for((project.data / "ais/day.csv").exists)
        assert {(each.ip, str(each.port)) for each in listening(up)} == {
            ("127.0.0.1", port) for port in ports[1::2]
        }
        started = up.children(recursive=True)
    finally:
        up.send_signal(signal.SIGINT)
        assert up.wait(60) == 0
    assert (
        len(started) >= 4
        and [p for p in started if p.is_running() and p.status() != "zombie"] == []
    )
