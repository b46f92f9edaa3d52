"""A model as one ONNX graph, from pixels to probabilities. It reads no AIS size."""

import json
import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from sarship.portable.onnx_ensemble import ImageEnsemble
from sarship.training.record import TrainingRecord
from sarship_models.chip import COUNT_FLOOR, SIGMA0_FLOOR, Chip
from sarship_models.errors import SarshipError
from sarship_models.predictor import Predictor
from sarship_models.preprocessing import POLARISATIONS, resample

CHECKED_CHIPS = 6
MAX_GAP = 0.02
UNITS = {"calibrated": "linear sigma0", "stretched": "0 to 255", "uncalibrated": "amplitude counts"}


class WholeModel(nn.Module):
    def __init__(self, predictor: Predictor, side_px: int) -> None:
        super().__init__()
        self.manifest, self.classifier = predictor.manifest, predictor.engine
        shape = self.manifest.preprocessing
        # Resampling is linear, so its matrix is what it makes of the identity.
        self.resampling = torch.tensor(
            resample(np.eye(side_px, dtype="f4"), (shape.size_px, side_px))
        )
        self.is_read = torch.tensor([name in shape.polarisations for name in POLARISATIONS])
        self.ensemble = predictor.ensemble and ImageEnsemble(predictor.ensemble, shape.size_px)

    def forward(self, chips: Tensor) -> Tensor:
        has_data = ~chips.isnan()
        if self.manifest.preprocessing.radiometry != "stretched":
            has_data &= chips != 0
        is_there = has_data.flatten(2).any(dim=2) & self.is_read
        # sarship fills no-data with speckle. The geometric mean is near the sea's level.
        logs = torch.where(has_data, chips, 1.0).clamp(SIGMA0_FLOOR).log().sum((2, 3), keepdim=True)
        sea = (logs / has_data.float().sum((2, 3), keepdim=True).clamp(1)).exp()
        pixels = self.resampling @ torch.where(has_data, chips, sea) @ self.resampling.T
        images = torch.where(is_there[..., None, None], self._scaled(pixels), torch.nan)
        no_sizes = chips.new_zeros(chips.shape[0], self.manifest.size_width)
        logits = self.classifier(images, no_sizes)  # type: ignore[operator]
        logits = self.ensemble(images, logits) if self.ensemble else logits
        return (logits / self.manifest.temperatures[1]).softmax(dim=1)

    def _scaled(self, pixels: Tensor) -> Tensor:
        shape = self.manifest.preprocessing
        if shape.radiometry == "stretched":
            return pixels / 255
        if shape.radiometry == "calibrated":
            is_db = shape.values == "db"
            return 10 * pixels.clamp(SIGMA0_FLOOR).log10() if is_db else pixels.clamp(0).sqrt()
        return 20 * pixels.clamp(COUNT_FLOOR).log10() if shape.values == "db" else pixels


def write_onnx(folder: Path, file: Path) -> None:
    """Only if ONNX Runtime then answers as the model does."""
    import onnxruntime

    predictor, pixel_m = Predictor.load(folder, "cpu"), TrainingRecord.read(folder).task.pixel_m
    shape = predictor.manifest.preprocessing
    side_px = (
        round(shape.size_px * shape.pixel_m / pixel_m)
        if shape.framing == "ground"
        else shape.size_px
    )
    pixel_m = shape.size_px * shape.pixel_m / side_px
    chips = _trial_chips(side_px, shape.radiometry)
    for name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program = torch.onnx.export(
                WholeModel(predictor, side_px).to(memory_format=torch.contiguous_format).eval(),
                (torch.from_numpy(chips[:2]),),
                input_names=["chips"],
                output_names=["probabilities"],
                dynamic_shapes=({0: torch.export.Dim("count")},),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0][:200]
        raise SarshipError(f"PyTorch cannot export this network ({cause}).") from error
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # they hold this machine's paths
    program.model.metadata_props.update(
        classes=json.dumps(predictor.manifest.classes),
        units=UNITS[shape.radiometry],
        pixel_m=f"{pixel_m:g}" if shape.framing == "ground" else "any: resize the whole chip",
        simulated=json.dumps(predictor.manifest.simulated),
    )
    program.save(file)
    (answers,) = onnxruntime.InferenceSession(file).run(None, {"chips": chips})
    own = predictor.predict(
        Chip(each[0], each[1], shape.radiometry, (pixel_m, pixel_m)) for each in chips
    )
    if not (gap := np.abs(answers - own.without_size).max()) <= MAX_GAP:
        file.unlink()
        raise SarshipError(f"In ONNX Runtime its probabilities would differ by {gap:.2f}.")


def _trial_chips(side_px: int, radiometry: str) -> np.ndarray:
    """Speckle, with a bright bar at the centre."""
    chips = np.random.default_rng(0).gamma(4, 0.25, (CHECKED_CHIPS, 2, side_px, side_px))
    for i, chip in enumerate(chips):
        middle, half = side_px // 2, max(1, (i + 1) * side_px // 30)
        chip[:, middle - half : middle + half, middle - 1 : middle + 2] *= 30
    chips = chips * [[[0.03]], [[0.004]]] if radiometry == "calibrated" else 30 * np.sqrt(chips)
    return chips.clip(max=255).astype(np.float32)
