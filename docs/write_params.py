"""Writes docs/params.md from the schema: python docs/write_params.py"""

import json
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic import BaseModel

from sarship.settings import schema
from sarship_models.networks import options

SECTIONS = {
    "tasks.<name>": schema.Task,
    "scan": schema.Scan,
    "quality": schema.Quality,
    "split": schema.Split,
    "models.<name>": schema.Model,
    **{f"models.<name>.network, with family: {f}": options.options_of(f) for f in options.FAMILIES},
    "compute": schema.Compute,
    "gate": schema.Gate,
    "nightly": schema.Nightly,
}
INTRODUCTION = """# params.yaml

The project's only configuration. An unknown key is an error. Task, model and class names hold
lower-case letters, digits, `-` and `_`. Addresses and secrets come from the environment, under
each tool's own names, such as `MLFLOW_TRACKING_URI`.

A default applies where a key is left out; the presets set others. This page is written from the
schema by `python docs/write_params.py`.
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


def page() -> str:
    return INTRODUCTION + "".join(f"\n## `{name}`\n\n{table(s)}\n" for name, s in SECTIONS.items())


if __name__ == "__main__":
    Path(__file__).with_name("params.md").write_text(page(), encoding="utf-8")
