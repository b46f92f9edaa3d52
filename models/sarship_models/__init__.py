"""Networks, preprocessing and the predictor: all that a registered model needs to run."""

import os

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
