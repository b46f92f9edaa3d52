"""Gives each group of near-copies the identity of its earliest chip, and so that chip's split.

Which chip came first cannot be told from data/. So it is recorded in a file that git keeps, and
a clone of the project makes the same splits.
"""

import logging
from pathlib import Path

import pandas as pd
from scipy.cluster.hierarchy import DisjointSet

from sarship.dataset.copy_search import linked_chips
from sarship.dataset.identity import has_mmsi, ship_ids
from sarship.layout import Project
from sarship.tables.reading import file_content, read_table
from sarship.tables.writing import write_table

log = logging.getLogger(__name__)
RECORDED = ["pixel_hash", "original", "ship"]


def with_copy_groups(chips: pd.DataFrame, searched: pd.Series, project: Project) -> pd.DataFrame:
    """Adds `original`, the pixel hash of a group's earliest chip, and passes on its identity."""
    own = chips[searched].sort_values("pixel_hash")
    record = _read_record(project.near_copies)
    links = [
        *linked_chips(own, project),
        *zip(record["pixel_hash"], record["original"], strict=True),
    ]
    found = _groups(own, links, record, _hashes_in_use(project))
    if len(found):
        log.info("Near-copies of other chips: %d.", len(found) - found["original"].nunique())
    # Rows of chips that have left stay, so that such a chip returns to its group.
    updated = pd.concat([found[RECORDED], record]).drop_duplicates("pixel_hash")
    updated = updated.sort_values(["original", "pixel_hash"], ignore_index=True)
    if updated.to_numpy().tolist() != record.to_numpy().tolist():
        write_table(updated, project.near_copies)

    chips = chips.assign(original=chips["pixel_hash"])
    columns = ["original", "ship", "ships"]
    chips.loc[found.index, columns] = found[columns]
    return chips


def _groups(
    chips: pd.DataFrame, links: list[tuple[str, str]], record: pd.DataFrame, in_use: pd.Series
) -> pd.DataFrame:
    """`RECORDED` and `ships` for the chips that are in a group, under their own index."""
    components = DisjointSet(name for link in links for name in link)
    for link in links:
        components.merge(*link)
    members = chips.loc[
        chips["pixel_hash"].isin(list(components)), ["pixel_hash", "ship", "ships", "time"]
    ]
    # An original that has left data/ still decides the split of its copies.
    departed = record[~record["original"].isin(members["pixel_hash"])]
    departed = departed[["original", "ship"]].rename(columns={"original": "pixel_hash"})
    candidates = pd.concat([members, departed], ignore_index=True)
    candidates = candidates.assign(
        group=[components[name] for name in candidates["pixel_hash"]],
        unrecorded=~candidates["pixel_hash"].isin(record["original"]),
        new=~candidates["pixel_hash"].isin(in_use),
        anonymous=~has_mmsi(candidates),
    )
    order = ["unrecorded", "new", "anonymous", "time", "pixel_hash"]
    first = candidates.sort_values(order).drop_duplicates("group").set_index("group")
    # A chip whose only copy left before it was recorded is in no group.
    members = members[
        candidates.duplicated("group", keep=False).to_numpy()[: len(members)]
        | members["pixel_hash"].isin(record["pixel_hash"])
    ]
    group = pd.Series([components[name] for name in members["pixel_hash"]], members.index, "str")

    # Every MMSI in a group stays with it, so that the audit sees that ship in no other split.
    ids = ship_ids(members)
    mmsis = ids[ids.astype("str").str.isdigit()]
    named: dict[str, set[str]] = {}
    for name, mmsi in zip(group[mmsis.index], mmsis, strict=True):
        named.setdefault(name, set()).add(mmsi)
    ship = first["ship"].reindex(group).tolist()
    ships = [
        " ".join([own, *sorted(named.get(name, set()) - {own})])
        for own, name in zip(ship, group, strict=True)
    ]
    original = first["pixel_hash"].reindex(group).tolist()
    return members[["pixel_hash"]].assign(original=original, ship=ship, ships=ships).astype("str")


def _hashes_in_use(project: Project) -> pd.Series:
    """The chips that the last run put in a split."""
    tables = [
        pd.read_parquet(file, columns=["pixel_hash"], filters=[("set_aside", "==", "")])
        for file in project.split("any").parent.glob("*/chips.parquet")
    ]
    return pd.concat(tables)["pixel_hash"] if tables else pd.Series(dtype="str")


def _read_record(path: Path) -> pd.DataFrame:
    rows = (
        read_table(file_content(path), str(path), RECORDED, RECORDED).rows if path.exists() else []
    )
    return pd.DataFrame([row.cells for row in rows], columns=RECORDED, dtype="str")
