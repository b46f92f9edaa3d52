"""Keeps a command's output from replacing its input, or anything else that cannot be remade."""

from collections.abc import Iterable
from pathlib import Path

from sarship.layout import Project
from sarship_models.errors import SarshipError

CHIP_TABLES = ("labels.csv", "meta.csv")


def refuse_to_replace(out: Path | None, inputs: Iterable[Path | str | None] = ()) -> None:
    """`inputs` are files, and folders of which every file is read."""
    if out is None or not out.exists():
        return
    read = [Path(each) for each in inputs if each]
    if project := Project.around(out.parent) or Project.around():
        read += [project.data, project.near_copies.parent]
    # Both as it is named and as it resolves, since either the file or a folder may be a link.
    places = {out.resolve(), out.parent.resolve() / out.name}
    is_read = any(
        out.samefile(each) or any(place.is_relative_to(each.resolve()) for place in places)
        for each in read
        if each.exists()
    )
    if is_read or out.name.casefold() in CHIP_TABLES:
        raise SarshipError(f"Writing {out} would replace a file that sarship reads. Name another.")


def check_page(page: Path | None) -> Path | None:
    if page and page.exists() and page.suffix.lower() not in (".html", ".htm"):
        raise SarshipError(f"{page} exists, and is no web page. Name a file that ends in .html.")
    return page
