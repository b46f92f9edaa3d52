"""The command line. Each command imports its work late, so that starting is quick."""

import json
import logging
import sys
from contextlib import suppress
from typing import Annotated

import typer

from sarship.cli import (
    ais,
    audit,
    chips,
    detector,
    fetch,
    project,
    registry,
    scan,
    service,
    split,
    stage,
    study,
)
from sarship.cli.parts import missing_part
from sarship.memory import collect_seldom
from sarship_models.errors import SarshipError, Unavailable

app = typer.Typer(
    help="Classifies ships in radar (SAR) images, and keeps the classifier good.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    project.init,
    fetch.fetch,
    project.run,
    project.experiments,
    chips.chips,
    chips.predict,
    ais.ais,
    ais.match,
    scan.scan,
    audit.audit,
    study.study,
    project.prepare,
    project.upgrade,
    service.up,
    fetch.record,
    service.clean,
):
    app.command()(command)
app.add_typer(service.app, name="service", hidden=True)
app.add_typer(registry.app, name="registry")
app.add_typer(detector.app, name="detector")
app.add_typer(split.app, name="split")
app.add_typer(stage.app, name="stage", hidden=True)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"sarship {version('sarship')}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    pass


def main() -> None:
    collect_seldom()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    log = logging.getLogger("sarship")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app(scan.spread_ais_option(sys.argv[1:]), prog_name="sarship")
    except SarshipError as error:
        _fail(error)
    except ModuleNotFoundError as error:
        if not (message := missing_part(error.name or "")):
            raise
        _fail(SarshipError(message))
    except OSError as error:
        if error.errno is None:
            raise
        _fail(Unavailable(f"{error.strerror}" + (f": {error.filename}" if error.filename else "")))


def _fail(error: SarshipError) -> None:
    if sys.argv[1] == "stage":
        with suppress(OSError):
            stage.PROJECT.failure.write_text(json.dumps([type(error).__name__, str(error)]))
    sys.exit(f"Error: {error}")
