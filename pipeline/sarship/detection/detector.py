"""A stored detector: one safetensors file with its weights, its calibration and its threshold."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel
from safetensors import safe_open
from safetensors.numpy import save
from scipy.special import expit

from sarship.detection.architecture import LAYERS, forward
from sarship.detection.inputs import channels, over_sea, sea_amplitude, white_level
from sarship.detection.ships import COL, LOGIT, ROW, decode, voted, without_repeats
from sarship.files.atomic import replacing
from sarship_models.errors import check_format, reading_model

FORMAT = 1
SHIPPED = Path(__file__).with_name("detector.safetensors")
BLOCK_PX = 32  # the unit in which places are asked for
TILE_BLOCKS = 8
MARGIN_PX = 48  # so that the sides of a window are multiples of 32, as the network needs
LEAST_LOGIT = -2.5
NORM_EPSILON = 1e-5
NORM = ("weight", "bias", "running_mean", "running_var")


class Calibration(BaseModel):
    format: int = FORMAT
    slope: float = 1
    intercept: float = 0
    min_score: float = 0.5
    trained_on: str = ""

    def scores(self, logits: np.ndarray) -> np.ndarray:
        return expit(self.slope * logits + self.intercept)


@dataclass(frozen=True)
class Detector:
    weights: dict[str, np.ndarray]
    calibration: Calibration

    @classmethod
    def load(cls, path: Path) -> "Detector":
        with reading_model(path), safe_open(path, "numpy") as file:
            calibration = Calibration.model_validate_json(
                (file.metadata() or {}).get("detector", "")
            )
            check_format(calibration.format, FORMAT, str(path))
            return cls({name: file.get_tensor(name) for name in file.keys()}, calibration)  # noqa: SIM118

    def save(self, path: Path) -> None:
        with replacing(path) as partial:
            partial.write_bytes(
                save(self.weights, {"detector": self.calibration.model_dump_json()})
            )

    def find_at_two_scales(
        self, bands: list[np.ndarray], wanted: np.ndarray | None = None
    ) -> np.ndarray:
        """For pictures, where a ship may be any size. At half size a large one fits the network's
        view, and a speck of clutter fades."""
        rows, cols = (n // 2 for n in bands[0].shape)
        halved = [
            b[: 2 * rows, : 2 * cols].reshape(rows, 2, cols, 2).mean(axis=(1, 3)) for b in bands
        ]
        coarse = self.find(halved, wanted if wanted is None else coarser(wanted, 2)) * [
            2,
            2,
            2,
            2,
            1,
            1,
        ] + [0.5, 0.5, 0, 0, 0, 0]
        return voted([self.find(bands, wanted), coarse], LEAST_LOGIT)

    def find(self, bands: list[np.ndarray], wanted: np.ndarray | None = None) -> np.ndarray:
        """Every possible ship, however unsure, in or beside the `wanted` blocks of `BLOCK_PX`.

        The bands are amplitude, with co-pol first and no-data as 0.
        """
        blocks = [-(-n // BLOCK_PX) for n in bands[0].shape]
        wanted = np.ones(blocks, dtype=bool) if wanted is None else wanted[: blocks[0], : blocks[1]]
        found = [np.zeros((0, LOGIT + 1))]
        for tile, window in _windows(wanted):
            around = [band[*map(slice, *tile.clip(0))] for band in bands]
            levels = list(map(sea_amplitude, around))
            white = white_level(over_sea([each[::3, ::3] for each in around], levels))
            image = channels(over_sea([_cut(band, window) for band in bands], levels), white)
            ships = decode(self._request.infer([image[None]])[0][0], LEAST_LOGIT)
            ships[:, [ROW, COL]] += window[0]
            # Windows overlap. Half of the margin is enough to see a ship's centre by.
            low = np.maximum(window[0] + MARGIN_PX // 2, -0.5)
            high = np.minimum(window[1] - MARGIN_PX // 2, np.array(bands[0].shape) - 0.5)
            found.append(ships[((ships[:, :2] >= low) & (ships[:, :2] < high)).all(axis=1)])
        ships = np.concatenate(found)
        return ships[without_repeats(ships)]

    @cached_property
    def _request(self) -> Any:
        from sarship_models.graph import openvino  # with its telemetry off

        ops = openvino.opset13

        def layer(name: str, features: Any) -> Any:
            kernel, bias = self._folded(name)
            stride, padding = [LAYERS[name].stride] * 2, [LAYERS[name].side // 2] * 2
            return ops.add(
                ops.convolution(features, kernel, stride, padding, padding, [1, 1]), bias
            )

        def doubled(features: Any) -> Any:
            return ops.interpolate(
                features,
                np.array([2, 2], np.float32),
                "nearest",
                "scales",
                axes=[2, 3],
                coordinate_transformation_mode="asymmetric",
                nearest_mode="floor",
            )

        images = ops.parameter([1, 2, -1, -1], np.float32)
        model = openvino.Model([forward(images, layer, ops.relu, ops.add, doubled)], [images])
        settings = {"INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
        return openvino.Core().compile_model(model, "CPU", settings).create_infer_request()

    def _folded(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A layer's kernel and bias, with its batch normalisation worked into them."""
        kernel = self.weights[f"{name}.0.weight"].astype(np.float32)
        if not LAYERS[name].has_norm:
            return kernel, self.weights[f"{name}.0.bias"][None, :, None, None]
        scale, bias, mean, variance = (self.weights[f"{name}.1.{part}"] for part in NORM)
        scale = scale / np.sqrt(variance + NORM_EPSILON)
        return kernel * scale[:, None, None, None], (bias - mean * scale)[None, :, None, None]


@cache
def shipped_detector() -> Detector:
    return Detector.load(SHIPPED)


def coarser(wanted: np.ndarray, factor: int) -> np.ndarray:
    """Which groups of this many blocks a side have any that is wanted."""
    for axis in (0, 1):
        wanted = np.logical_or.reduceat(wanted, range(0, wanted.shape[axis], factor), axis)
    return wanted


def _windows(wanted: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each tile that has wanted blocks, and the part of it that holds them. Both have a margin."""
    for corner in product(*(range(0, n, TILE_BLOCKS) for n in wanted.shape)):
        own = np.argwhere(wanted[corner[0] :, corner[1] :][:TILE_BLOCKS, :TILE_BLOCKS])
        if len(own):
            whole = np.minimum(TILE_BLOCKS, np.subtract(wanted.shape, corner))
            tile, window = (
                (np.array(span) + corner) * BLOCK_PX + [[-MARGIN_PX], [MARGIN_PX]]
                for span in (([0, 0], whole), (own.min(axis=0), own.max(axis=0) + 1))
            )
            yield tile, window


def _cut(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """With no-data beyond the image."""
    low, high = np.clip(box, 0, image.shape)
    inside = image[low[0] : high[0], low[1] : high[1]]
    return np.pad(inside, np.c_[low - box[0], box[1] - high].clip(0))
