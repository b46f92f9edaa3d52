"""Classifies chips with a named model, or with the champion that fits them."""

import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from sarship.dataset.labels import classes_of
from sarship.layout import MODEL_FILES, Project
from sarship.settings.file import read_params
from sarship.store import read_chips
from sarship.training.record import TrainingRecord
from sarship_models.errors import SarshipError
from sarship_models.manifest import FILE, Manifest

log = logging.getLogger(__name__)


def predict_chips(
    chips: pd.DataFrame, store: Path, model: str | None, use_ais: bool
) -> pd.DataFrame:
    """A row for each chip. One that the model cannot take has its reason under `problem`."""
    with tempfile.TemporaryDirectory(prefix="sarship-") as scratch:
        project = Project.around(Path.cwd())
        candidates = (
            [_named(model, project, Path(scratch))] if model else _champions(project, Path(scratch))
        )
        title, folder, problems = _best_fit(list(candidates), chips, store)
        from sarship_models.predictor import Predictor

        predictor, accepted = Predictor.load(folder), chips[problems == ""]
        log.info(
            "Classifying with %s%s.",
            title,
            ", trained on simulated data" * predictor.manifest.simulated,
        )
        answers = (
            predictor.predict(read_chips(store, accepted)).table(use_ais).set_index(accepted.index)
        )
        label = classes_of(chips, TrainingRecord.read(folder).task)
    table = pd.DataFrame(
        {"chip_id": chips["chip_id"], "label": label.mask(label == "", chips["label"])}
    )
    table = table.join(answers.astype({"unfamiliar": "boolean"}))
    return table.assign(model=title, file=chips["file"], problem=problems)


def _best_fit(
    candidates: list[tuple[str, Path]], chips: pd.DataFrame, store: Path
) -> tuple[str, Path, pd.Series]:
    """The first model that takes the most chips. A simulated one comes after any real one."""
    fits = []
    for title, folder in candidates:
        manifest = Manifest.read(folder)
        problems = _problems(manifest, chips, store)
        fits.append((((problems == "").sum(), not manifest.simulated), title, folder, problems))
    (accepted, _), title, folder, problems = max(fits, key=lambda fit: fit[0])
    if not accepted:
        first = chips.index[chips["problem"] == ""][0]
        causes = [f"{title}: {problems[first]}" for _, title, _, problems in fits]
        raise SarshipError("\n".join([f"No model fits {chips.at[first, 'file']}.", *causes]))
    return title, folder, problems


def _problems(manifest: Manifest, chips: pd.DataFrame, store: Path) -> pd.Series:
    problems, readable = chips["remedy"].copy(), chips[chips["problem"] == ""]
    problems[readable.index] = [
        f"The chip is from {sensor}, and the model reads {manifest.sensor}."
        if sensor != manifest.sensor
        else manifest.refusal(chip) or ""
        for sensor, chip in zip(readable["sensor"], read_chips(store, readable), strict=True)
    ]
    return problems


def _named(model: str, project: Project | None, scratch: Path) -> tuple[str, Path]:
    folder = Path(model)
    if not folder.is_dir():
        if ":" not in model:
            raise SarshipError(
                f"{model} is no folder. Name one, or a URI such as models:/sentinel1@champion."
            )
        from sarship.registry.tracking import connect

        with connect(project) as registry:
            folder = registry.fetch_uri(model, scratch)
    return model, folder if (folder / FILE).is_file() else folder / MODEL_FILES


def _champions(project: Project | None, scratch: Path) -> Iterator[tuple[str, Path]]:
    from sarship.registry.tracking import CHAMPION, connect, registered_name

    with connect(project) as registry:
        tasks = read_params(project.params).tasks if project else registry.names()
        names = [registered_name(task, simulated) for task in tasks for simulated in (False, True)]
        champions = {name: v for name in names if (v := registry.aliases(name).get(CHAMPION))}
        if not champions:
            raise SarshipError(
                "No task has a champion yet. Run `sarship run`, see `sarship registry list`, "
                "or name a model with --model."
            )
        for name, version in champions.items():
            yield f"models:/{name}/{version}", registry.fetch(name, version, scratch, MODEL_FILES)
