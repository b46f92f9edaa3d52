"""Fills a template. Everything is escaped, and pictures and scripts go inside the page."""

import base64
import hashlib
import io
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from PIL import Image

from sarship_models.chip import Chip, to_db

THUMBNAIL_PX = 112
DISPLAY_RANGE_DB = 35
STATIC = Path(__file__).with_name("static")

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
    "count": lambda number, noun: f"{number:,} {noun}{'' if number == 1 else 's'}",
}
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}


def render(template: str, static: Sequence[str] = (), **context: Any) -> str:
    """`static` names the page's scripts and style sheets. The browser runs no other script."""
    scripts, styles = ([_static(n) for n in static if n.endswith(end)] for end in (".js", ".css"))
    digests = (base64.b64encode(hashlib.sha256(each.encode()).digest()) for each in scripts)
    allowed = " ".join(f"'sha256-{digest.decode()}'" for digest in digests) or "'none'"
    return _TEMPLATES.get_template(template).render(
        scripts=scripts, styles=styles, allowed_scripts=allowed, **context
    )


@cache
def _static(name: str) -> str:
    return (STATIC / name).read_text("utf-8")


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def picture_uri(picture: Image.Image) -> str:
    picture.save(file := io.BytesIO(), "jpeg", quality=80, optimize=True)
    return data_uri(file.getvalue(), "image/jpeg")


def band_pictures(chip: Chip) -> list[Image.Image]:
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
        size = np.rint(extent * min(THUMBNAIL_PX, max(band.shape)) / extent.max()).clip(1)
        pictures.append(picture.resize((int(size[0]), int(size[1])), Image.Resampling.BOX))
    return pictures


def band_names(chip: Chip, polarisations: str) -> list[str]:
    """Such as VV and VH, where the source says so."""
    names = polarisations.split("+")
    kinds = {"co-pol": (chip.co_pol, {"VV", "HH"}), "cross-pol": (chip.cross_pol, {"VH", "HV"})}
    return [
        next((name for name in names if name in usual), kind)
        for kind, (band, usual) in kinds.items()
        if band is not None
    ]


def thumbnails(chip: Chip, polarisations: str) -> dict[str, str]:
    """Each band's picture as a data URI, by the band's name."""
    uris = map(picture_uri, band_pictures(chip))
    return dict(zip(band_names(chip, polarisations), uris, strict=True))
