"""Classifies ships in radar (SAR) images, and keeps the classifier good.

The names below are described in docs/python.md. Each is loaded when it is first used.
"""

import os
from importlib import import_module

TYPE_CHECKING = False  # as `typing` has it, which takes longer to import than all the rest
if TYPE_CHECKING:
    from sarship.api.ais import match, read_ais
    from sarship.api.chips import list_chips
    from sarship.api.models import Model, load_model, predict
    from sarship.api.project import Project, open_project
    from sarship.api.scenes import scan
    from sarship_models.errors import PartlyRead, SarshipError

__all__ = [
    "Model",
    "PartlyRead",
    "Project",
    "SarshipError",
    "list_chips",
    "load_model",
    "match",
    "open_project",
    "predict",
    "read_ais",
    "scan",
]
_MODULES = {
    "sarship.api.ais": ("match", "read_ais"),
    "sarship.api.chips": ("list_chips",),
    "sarship.api.models": ("Model", "load_model", "predict"),
    "sarship.api.project": ("Project", "open_project"),
    "sarship.api.scenes": ("scan",),
    "sarship_models.errors": ("PartlyRead", "SarshipError"),
}

# Each library reads its switch on import, and child processes inherit them.
for _name, _value in {
    "DVC_NO_ANALYTICS": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
}.items():
    os.environ.setdefault(_name, _value)


def __getattr__(name: str) -> object:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'sarship' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
