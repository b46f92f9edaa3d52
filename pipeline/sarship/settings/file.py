"""Reads and edits params.yaml, keeping its comments."""

import re
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML, YAMLError

from sarship.files.atomic import replacing
from sarship.layout import Project
from sarship.plugins import advertised
from sarship.settings.schema import FORMAT, MODULE, Params
from sarship_models.errors import SarshipError, check_format
from sarship_models.networks.options import FAMILIES, options_of


def read_params(path: Path) -> Params:
    try:
        fields = YAML(typ="safe", pure=True).load(path)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        cause = getattr(error, "problem", "it is not UTF-8 text")
        raise SarshipError(f"{path.name}{where}: {cause}. Mend the YAML there.") from error
    if not isinstance(fields, dict):
        raise SarshipError(f"{path.name} holds no settings. Restore it with `git checkout`.")
    check_format(fields.get("format"), FORMAT, path.name)
    try:
        params = Params.model_validate(fields)
    except ValidationError as error:
        lines = [f"{path.name}: {_explain(fault)}" for fault in error.errors()]
        raise SarshipError("\n".join(lines)) from error
    if not Project(path.parent).is_job:  # a worker gets its network's code with its inputs
        _check_families(params, path.name)
    return params


def _check_families(params: Params, file: str) -> None:
    for name, model in params.models.items():
        if (family := model.network.family) in FAMILIES or re.fullmatch(rf"{MODULE}:\w+", family):
            continue
        if family not in advertised("networks"):
            known = ", ".join([*FAMILIES, *advertised("networks")])
            raise SarshipError(
                f"{file}: `models.{name}.network`: `family` must be one of {known}, or your own, "
                "as in `plugins.mine:MyOptions`."
            )


def _explain(fault: ErrorDetails) -> str:
    steps = [str(step) for step in fault["loc"] if step != "[key]"]
    key = ".".join(steps)
    if fault["type"] == "extra_forbidden":
        schema = Params.model_json_schema()
        known = {k for part in (schema, *schema["$defs"].values()) for k in part["properties"]}
        known |= {k for family in FAMILIES for k in options_of(family).model_fields}
        close = get_close_matches(steps[-1], known - {steps[-1]}, n=1)
        return f"unknown key `{key}`. " + (f"Did you mean `{close[0]}`?" if close else "Remove it.")
    if fault["type"] == "missing":
        return f"`{key}` is missing. Add it."
    if fault["type"] == "string_pattern_mismatch" and steps[0] == "plugins":
        return f"`{key}` is no module's name. For plugins/mine.py, write `plugins.mine`."
    if fault["type"] == "string_pattern_mismatch":
        return f"`{key}` is not a usable name. Use lower-case letters, digits, - and _."
    value = "" if isinstance(fault["input"], dict) else f" is {fault['input']!r}"
    return f"`{key}`{value}: {fault['msg'].removeprefix('Value error, ')}."


def round_trip_yaml() -> YAML:
    yaml = YAML()
    yaml.width = 100
    yaml.preserve_quotes = True
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.representer.add_representer(
        type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    return yaml


def update_params(path: Path, changes: dict[str, Any]) -> None:
    """Merge `changes` into the file, key by key."""
    yaml = round_trip_yaml()
    document = yaml.load(path)
    _merge(document, changes)
    with replacing(path) as partial:
        yaml.dump(document, partial)


def _merge(into: Any, changes: dict[str, Any]) -> None:
    for key, value in changes.items():
        if value and isinstance(value, dict) and into.get(key):
            _merge(into[key], value)
        else:
            into[key] = value
