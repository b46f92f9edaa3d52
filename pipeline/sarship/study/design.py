"""The rows of each study: what is trained, on what, and what the paper reports for it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from ruamel.yaml import YAML

from sarship.dataset.split import SplitSummary
from sarship.layout import Project
from sarship.project.create import preset_changes
from sarship.project.templates import TEMPLATE
from sarship.settings.file import read_params
from sarship.settings.schema import Model, Params, Split, Task
from sarship_models.errors import SarshipError

PUBLISHED = YAML(typ="safe").load(Path(__file__).with_name("published.yaml"))
ABLATED_TASK = "opensarship-6"
SPLIT_TITLES = {"chip": "random", "ship": "by ship"}


@dataclass(frozen=True)
class Row:
    group: str
    name: str
    data: str  # the project's task that it starts from
    task: Task | None  # None if the project lacks it
    split: Split
    model: Model
    left_out: str = ""  # a class that is only tested on
    published: float | None = None
    published_chips: dict[str, int] = field(default_factory=dict)


def papers(project: Project, params: Params, task: str | None) -> Iterator[Row]:
    """Each paper's tables under both splits, and sarnet on the same chips and splits.

    A task that is in neither paper gets each protocol, with nothing published beside it.
    """
    entries = [e for e in PUBLISHED["papers"] if e["data"] in ([task] if task else params.tasks)]
    own = task or _default_task(project, params)
    others = [{"family": f, "name": "all chips", "data": own} for f in PUBLISHED["protocols"]]
    for entry in entries or others:
        for by in SPLIT_TITLES:
            row = _row(params, entry, entry["data"], by)
            group = f"{row.data}, {row.name}, as in {row.group}'s paper"
            yield replace(row, group=group, name=row.group)
            sarnet = _own_model(params, "sarnet")
            yield Row(group, "sarnet", row.data, row.task, row.split, sarnet)


def ablations(project: Project, params: Params, task: str | None) -> Iterator[Row]:
    task = task or _default_task(project, params)
    for entry in PUBLISHED["ablations"]:
        yield _row(params, entry, entry.get("data", task), "ship")


def open_set(project: Project, params: Params, task: str | None) -> Iterator[Row]:
    """The project's own models, as they are set."""
    task, published = task or _default_task(project, params), PUBLISHED["open-set"]
    if len(classes := SplitSummary.read(project.split(task)).classes) < 3:
        raise SarshipError(f"{task} has under three classes to train, so none can be left out.")
    for name, model in params.models.items():
        same = (model.network.family, task) == (published["family"], published["data"])
        for each in classes:
            settings = params.tasks[task], params.split, model.for_task(task)
            yield Row(name, each, task, *settings, each, published["auroc"] if same else None)


STUDIES = {"papers": papers, "ablations": ablations, "open-set": open_set}


def at_full_size(params: Params, family: str) -> bool:
    """Whether the project's network of this family is the published one."""
    own, standard = (_own_model(each, family).network for each in (params, _standard()))
    return own.untrained() == standard.untrained()


def changed[T: BaseModel](settings: T, changes: dict[str, Any]) -> T:
    return settings.model_validate(settings.model_dump() | changes)


def _row(params: Params, entry: dict[str, Any], data: str, by: str) -> Row:
    family, paper = entry["family"], preset_changes("paper")
    protocol, model = PUBLISHED["protocols"][family], _own_model(params, family)
    network = model.network.model_dump() | entry.get("network", {})
    if not at_full_size(params, family):
        network |= entry.get("small", {})
    if "backbone" in entry.get("network", {}):
        # A weights file is for one backbone alone.
        network["pretrained"] = bool(network["pretrained"])
    model = changed(model, paper["models"][family] | {"network": network}).for_task(data)
    model = changed(model, entry.get("model", {}))
    split = changed(params.split, paper["split"] | protocol["split"] | {"by": by})
    task = changed(params.tasks[data], entry.get("task", {})) if data in params.tasks else None
    known = entry.get("accuracy") if data == entry.get("data", ABLATED_TASK) else None
    published = known and round(known / 100, 4)
    about = protocol["title"], entry["name"], data
    return Row(*about, task, split, model, "", published, entry.get("chips", {}))


def _own_model(params: Params, family: str) -> Model:
    models = [*params.models.values(), *_standard().models.values()]
    return next(model for model in models if model.network.family == family)


@cache
def _standard() -> Params:
    return read_params(TEMPLATE / "params.yaml")


def _default_task(project: Project, params: Params) -> str:
    usable = [task for task in params.tasks if not SplitSummary.read(project.split(task)).skipped]
    if not usable:
        raise SarshipError("No task has enough ships to train. `sarship run` says why.")
    return ABLATED_TASK if ABLATED_TASK in usable else usable[0]
