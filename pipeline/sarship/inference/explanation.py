"""Why a model says what it says: its members' votes, what it looks at, and similar ships."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from sarship.files.atomic import write_text
from sarship.inference.model_choice import StoredModel
from sarship.inference.similar import similar_ships
from sarship.layout import Project
from sarship.provenance import provenance
from sarship.reports.page import band_pictures, picture_uri, render, thumbnails
from sarship.store.chips import read_chips
from sarship_models.chip import Chip
from sarship_models.predictor import Prediction, Predictor
from sarship_models.preprocessing import sea_values

log = logging.getLogger(__name__)
MAX_PICTURED = 40
PATCHES = 7  # along each side
HEAT_COLOUR = (240, 120, 0)
FAINTEST_DROP = 0.5  # in log odds: a smaller one is not drawn at full strength


def explain(
    model: StoredModel,
    prediction: Prediction,
    chips: pd.DataFrame,
    read: Callable[[pd.Index], Iterable[Chip]],
    project: Project | None,
    use_ais: bool,
    page: Path,
) -> pd.DataFrame:
    """Gives more columns for every chip, and writes a page about the first ones."""
    answers, classes = prediction.table(use_ais), np.array(prediction.classes)
    columns, votes = pd.DataFrame(index=chips.index), {}
    for member, chances in prediction.votes.items():
        if member != "size" or use_ais:
            has_say = np.isfinite(chances[:, 0])
            columns[f"{member}_vote"] = pd.Series(
                classes[chances.argmax(axis=1)], chips.index
            ).where(has_say)
            columns[f"{member}_confidence"], votes[member] = chances.max(axis=1), chances
    similar = similar_ships(model, prediction.features, project)
    columns["similar_ships"] = [" ".join(own["chip_id"]) for own in similar]
    shown = chips[:MAX_PICTURED]
    cards = []
    for i, (row, chip) in enumerate(zip(shown.itertuples(), read(shown.index), strict=True)):
        said = answers.iloc[i]
        heat = saliency(model.predictor, chip, prediction.classes.index(said["predicted"]))
        cards.append(
            {
                "chip_id": row.chip_id,
                "answer": said,
                "pictures": thumbnails(chip, row.polarisations),
                "saliency": _heat_picture(chip, heat),
                "votes": {name: own[i] for name, own in votes.items() if np.isfinite(own[i, 0])},
                "similar": _pictured(project, similar[i]),
            }
        )
    context: dict[str, Any] = {
        "model": model,
        "cards": cards,
        "total": len(chips),
        "classes": prediction.classes,
    }
    made = provenance(project, f"the chips from {chips['chip_id'].iloc[0]} on and {model.uri}")
    write_text(
        page, render("explanation.html", simulated=model.manifest.simulated, made=made, **context)
    )
    log.info("Wrote %s", page)
    return columns


def saliency(predictor: Predictor, chip: Chip, class_number: int) -> np.ndarray:
    """For each pixel, how far the class's log odds from the image fall if sea replaces its patch.

    This works for any model, and for an ensemble as a whole.
    """
    shape, rng = chip.bands[0].shape, np.random.default_rng(0)
    window = predictor.manifest.preprocessing
    spans = [
        min(n, window.size_px * window.pixel_m / m) if window.framing == "ground" else n
        for n, m in zip(shape, chip.pixel_m, strict=True)
    ]
    edges = [
        (n / 2 + np.linspace(-span, span, PATCHES + 1) / 2).round().astype(int)
        for n, span in zip(shape, spans, strict=True)
    ]
    patches = [(slice(*rows), slice(*cols)) for rows, cols in product(*map(pairwise, edges))]
    bands = {name: b for name in ("co_pol", "cross_pol") if (b := getattr(chip, name)) is not None}
    seas = {
        name: rng.choice(sea_values(np.nan_to_num(band)), shape) for name, band in bands.items()
    }

    def hidden(patch: tuple[slice, slice]) -> Chip:
        (covered := np.zeros(shape, bool))[patch] = True
        changes: dict[str, Any] = {n: np.where(covered, seas[n], b) for n, b in bands.items()}
        return replace(chip, **changes)

    chances = predictor.predict([chip, *map(hidden, patches)]).without_size[:, class_number]
    chances = chances.astype(float).clip(1e-6, 1 - 1e-6)
    odds, heat = np.log(chances / (1 - chances)), np.zeros(shape, np.float32)
    for patch, own in zip(patches, odds[1:], strict=True):
        heat[patch] = odds[0] - own
    return heat


def _heat_picture(chip: Chip, heat: np.ndarray) -> str:
    grey = band_pictures(chip)[0]
    share = 160 * heat.clip(0) / max(heat.max(), FAINTEST_DROP)
    mask = Image.fromarray(share.astype(np.uint8)).resize(grey.size)
    return picture_uri(
        Image.composite(Image.new("RGB", grey.size, HEAT_COLOUR), grey.convert("RGB"), mask)
    )


def _pictured(project: Project | None, ships: pd.DataFrame) -> list[dict[Any, Any]]:
    chips = read_chips(project.store, ships) if project else []
    return [
        row | {"pictures": thumbnails(chip, row["polarisations"])}
        for row, chip in zip(ships.to_dict("records"), chips, strict=True)
    ]
