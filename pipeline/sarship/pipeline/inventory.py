"""The inventory stage: a small file for each other stage, with what DVC cannot see for itself.

That is the stage's version, the part of data/ that it reads, and what else on this machine changes
its result. DVC cannot depend on a part of data/ directly, since any part may be absent.
"""

import json
from collections import defaultdict
from functools import partial
from pathlib import Path

from sarship.files.atomic import write_text
from sarship.files.cache import Cache
from sarship.files.tree import can_read_rar
from sarship.hashing import short_hash
from sarship.layout import DATA_TABLE, FETCHED, Project
from sarship.plugins import find_plugins
from sarship.scenes.search_key import scan_settings, search_key
from sarship.settings.schema import Params
from sarship.settings.selection import Selection
from sarship.training.own_network import network_of
from sarship.training.pretrained import pretrained_hash
from sarship.versions import STAGE_VERSIONS
from sarship_models.networks.options import OwnOptions

# The folders and tables directly under data/ that each stage reads. `ingest` gets all others.
READS = {
    "ais": ["ais"],
    "detect": ["scenes", FETCHED],
    "associate": ["structures"],
    "match": ["corrections", "vessels"],
    "scan": ["vessels"],
}
PLUGINS_OF = {"ingest": "sources", "validate": "checks"}
OPEN_ARCHIVES = ("ais", "ingest")


def write_inventory(project: Project, params: Params) -> None:
    pinned = _pinned_parts(project)
    claimed = {name for names in READS.values() for name in names}
    reads = READS | {"ingest": sorted(pinned.keys() - claimed)}
    for stage, version in STAGE_VERSIONS.items():
        facts: dict[str, object] = {"version": version}
        facts |= {f"data/{name}": pinned[name] for name in reads.get(stage, []) if name in pinned}
        if stage in OPEN_ARCHIVES:
            facts["reads_rar"] = can_read_rar()
        if stage == "detect":
            facts["search"] = search_key(scan_settings(params.scan, project))
        if kind := PLUGINS_OF.get(stage):
            plugins = find_plugins(project, kind, getattr(params.plugins, kind))
            facts |= {plugin.module: short_hash(plugin.code) for plugin in plugins}
        if stage == "evaluate" and (models := Selection.inherited().models):
            facts["models"] = params.model_names(models)
        if stage == "train":
            for name, model in params.models.items():
                own = facts | {"pretrained": pretrained_hash(project, model)}
                if isinstance(network := network_of(project, params, name), OwnOptions):
                    own["own"] = network.code.model_dump()
                write_text(project.inventory / f"train-{name}.json", json.dumps(own, indent=2))
        elif stage != "inventory":
            write_text(project.inventory / f"{stage}.json", json.dumps(facts, indent=2))


def _pinned_parts(project: Project) -> dict[str, str]:
    """A hash of each file and folder directly under data/, from DVC's own hashes of the files."""
    cache = Cache(project.state / "inventory", "inventory")
    entry = cache.entry((project.root / "data.dvc").read_bytes(), partial(_hash_parts, project))
    cache.prune()
    return dict(json.loads((entry / "parts.json").read_bytes()))


def _hash_parts(project: Project, folder: Path) -> None:
    from dvc.repo import Repo

    parts = defaultdict(list)
    with Repo(str(project.root)) as repo:
        (pin,) = repo.stage.load_one(str(project.root.resolve() / "data.dvc")).outs
        files = sorted(
            ("/".join(("data", *key)), file.value) for key, _, file in pin.get_obj() or ()
        )
    for path, md5 in files:
        if not (part := path.split("/")[1]).startswith("."):
            table = DATA_TABLE.fullmatch(part)
            parts[table[1] if table else part].append((path, md5))
    hashes = {part: short_hash(own) for part, own in parts.items()}
    (folder / "parts.json").write_text(json.dumps(hashes))
