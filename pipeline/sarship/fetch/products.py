"""From a catalogue's items to Sentinel-1 products, with each part of a pass in only one of them."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urljoin

import shapely

from sarship.fetch.area import Area
from sarship.fetch.catalogues import Item
from sarship.scenes.fetched import Asset, Product
from sarship.sentinel1 import POLARISATIONS, SENTINEL1_NAME
from sarship_models.errors import SarshipError

ARCHIVE = "product.zip"
MIN_NEW_SHARE = 0.02


@dataclass(frozen=True)
class Offer:
    product: Product
    footprint: Area
    preference: tuple[bool, bool, str]  # the greatest is taken


def image_path(polarisation: str) -> str:
    return f"measurement/s1-{polarisation}.tiff"


def offer_of(item: Item) -> Offer:
    facts, assets = item["properties"], {k.lower(): v for k, v in item.get("assets", {}).items()}
    # An id may lack the last part of the product's name, which tells reprocessings apart.
    texts = [
        facts.get("s1:product_identifier", ""),
        item["id"],
        *(a["href"] for a in assets.values()),
    ]
    names = list(filter(None, map(SENTINEL1_NAME.search, texts)))
    if not names or (name := max(names, key=lambda found: len(found[0])))["product"] != "GRD":
        raise SarshipError(f"{item['id']} is not a Sentinel-1 GRD product.")
    start, stop = (
        _in_utc(facts.get(key) or name[part])
        for key, part in (("start_datetime", "start"), ("end_datetime", "stop"))
    )
    base = next((link["href"] for link in item.get("links", []) if link["rel"] == "self"), "")
    product = Product(
        name=name[0],
        item=item["id"],
        take=f"{name['mission']}_{name['take']}",
        start=start,
        stop=stop,
        assets=_files(
            item["id"], {key: _asset(each, base) for key, each in assets.items()}, assets
        ),
    )
    processed = ("s1:processing_datetime", "processing:datetime", "created", "updated")
    newest = next(filter(None, map(facts.get, processed)), "")
    preference = name["polarisation"][0] == "D", "_GRDM_" not in name[0], newest
    if not item.get("geometry"):
        raise SarshipError(f"{item['id']} has no footprint.")
    return Offer(product, Area.of_geometry(item["geometry"]), preference)


def without_repeats(offers: Iterable[Offer], held: Iterable[Product]) -> list[Offer]:
    """The offers that show a stretch of their pass that no held or better product shows."""
    covered: dict[str, shapely.Geometry] = defaultdict(shapely.Polygon)
    for product in held:
        covered[product.take] |= _stretch(product)
    chosen = []
    for offer in sorted(offers, key=lambda o: (o.preference, o.product.name), reverse=True):
        own, take = _stretch(offer.product), offer.product.take
        if (own - covered[take]).area > MIN_NEW_SHARE * own.area:
            covered[take] |= own
            chosen.append(offer)
    return sorted(chosen, key=lambda offer: (offer.product.start, offer.product.name))


def _stretch(product: Product) -> shapely.Geometry:
    start = product.start.timestamp()
    return shapely.box(start, 0, max(product.stop.timestamp(), start + 1), 1)


def _in_utc(text: str) -> datetime:
    time = datetime.fromisoformat(text)
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def _asset(fields: dict[str, Any], base: str) -> Asset:
    address, _, query = urljoin(base, fields["href"]).partition("?")
    size, checksum = fields.get("file:size"), fields.get("file:checksum")
    return Asset(address=address, size=size, checksum=checksum, is_signed=bool(query))


def _files(item: str, assets: dict[str, Asset], listed: dict[str, Any]) -> dict[str, Asset]:
    """The files that a search needs, under the paths that the reader of products expects."""
    files: dict[str, Asset] = {}
    for polarisation in (each for each in POLARISATIONS if each in assets):
        image = assets[polarisation]
        folder, name = posixpath.split(image.address)
        annotations, stem = f"{posixpath.dirname(folder)}/annotation", posixpath.splitext(name)[0]
        # Where `schema-product-vv` is the report on interference, the annotation is not listed.
        annotation = assets.get(f"schema-product-{polarisation}")
        if not annotation or posixpath.basename(annotation.address).startswith("rfi-"):
            annotation = Asset(address=f"{annotations}/{stem}.xml")
        if not files:
            files[f"annotation/s1-{polarisation}.xml"] = annotation
        files[f"annotation/calibration/calibration-s1-{polarisation}.xml"] = assets.get(
            f"schema-calibration-{polarisation}",
            Asset(address=f"{annotations}/calibration/calibration-{stem}.xml"),
        )
        files[image_path(polarisation)] = image
    for key, asset in assets.items():
        if not files and (
            listed[key].get("type") == "application/zip" or asset.address.endswith(".zip")
        ):
            files[ARCHIVE] = asset
    if not files:
        raise SarshipError(f"{item} has no asset named after a polarisation, and no zip.")
    if not all(
        each.address.startswith(("http://", "https://", "s3://")) for each in files.values()
    ):
        raise SarshipError(f"{item} has an asset that is neither on HTTP nor on S3.")
    return files
