"""docker/compose.yaml's services as plain processes on loopback, and Airflow's REST API."""

import contextlib
import json
import os
import random
import re
import signal
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import boto3
import psutil
import pytest
import requests
from helpers import BIN, ROOT, wait_for
from s3fs import S3FileSystem

COMPOSE = ROOT / "docker/compose.yaml"
HOSTS = ("postgres", "redis", "s3", "mlflow", "api-server")
PORTS = (5432, 6379, 8333, 9333, 9340, 8888, 5000, 8080)


def programs():
    if not (folder := os.environ.get("SARSHIP_SERVICES")):
        pytest.skip("run by `make test-services`")
    return Path(folder)


def compose_config(project, folder, **variables):
    subprocess.run(
        [sys.executable, ROOT / "docker/make_env.py", project, folder / "env"], check=True
    )
    command = [programs() / "bin/docker-compose", "--file", COMPOSE, "--env-file", folder / "env"]
    command += ["--profile", "cpu", "--profile", "gpu", "config", "--format", "json"]
    done = subprocess.run(command, env=variables, check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout)["services"]


def listening(process):
    """The TCP addresses that a process and its descendants listen on."""
    found = set()
    for each in [process, *process.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            found |= {c.laddr for c in each.net_connections("tcp") if c.status == "LISTEN"}
    return found


def _is_free(port):
    with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True
    return False


class Airflow:
    def __init__(self, address, password):
        self.address = address
        login = {"username": "admin", "password": password}
        token = requests.post(f"{address}/auth/token", json=login, timeout=60).json()[
            "access_token"
        ]
        self.headers = {"Authorization": f"Bearer {token}"}

    def ask(self, path, method="GET", **body):
        url = f"{self.address}/api/v2/{path}"
        reply = requests.request(method, url, json=body or None, headers=self.headers, timeout=60)
        assert reply.ok, reply.text
        return reply.json()

    def wait_for_dags(self):
        wait_for(lambda: self.ask("dags")["total_entries"] == 4, every=1)

    def trigger(self, dag, **conf):
        run = self.ask(f"dags/sarship_{dag}/dagRuns", "POST", logical_date=None, conf=conf)
        return f"dags/sarship_{dag}/dagRuns/{requests.utils.quote(run['dag_run_id'])}"

    def runs(self, dag):
        found = self.ask(f"dags/sarship_{dag}/dagRuns?order_by=id")["dag_runs"]
        return [
            f"dags/sarship_{dag}/dagRuns/{requests.utils.quote(run['dag_run_id'])}" for run in found
        ]

    def tasks(self, run, name=None):
        found = self.ask(f"{run}/taskInstances")["task_instances"]
        return [task for task in found if name in (None, task["task_id"])]

    def lines(self, run, task):
        path = "{}/taskInstances/{task_id}/logs/{try_number}?map_index={map_index}".format(
            run, **task
        )
        return self.ask(path)["content"]

    def log(self, run, task):
        lines = self.lines(run, task)
        return "\n".join(f"{line.get('event')} {line.get('error_detail', '')}" for line in lines)

    def end_of(self, run, expected="success"):
        state = wait_for(
            lambda: (s := self.ask(run)["state"]) in ("success", "failed") and s, 900, 2
        )
        failed = [task for task in self.tasks(run) if task["state"] == "failed"]
        assert state == expected, "\n".join(self.log(run, task)[-5000:] for task in failed)
        return run


class Stack:
    """Each service gets folders of its own for the paths that it does not share in Compose."""

    def __init__(self, project, folder, **variables):
        self.project, self.folder, self.running = project, folder, {}
        self.services = compose_config(project.root, folder, **variables)
        # SeaweedFS also listens 10,000 above each of its ports.
        offers = (
            port
            for port in random.sample(range(11_000, 20_000), 200)
            if _is_free(port) and _is_free(port + 10_000)
        )
        self.ports = dict(zip(map(str, PORTS), map(str, offers), strict=False))

    def local(self, service, text):
        mounts = {volume["target"]: volume for volume in self.services[service].get("volumes", [])}

        def path(match):
            mount = mounts.get(match[0], {"source": f"{service}{match[0]}"})
            (folder := self.folder / mount["source"]).mkdir(parents=True, exist_ok=True)
            return str(folder)

        text = re.sub(rf"\b({'|'.join(HOSTS)})(?=:\d)|0\.0\.0\.0", "127.0.0.1", text)
        text = re.sub(rf"\b({'|'.join(self.ports)})\b", lambda port: self.ports[port[0]], text)
        text = re.sub(r"/var/lib/(airflow|sarship)$|/data$|^/project$", path, text)
        return text.replace("/opt/sarship", str(ROOT)).replace("$$", "$")

    def environment(self, service):
        own = {
            k: self.local(service, v)
            for k, v in self.services[service].get("environment", {}).items()
        }
        return (
            os.environ
            | own
            | {"PATH": f"{BIN}:{programs() / 'bin'}:{os.environ['PATH']}", "HOSTNAME": service}
        )

    def connect(self, patch, *variables):
        """Gives this process a worker's keys. The S3 clients would keep an earlier stack's."""
        for name, value in self.environment("project-worker").items():
            if name.startswith(("AWS_", "MLFLOW_", *variables)):
                patch.setenv(name, value)
        boto3.setup_default_session()
        S3FileSystem.clear_instance_cache()

    def start(self, service):
        command = [self.local(service, word) for word in self.services[service]["command"]]
        (home := self.folder / service).mkdir(exist_ok=True)
        env, user = self.environment(service) | {"STACK_MARK": uuid.uuid4().hex}, None
        if service == "postgres":
            user = self._init_postgres(home, env)
        if "celery" in command:  # each container has a host name of its own
            command += ["--celery-hostname", f"celery@{service}"]
        with (self.folder / f"{service}.log").open("ab") as log:
            process = psutil.Popen(
                command,
                env=env,
                cwd=home,
                stdout=log,
                stderr=log,
                user=user,
                start_new_session=True,
            )
        self.running[service] = process, env["STACK_MARK"]
        return process

    def healthy(self, service):
        """Waits until the service's own health check passes."""
        kind, *test = (
            self.local(service, word) for word in self.services[service]["healthcheck"]["test"]
        )

        def passes():
            assert self.running[service][0].poll() is None, (
                self.folder / f"{service}.log"
            ).read_text()[-3000:]
            done = subprocess.run(
                test, shell=kind == "CMD-SHELL", env=self.environment(service), capture_output=True
            )
            return done.returncode == 0

        wait_for(passes, every=1)

    def processes(self, service):
        """A task leaves its worker's process group, but not its environment."""
        process, mark = self.running[service]
        marked = {
            p
            for p in psutil.process_iter(["environ"])
            if (p.info["environ"] or {}).get("STACK_MARK") == mark
        }
        with contextlib.suppress(psutil.NoSuchProcess):
            marked |= {process, *process.children(recursive=True)}
        return marked

    def kill(self, service):
        doomed = self.processes(service)
        for stop in (signal.SIGSTOP, signal.SIGKILL):
            for process in doomed:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.send_signal(stop)
        self.running.pop(service)[0].wait()

    def __enter__(self):
        with contextlib.ExitStack() as undo:
            undo.callback(self.__exit__)
            for service in ("postgres", "redis", "s3"):
                self.start(service)
            for service in ("postgres", "redis", "s3"):
                self.healthy(service)
            sql = [
                "psql",
                "-h",
                "127.0.0.1",
                "-p",
                self.ports["5432"],
                "-U",
                "airflow",
                "-f",
                ROOT / "docker/databases.sql",
            ]
            env = self.environment("postgres")
            subprocess.run(
                [*sql, "postgres", "-c", "CREATE DATABASE airflow"],
                env=env | {"PGPASSWORD": env["POSTGRES_PASSWORD"]},
                check=True,
            )
            assert self.start("setup").wait() == 0, (self.folder / "setup.log").read_text()[-3000:]
            del self.running["setup"]
            rest = (
                "mlflow",
                "api-server",
                "scheduler",
                "dag-processor",
                "project-worker",
                "cpu-worker",
            )
            for service in rest:
                self.start(service)
            for service in rest:
                self.healthy(service)
            password = self.services["setup"]["environment"]["AIRFLOW_ADMIN_PASSWORD"]
            self.airflow = Airflow(f"http://127.0.0.1:{self.ports['8080']}", password)
            self.airflow.wait_for_dags()
            undo.pop_all()
        return self

    def __exit__(self, *_):
        for service in reversed(list(self.running)):
            self.kill(service)

    def _init_postgres(self, home, env):
        """What the image's entry point does."""
        user = "nobody" if os.geteuid() == 0 else None
        env["PGDATA"], env["PGHOST"] = str(home / "data"), str(home)
        (home / "password").write_text(env["POSTGRES_PASSWORD"])
        home.chmod(0o777)
        command = [
            "initdb",
            "-U",
            "airflow",
            "--auth=scram-sha-256",
            f"--pwfile={home}/password",
            "--encoding=UTF8",
        ]
        subprocess.run(
            [*command, "--set", f"unix_socket_directories={home}"],
            env=env,
            user=user,
            cwd=home,
            check=True,
            capture_output=True,
        )
        return user
