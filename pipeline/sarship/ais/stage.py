"""The ais stage: each AIS file is cleaned once, into a partition under outputs/ais/."""

import hashlib
import logging
from functools import partial
from pathlib import Path

from ruamel.yaml import YAML

from sarship.ais.discovery import AisFile, ais_files_in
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


def borrow_cleaned(project: Project) -> bool:
    """DVC does not give an experiment's folder the cleaned AIS, since that is not in its cache."""
    if not (home := project.home) or home == project or not (home.root / "dvc.lock").is_file():
        return False
    facts = (project.inventory / "ais.json").read_bytes()
    stages = YAML(typ="safe").load(home.root / "dvc.lock")["stages"]
    if stages.get("ais", {}).get("deps", [{}])[0].get("md5") != hashlib.md5(facts).hexdigest():
        return False
    # The scoring DAG may have cleaned newer files since.
    files = {short_hash(tree.path(file)) for tree, file in ais_files_in(project)}
    if not all((home.ais / name).is_dir() for name in files):
        return False
    listed = (home.ais / "contents.txt").read_text().split() if files else []
    publish({name: home.ais / name for name in listed if name in files}, project.ais)
    return True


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
