"""Fetched scenes. Each is a folder in data/fetched/ with the result of its search, and no image.

`reference.json` says where the image was read, and how it was searched. A scene that is searched
again is stored beside the old folder, as `<name>~2` and so on, and the last is used.
"""

import json
from collections.abc import Collection
from datetime import datetime
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ValidationError

from sarship.files.atomic import write_text
from sarship.layout import Project
from sarship.scenes.search_key import search_key
from sarship.settings.schema import Scan
from sarship_models.errors import SarshipError, check_format

FORMAT = 1
REFERENCE = "reference.json"


class Asset(BaseModel):
    address: str  # without its query, which may hold a signature
    size: int | None = None
    checksum: str | None = None  # the catalogue's, as a multihash
    is_signed: bool = False  # whether the catalogue gave a query


class Product(BaseModel):
    """A Sentinel-1 GRD product in a catalogue."""

    name: str
    item: str  # its id there
    take: str  # the satellite and data take, which all products of one pass share
    start: datetime
    stop: datetime
    # By their paths in a product folder. Sorted, since Airflow's database reorders keys.
    assets: Annotated[dict[str, Asset], AfterValidator(lambda each: dict(sorted(each.items())))]


class Reference(BaseModel):
    format: int = FORMAT
    catalogue: str
    collection: str
    product: Product
    area: str  # a hash of the area that was searched
    outline: str  # of that area, as WKT
    search: str  # of `search_key`
    verified: list[str] = []  # the assets that were read whole, and fitted their checksums
    files: dict[str, int] = {}  # the size of each other file in the folder
    digest: str = ""  # of those files

    @classmethod
    def read(cls, folder: Path) -> "Reference":
        try:
            fields = json.loads((folder / REFERENCE).read_bytes())
            check_format(fields.get("format"), FORMAT, str(folder))
            reference = cls.model_validate(fields)
            if any((folder / f).stat().st_size != size for f, size in reference.files.items()):
                raise ValueError("a file has changed")
        except (OSError, ValueError, ValidationError) as error:
            raise SarshipError(
                f"{folder} is not a whole fetched scene. Restore it with `dvc checkout data.dvc`, "
                "or remove it and fetch it again."
            ) from error
        return reference


def version_of(folder_name: str) -> int:
    number = folder_name.partition("~")[2]
    return int(number) if number.isdigit() else 1


def fetched_scenes(project: Project) -> dict[str, Reference]:
    """The last folder of each product, by the folder's name."""
    names = sorted(folder.name for folder in project.fetched.glob("[!.]*/"))
    last = {name.partition("~")[0]: name for name in sorted(names, key=version_of)}
    return {name: Reference.read(project.fetched / name) for name in sorted(last.values())}


def list_fetched(project: Project, settings: Scan, delivered: Collection[str]) -> None:
    """For the later stages. A product that was also delivered whole is taken from the delivery."""
    scenes = {
        name: reference
        for name, reference in fetched_scenes(project).items()
        if reference.product.name not in delivered
    }
    key = search_key(settings)
    days = sorted(
        f"{each.product.start:%Y-%m-%d}" for each in scenes.values() if each.search != key
    )
    concerns = [
        f"{len(days):,} fetched scenes were searched with other `scan` settings, or by an earlier "
        f"detector. To search them again: sarship fetch --from {days[0]} --to {days[-1]}"
        for _ in days[:1]
    ]
    listing = {"scenes": {name: each.digest for name, each in scenes.items()}, "concerns": concerns}
    write_text(project.fetched_in_use, json.dumps(listing, indent=2))


def fetched_concerns(project: Project) -> list[str]:
    listing = project.fetched_in_use
    return json.loads(listing.read_bytes())["concerns"] if listing.is_file() else []
