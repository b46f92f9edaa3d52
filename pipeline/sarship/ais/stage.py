"""The ais stage: each AIS file is cleaned once, into a partition under outputs/ais/."""

import logging
from functools import partial
from pathlib import Path

from sarship.ais.discovery import AisFile
from sarship.ais.statistics import read_statistics
from sarship.files.cache import Cache, publish, signature
from sarship.files.tree import Tree
from sarship.hashing import files_hash, short_hash
from sarship.layout import Project

log = logging.getLogger(__name__)
DIGEST = "digest.txt"  # of a partition's other files


def clean_ais(project: Project, files: list[AisFile]) -> None:
    cache, entries = Cache(project.state / "ais", "ais"), {}
    for tree, file in files:
        key = signature(tree.only("", [file]))
        entries[short_hash(tree.path(file))] = cache.entry(key, partial(_clean, tree, file))
    publish(entries, project.ais)
    cache.prune()


def project_partitions(project: Project) -> list[Path]:
    return sorted(project.ais.glob("*/"), key=lambda partition: read_statistics(partition).file)


def _clean(tree: Tree, file: str, folder: Path) -> None:
    from sarship.ais.partitions import find_repeats, write_partition  # late: loads Polars

    write_partition(tree, file, folder)
    find_repeats([folder])
    (folder / DIGEST).write_text(files_hash(folder.iterdir()))
    stats = read_statistics(folder)
    if not stats.error:  # an error is raised by `scan`, and in a project goes into the report
        log.info("%s", "\n".join([stats.sentence(), *stats.concerns()]))
