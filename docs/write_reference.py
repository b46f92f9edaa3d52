"""Writes params.md and commands.md from the code: python docs/write_reference.py"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import typer
from pydantic import BaseModel

from sarship.cli import app
from sarship.settings import schema
from sarship_models.networks import options

SECTIONS = {
    "tasks.<name>": schema.Task,
    "fetch": schema.Fetch,
    "scan": schema.Scan,
    "quality": schema.Quality,
    "split": schema.Split,
    "models.<name>": schema.Model,
    **{f"models.<name>.network, with family: {f}": options.options_of(f) for f in options.FAMILIES},
    "compute": schema.Compute,
    "gate": schema.Gate,
    "nightly": schema.Nightly,
    "plugins": schema.Plugins,
}
PARAMS = """# params.yaml

`params.yaml` is a project's only configuration, and an unknown key in it is an error. The names of
tasks, models and classes may hold lower-case letters, digits, `-` and `_`. Addresses and secrets
come from the environment, under each tool's own names, such as `MLFLOW_TRACKING_URI`.

A default applies where a key is left out. The [presets](models.md#presets) set other values.
"""
COMMANDS = """# Commands

A command prints its table, unless `--out` names a file. A missing value is an empty cell, and times
are ISO 8601 in UTC. Messages go to standard error, and a command that fails exits with a status
other than 0. `sarship --version` prints the installed version.
"""


def table(section: type[BaseModel]) -> str:
    lines = ["| key | default | meaning |", "|---|---|---|"]
    for name, field in section.model_fields.items():
        if name == "family":
            continue
        default = "required" if field.is_required() else f"`{json.dumps(field.default)}`"
        meaning = field.description or options.BackboneOptions.model_fields[name].description
        if get_origin(field.annotation) is Literal:
            meaning += f" One of {', '.join(f'`{each}`' for each in get_args(field.annotation))}."
        lines.append(f"| `{name}` | {default.replace(chr(34), '')} | {meaning} |")
    return "\n".join(lines)


def commands(command: Any, name: str) -> Iterator[str]:
    if hasattr(command, "commands"):
        for word, each in command.commands.items():
            yield from () if each.hidden else commands(each, f"{name} {word}")
        return
    context = command.context_class(command)
    usage = re.sub(
        r"[{}]|(?<=\.\.\.})\.\.\.", "", " ".join(command.collect_usage_pieces(context)[1:])
    )
    yield f"\n## `{f'{name} {usage}'.strip()}`\n\n{command.help}\n"
    if records := list(filter(None, (each.get_help_record(context) for each in command.params))):
        yield "\n" + "".join(
            f"- `{key.removesuffix(' <list[Path]>')}` {text}".strip() + "\n"
            for key, text in records
        )


def pages() -> dict[str, str]:
    return {
        "params.md": PARAMS + "".join(f"\n## `{n}`\n\n{table(s)}\n" for n, s in SECTIONS.items()),
        "commands.md": COMMANDS + "".join(commands(typer.main.get_command(app), "sarship")),
    }


if __name__ == "__main__":
    for file, text in pages().items():
        Path(__file__).with_name(file).write_text(text, encoding="utf-8")
