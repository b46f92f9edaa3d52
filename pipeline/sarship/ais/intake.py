"""The ais stage: each file under data/ais/ is cleaned once, into a folder under outputs/ais/."""

import logging
from functools import partial
from pathlib import Path

from sarship.ais.ledger import read_ledger
from sarship.hashing import short_hash
from sarship.layout import Project
from sarship.sources.cache import Cache, code_hash, publish, signature
from sarship.sources.tree import Tree, on_disk

log = logging.getLogger(__name__)


def clean_ais(project: Project) -> None:
    cache, entries = Cache(project.state / "ais", code_hash("ais")), {}
    if (project.data / "ais").is_dir():
        tree = on_disk(project.data / "ais", "data/ais")
        for file in tree.without_documentation():
            alone = tree.only("", [file])
            entries[short_hash(file)] = cache.entry(signature(alone), partial(_clean, alone, file))
    publish(entries, project.ais)
    cache.prune()


def project_spools(project: Project) -> list[Path]:
    return sorted(project.ais.glob("*/"), key=lambda spool: read_ledger(spool).file)


def _clean(tree: Tree, file: str, folder: Path) -> None:
    from sarship.ais.spool import find_repeats, write_spool  # late: loads Polars

    write_spool(tree, file, folder)
    find_repeats([folder])
    log.info("%s", read_ledger(folder).error or read_ledger(folder).sentence())
