"""`sarship up` and `clean`, and the two steps that the containers take before they start."""

import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated
from urllib.parse import urlparse

import typer

from sarship.cli.output import as_text
from sarship.layout import Project

log = logging.getLogger(__name__)
app = typer.Typer(help="For docker/compose.yaml.")


def up(
    airflow_port: Annotated[int, typer.Option(min=1, max=65535)] = 8080,
    mlflow_port: Annotated[int, typer.Option(min=1, max=65535)] = 5000,
) -> None:
    """Run Airflow and MLflow for this project, on loopback, until Ctrl-C."""
    from sarship.service.up import up

    up(Project.here(), airflow_port, mlflow_port)


def clean(
    keep_days: Annotated[float, typer.Option(min=0, help="Leave whatever is newer.")] = 30,
    apply: Annotated[bool, typer.Option("--apply", help="Remove it.")] = False,
) -> None:
    """Show what can be removed. Raw data and every champion's files always stay."""
    import pandas as pd

    from sarship.pipeline.runner import project_lock
    from sarship.service.cleanup import clean_up

    with project_lock(project := Project.here()):
        removals = clean_up(project, keep_days)
        rows = [(each.what, each.files, each.size / 1e6) for each in removals]
        print(
            as_text(pd.DataFrame(rows, columns=["what", "files", "MB"]))
            if rows
            else "Nothing to remove."
        )
        if apply:
            for removal in removals:
                removal.carry_out()
    if removals:
        log.info("Removed." if apply else "Nothing was removed. Add --apply to remove these.")


@app.command()
def setup() -> None:
    """Make the remote's bucket, and set the password of Airflow's admin."""
    import boto3

    from sarship.service.up import write_password

    s3 = boto3.client("s3")
    with suppress(s3.exceptions.BucketAlreadyOwnedByYou, s3.exceptions.BucketAlreadyExists):
        s3.create_bucket(Bucket=urlparse(os.environ["SARSHIP_REMOTE"]).netloc)
    write_password(Path(os.environ["AIRFLOW_HOME"]), os.environ["AIRFLOW_ADMIN_PASSWORD"])


@app.command()
def require_gpu() -> None:
    """Fail on a machine with no usable GPU, before its worker takes any job."""
    from sarship.training import device

    device.require_gpu("This GPU worker")
