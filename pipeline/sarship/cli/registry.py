"""`sarship registry`."""

import getpass
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sarship.cli.destinations import check_page
from sarship.cli.output import Out, emit
from sarship.layout import Project

if TYPE_CHECKING:
    from sarship.registry.tracking import Registry

app = typer.Typer(help="Review and move the champion.", no_args_is_help=True)
Task = Annotated[
    str | None, typer.Argument(help="The task. It may be left out if there is only one.")
]
Tasks = Annotated[str | None, typer.Argument(help="Only this task.")]
Reason = Annotated[str, typer.Option(help="Why, for the history.")]


@app.command("list")
def list_versions(task: Tasks = None, out: Out = None) -> None:
    """List the registered versions, and the status of each."""
    from sarship.promotion import listing

    with _registry() as registry:
        names = [listing.resolve_name(registry, task)] if task else registry.names()
        emit(listing.versions_table(registry, names), out, ("data_hash", "commit"))


@app.command()
def show(
    task: Task = None,
    version: Annotated[int | None, typer.Option(min=1, help="Default: the champion.")] = None,
    review_page: Annotated[
        Path | None,
        typer.Option("--review", help="Save its review page here.", callback=check_page),
    ] = None,
) -> None:
    """Print a version's verdict and model card."""
    from sarship.promotion import listing

    with _registry() as registry:
        name = listing.resolve_name(registry, task)
        found = listing.find_version(registry, name, version)
        table = listing.versions_table(registry, [name]).set_index("version")
        print(f"{name} version {found.version}: {table.at[int(found.version), 'status']}\n")
        print((found.description or "It has not been judged.").replace("**", ""))
        if review_page:
            listing.save_review(registry, found, review_page)


@app.command()
def history(task: Tasks = None, out: Out = None) -> None:
    """List every verdict, approval, rejection and rollback, oldest first."""
    from sarship.promotion import listing

    with _registry() as registry:
        names = [listing.resolve_name(registry, task)] if task else registry.names()
        emit(listing.history_table(registry, names), out, ("policy", "gate", "data_hash", "commit"))


@app.command()
def approve(
    task: Task = None,
    version: Annotated[
        int | None, typer.Option(min=1, help="Default: the newest that is held.")
    ] = None,
    reason: Reason = "",
    force: Annotated[
        bool, typer.Option("--force", help="Promote one that the gate did not pass.")
    ] = False,
) -> None:
    """Promote a challenger that is held for review."""
    from sarship.promotion import decisions, listing

    with _registry(writing=True) as registry:
        name = listing.resolve_name(registry, task)
        event = decisions.approve(registry, name, version, reason, force, getpass.getuser())
        _update_project(registry, name)
    print(f"Champion: {name} version {event.version}")


@app.command()
def reject(
    task: Task = None,
    version: Annotated[
        int | None, typer.Option(min=1, help="Default: the newest that is held.")
    ] = None,
    reason: Reason = "",
) -> None:
    """Turn down a challenger that is held for review. The gate will not judge it again."""
    from sarship.promotion import decisions, listing

    with _registry(writing=True) as registry:
        name = listing.resolve_name(registry, task)
        event = decisions.reject(registry, name, version, reason, getpass.getuser())
        _update_project(registry, name)
    print(f"Rejected: {name} version {event.version}")


@app.command()
def rollback(
    task: Task = None,
    version: Annotated[
        int | None, typer.Option(min=1, help="Default: the champion before this one.")
    ] = None,
    reason: Reason = "",
) -> None:
    """Restore an earlier champion. The gate will not promote the deposed model again."""
    from sarship.promotion import decisions, listing

    with _registry(writing=True) as registry:
        name = listing.resolve_name(registry, task)
        event = decisions.rollback(registry, name, version, reason, getpass.getuser())
        _update_project(registry, name)
    print(f"Champion: {name} version {event.version}, in place of {event.champion_before}")


@app.command()
def export(
    task: Task = None,
    to: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder. Default: the model's name.")
    ] = None,
    version: Annotated[int | None, typer.Option(min=1, help="Default: the champion.")] = None,
    onnx: Annotated[bool, typer.Option(help="Also write it as ONNX, where it can be.")] = True,
) -> None:
    """Write a model as one folder that works without this project."""
    from sarship.portable.folder import export_version
    from sarship.promotion import listing

    with _registry() as registry:
        name = listing.resolve_name(registry, task)
        to = (to or Path(name)).resolve()
        number = export_version(registry, name, version, to, onnx)
    print(f"Wrote {name} version {number} to {to}")


@app.command("import")
def import_model(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="What `registry export` wrote.")],
    task: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: the task that it was trained on.")
    ] = None,
) -> None:
    """Make an exported model the first champion of a task."""
    from sarship.portable.folder import import_folder

    project = Project.here()
    with _registry(writing=True) as registry:
        name, version = import_folder(registry, project, folder, task, getpass.getuser())
        _update_project(registry, name)
    print(f"Champion: {name} version {version}")


def _update_project(registry: "Registry", name: str) -> None:
    from sarship.promotion.listing import refresh_review
    from sarship.promotion.todays_score import update_todays_score

    if project := Project.around():
        update_todays_score(registry, project, name)
        refresh_review(registry, project, name)


@contextmanager
def _registry(writing: bool = False) -> Iterator["Registry"]:
    from sarship.registry.tracking import connect, registry_lock

    project = Project.around()
    with (
        registry_lock(project) if project and writing else nullcontext(),
        connect(project, writing) as registry,
    ):
        yield registry
