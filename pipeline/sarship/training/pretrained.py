"""The pretrained weights that models start from."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from sarship.files.cache import Cache
from sarship.hashing import files_hash
from sarship.layout import Project
from sarship.settings.schema import Model, Params
from sarship.training.own_network import network_of
from sarship_models.errors import SarshipError
from sarship_models.networks.options import BackboneOptions, Options, OwnOptions
from sarship_models.size_encoder import SizeEncoder


def pretrained_hash(project: Project, settings: Model) -> str:
    """Of a weights file and a BERT's folder. Blank where the settings name neither."""
    names = getattr(settings.network, "pretrained", None), settings.network.size_reader
    paths = [project.root / name for name in names if isinstance(name, str) and name]
    files = [file for path in paths for file in (path, *path.glob("*")) if file.is_file()]
    return files_hash(files) if files else ""


def check_pretrained(project: Project, params: Params) -> None:
    """Loads the pretrained weights of every model that some task will train, once for a project.

    Otherwise the last model's missing weights would show only after the others had trained.
    """
    import pandas as pd

    columns, used = ["has_co_pol", "has_cross_pol"], [("set_aside", "==", "")]
    tables = (project.matched / f"{task}.parquet" for task in params.tasks)
    bands = [pd.read_parquet(t, columns=columns, filters=used).any() for t in tables if t.is_file()]
    cache = Cache(project.state / "pretrained", "train")
    for name, model in params.models.items():
        with naming_the_model(name):
            network = network_of(project, params, name)
            if any(network.for_polarisations(*map(bool, has)) for has in bands):
                key = network.model_dump_json(), pretrained_hash(project, model)
                cache.entry(key, partial(_load, network))
    cache.prune()


def _load(network: Options, _: Path) -> None:
    network = network.loaded() if isinstance(network, OwnOptions) else network
    if isinstance(network, BackboneOptions) and network.pretrained:
        from sarship_models.networks.backbones import create_backbone

        create_backbone(network.timm_backbone())
    if network.size_reader:
        SizeEncoder(network.size_reader).width  # noqa: B018


@contextmanager
def naming_the_model(name: str) -> Iterator[None]:
    """A network's own messages cannot know which model's settings they are about."""
    try:
        yield
    except SarshipError as error:
        raise SarshipError(str(error).replace("`network.", f"`models.{name}.network.")) from error
