"""Fills a template. Everything is escaped, and pictures go inside the page."""

import base64
import io
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from PIL import Image

from sarship_models.chip import Chip, to_db

THUMBNAIL_PX = 112
DISPLAY_RANGE_DB = 35

_TEMPLATES = Environment(
    loader=PackageLoader("sarship.reports"),
    autoescape=select_autoescape(["html"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "score": "{:.3f}".format,
    "percent": "{:.0%}".format,
    "points": lambda value: f"{100 * value:+.1f}",
    "thousands": "{:,}".format,
}


def render(template: str, **context: Any) -> str:
    return _TEMPLATES.get_template(template).render(**context)


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def thumbnails(chip: Chip) -> list[str]:
    """A picture of each band, in its shape on the ground."""
    pictures = []
    for band in chip.bands:
        grey = band.astype(float)
        if chip.radiometry != "stretched":
            db = to_db(np.nan_to_num(band, posinf=0), chip.radiometry)
            measured = db[db > db.min()]
            floor = np.median(measured) - 5 if measured.size else db.min()
            grey = 255 * (db - floor) / DISPLAY_RANGE_DB
        picture = Image.fromarray(grey.clip(0, 255).astype(np.uint8))
        extent = np.array(band.shape[::-1]) * chip.pixel_m[::-1]
        size = np.maximum(1, np.rint(extent * THUMBNAIL_PX / extent.max())).astype(int)
        file = io.BytesIO()
        picture.resize((size[0], size[1]), Image.Resampling.BOX).save(file, "png")
        pictures.append(data_uri(file.getvalue(), "image/png"))
    return pictures
