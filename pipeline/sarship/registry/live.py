"""Logs a training while it goes on, from another process, so that MLflow cannot harm it.

That process follows the checkpoint. It gets its job on standard input, and then the final curves.
"""

import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from sarship.layout import Project, registered_name
from sarship.registry.training_runs import log_curves, open_run
from sarship.training.plan import Plan
from sarship.training.record import Training, read_curves

log = logging.getLogger(__name__)
# Loading MLflow takes a core from training for some seconds, which a shorter training is spared.
START_AFTER_S = 60
SECONDS_BETWEEN_LOOKS = 1
SECONDS_AFTER_FAILURE = 30
LAST_WAIT_S = 15


class Followed(BaseModel):
    root: Path
    checkpoint: Path
    name: str
    model: str
    settings: dict[str, Any]
    training: Training


class Ending(BaseModel):
    status: str
    curves: list[dict[str, float]]


@contextmanager
def logging_live(project: Project, plan: Plan, training: Training) -> Iterator[None]:
    followed = Followed(
        root=project.root.resolve(),
        checkpoint=plan.checkpoint.resolve(),
        name=registered_name(plan.task, bool(plan.chips["simulated"].any())),
        model=plan.model,
        settings=plan.settings.model_dump(mode="json"),
        training=training,
    )
    followers, status = list[subprocess.Popen[str]](), "FAILED"

    def start() -> None:
        command = [sys.executable, "-P", "-m", __name__]
        followers.append(subprocess.Popen(command, stdin=subprocess.PIPE, text=True))
        print(followed.model_dump_json(), file=followers[0].stdin, flush=True)

    timer = threading.Timer(START_AFTER_S, start)
    if project.home or os.environ.get("MLFLOW_TRACKING_URI"):
        timer.start()
    try:
        yield
        status = "FINISHED"
    finally:
        timer.cancel()
        if timer.is_alive():
            timer.join()
        for follower in followers:
            ending = Ending(status=status, curves=read_curves(plan.checkpoint))
            with follower, suppress(subprocess.TimeoutExpired):
                try:
                    follower.communicate(ending.model_dump_json(), LAST_WAIT_S)
                finally:
                    follower.kill()


def _follow(followed: Followed, endings: list[Ending], ended: threading.Event) -> None:
    from sarship.registry.tracking import connect

    started_s = followed.training.started.timestamp()
    with connect(Project(followed.root), writing=True) as registry:
        run_id = open_run(
            registry, followed.name, followed.model, followed.settings, followed.training
        )
        registry.client.update_run(run_id, "RUNNING")
        while not ended.is_set():
            log_curves(registry, run_id, read_curves(followed.checkpoint), started_s, time.time())
            ended.wait(SECONDS_BETWEEN_LOOKS)
        log_curves(registry, run_id, endings[0].curves, started_s, time.time())
        registry.client.set_terminated(run_id, endings[0].status)


def main() -> None:
    followed, endings = Followed.model_validate_json(input()), list[Ending]()
    ended, has_failed = threading.Event(), False

    def wait_for_the_end() -> None:
        said = sys.stdin.read()
        endings.append(
            Ending.model_validate_json(said) if said else Ending(status="KILLED", curves=[])
        )
        ended.set()

    threading.Thread(target=wait_for_the_end, daemon=True).start()
    while True:
        try:
            return _follow(followed, endings, ended)
        except Exception as error:  # a database, a network or a server may raise anything
            if not has_failed:
                log.warning("Training goes on, and is logged to MLflow later. %s", error)
            has_failed = True
        if ended.wait(SECONDS_AFTER_FAILURE):
            return


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main()
