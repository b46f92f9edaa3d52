"""Classifies ships in radar (SAR) images, and keeps the classifier good."""

import os

# Each library reads its switch on import, and child processes inherit them.
for _name, _value in {
    "DVC_NO_ANALYTICS": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
}.items():
    os.environ.setdefault(_name, _value)
