"""`sarship up`: Airflow and MLflow for one machine, on loopback."""

import json
import logging
import os
import re
import secrets
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path

from filelock import FileLock, Timeout

from sarship.layout import Project
from sarship.project.upgrade import upgrade
from sarship.registry.tracking import connect
from sarship_models.errors import SarshipError

log = logging.getLogger(__name__)
HOST = "127.0.0.1"
START_SECONDS = 300
Server = subprocess.Popen[bytes]


def up(project: Project, airflow_port: int, mlflow_port: int) -> None:
    """Runs until interrupted, or until a part of it stops."""
    if not find_spec("airflow"):
        raise ModuleNotFoundError(name="airflow")
    upgrade(project)
    home = project.state / "airflow"  # still there only while an earlier sarship runs in it
    home = home if home.is_dir() and not project.airflow.exists() else project.airflow
    (logs := home / "logs").mkdir(parents=True, exist_ok=True)
    home.chmod(0o700)
    (home / ".gitignore").write_text("*\n")
    try:
        lock = FileLock(home / "up.lock").acquire(blocking=False)
    except Timeout as error:
        raise SarshipError("`sarship up` is running in this project already.") from error
    _check_port(airflow_port, "--airflow-port")
    _check_port(mlflow_port, "--mlflow-port")
    _follow_move(home)
    with connect(project, writing=True):  # so that the server finds a store that is whole, and ours
        pass
    password = _secret(home / "password", size=12)
    environment = _environment(project, home, airflow_port)
    write_password(home, password)
    (project.root / "inbox").mkdir(exist_ok=True)
    airflow, mlflow = f"http://{HOST}:{airflow_port}", f"http://{HOST}:{mlflow_port}"

    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        signal.signal(getattr(signal, name), signal.default_int_handler)
    with lock, ExitStack() as stack, suppress(KeyboardInterrupt):
        stack.callback(_stop_everything, environment["SARSHIP_UP"])
        log.info("Starting. The logs are in %s", logs)
        if _start(["airflow", "db", "migrate"], logs / "migrate.log", environment).wait():
            raise SarshipError(f"Airflow's database could not be set up. See {logs}/migrate.log.")
        servers = _servers(project, mlflow_port)
        running = {
            name: _start(command, logs / f"{name}.log", environment)
            for name, command in servers.items()
            if name != "scheduler"
        }
        deadline = time.monotonic() + START_SECONDS
        while not (_answers(f"{airflow}/api/v2/version") and _answers(f"{mlflow}/health")):
            if time.monotonic() > deadline:
                raise SarshipError(f"The servers did not come up. See {logs}.")
            _watch(running, logs)
        # Only now, since a task fails if the API does not answer it.
        running["scheduler"] = _start(servers["scheduler"], logs / "scheduler.log", environment)
        print(f"Airflow: {airflow}  user admin, password {password}")
        print(f"MLflow:  {mlflow}\nCtrl-C stops both.", flush=True)
        while True:
            _watch(running, logs)


def _follow_move(home: Path) -> None:
    """Airflow writes absolute paths into its settings, which in a copy are the original's."""
    if not (file := home / "airflow.cfg").is_file():
        return
    settings = file.read_text("utf-8")
    if old := re.search(
        r"^sql_alchemy_conn = sqlite:///(/.*)/airflow\.db$", settings, re.MULTILINE
    ):
        file.write_text(settings.replace(old[1], str(home)), "utf-8")


def _check_port(port: int, option: str) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise SarshipError(f"Port {port} is in use. Choose another with {option}.") from error


def _servers(project: Project, mlflow_port: int) -> dict[str, list[str]]:
    return {
        "mlflow": [
            *("mlflow", "server", f"--host={HOST}", f"--port={mlflow_port}", "--workers=1"),
            f"--backend-store-uri=sqlite:///{project.root / 'mlflow.db'}",
            f"--default-artifact-root={project.root / 'mlartifacts'}",
            "--no-serve-artifacts",
        ],
        "api-server": ["airflow", "api-server"],
        "scheduler": ["airflow", "scheduler", "--skip-serve-logs"],
        "dag-processor": ["airflow", "dag-processor"],
    }


def _start(command: list[str], output: Path, environment: dict[str, str]) -> Server:
    with output.open("wb") as file:
        return subprocess.Popen(
            [sys.executable, "-m", *command],
            stdout=file,
            stderr=file,
            env=environment,
            cwd=environment["AIRFLOW_HOME"],
            start_new_session=True,
        )


def _watch(running: dict[str, Server], logs: Path) -> None:
    time.sleep(0.5)
    for name, process in running.items():
        if process.poll() is not None:
            raise SarshipError(f"The {name} stopped. See {logs / name}.log.")


def write_password(home: Path, password: str) -> None:
    """Where Airflow's simple auth manager looks, so that it prints none of its own into a log."""
    path = home / "simple_auth_manager_passwords.json.generated"
    path.touch(0o600)
    path.write_text(json.dumps({"admin": password}))


def _environment(project: Project, home: Path, port: int) -> dict[str, str]:
    airflow = {
        "API__HOST": HOST,
        "API__PORT": str(port),
        "API__BASE_URL": f"http://{HOST}:{port}",
        "API__SECRET_KEY": _secret(home / "api-secret"),
        "API_AUTH__JWT_SECRET": _secret(home / "jwt-secret"),
        "CORE__EXECUTION_API_SERVER_URL": f"http://{HOST}:{port}/execution/",
        "CORE__DAGS_FOLDER": str(project.root / "dags"),
        "CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
        "CORE__EXECUTOR": "LocalExecutor",
        "CORE__LOAD_EXAMPLES": "false",
        "CORE__PARALLELISM": "4",
    }
    return (
        os.environ
        | {f"AIRFLOW__{key}": value for key, value in airflow.items()}
        | {
            "AIRFLOW_HOME": str(home),
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
            "SARSHIP_PROJECT": str(project.root),
            "SARSHIP_UP": secrets.token_hex(8),
            "SPT_NOENV": "1",  # or Airflow's process titles would overwrite that mark
        }
    )


def _secret(path: Path, size: int = 48) -> str:
    path.touch(0o600)
    if not path.read_text():
        path.write_text(secrets.token_urlsafe(size))
    return path.read_text()


def _answers(url: str) -> bool:
    with suppress(OSError):
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5).close()
        return True
    return False


def _stop_everything(mark: str) -> None:
    """Tasks leave their parent's process group, but every descendant inherits this mark."""
    import psutil

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    ours: set[psutil.Process] = set()
    for stop, seconds in ((signal.SIGTERM, 15), (signal.SIGKILL, 5)):
        ours |= set(psutil.Process().children(recursive=True))
        ours |= {
            p
            for p in psutil.process_iter(["environ"])
            if (p.info["environ"] or {}).get("SARSHIP_UP") == mark
        }
        for process in ours:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(stop)
        psutil.wait_procs(ours, seconds)
