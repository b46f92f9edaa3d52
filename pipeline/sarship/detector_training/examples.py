"""A labelled image, and the randomly changed crops of it that the network learns from."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from sarship.detection.inputs import GREY_FLOOR, channels, over_sea, sea_amplitude, white_level
from sarship.detection.ships import ANGLE, COL, LENGTH, ROW, WIDTH

CROP_PX = 160
CONTEXT_PX = (
    224  # the levels are measured on this much, as they are on more than a window in a scan
)


@dataclass(frozen=True)
class Augmentation:
    scales: tuple[float, float]
    restretched_share: float
    single_look_share: float = 0


# A network learns what a ship is from wide changes, and then learns its images from milder ones.
WIDE, MILD = Augmentation((0.3, 1.3), 1), Augmentation((0.4, 1.1), 0.5, 0.2)


@dataclass(frozen=True)
class Example:
    name: str
    bands: np.ndarray  # (co-pol then cross-pol, rows, columns) of uint8, or else of amplitude
    ships: np.ndarray  # ROW to ANGLE. A size or an angle that is not known is NaN.
    boxes: np.ndarray  # top, left, bottom and right: where a detection of each ship counts
    unsure: np.ndarray  # the boxes of what may or may not be a ship, which count for nothing
    keeps_scale: bool = False


def random_crop(
    rng: np.random.Generator, example: Example, changes: Augmentation
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The network's input, and the ships and the unsure places in its pixels."""
    scale = 1 if example.keeps_scale else math.exp(rng.uniform(*np.log(changes.scales)))
    shape, ships = np.array(example.bands.shape[1:]), example.ships
    centre = rng.uniform(0.15, 0.85, 2) * shape
    if len(ships) and rng.random() < 0.6:
        centre = rng.choice(ships)[:2] + rng.uniform(-0.4, 0.4, 2) * CROP_PX / scale
    side = round(CONTEXT_PX / scale)
    scale, corner = CONTEXT_PX / side, np.rint(centre - side / 2).astype(int)
    # Beyond its edge, the image goes on as in a mirror, and so do its ships.
    rows, cols = (
        _mirrored(start + np.arange(side), n) for start, n in zip(corner, shape, strict=True)
    )
    bands = example.bands[:, rows][:, :, cols].astype(np.float32)
    if len(bands) == 2 and rng.random() < 0.4:
        bands = bands[[rng.integers(2)]]
    if side != CONTEXT_PX:
        method = int(rng.choice([Image.Resampling.BILINEAR, Image.Resampling.BOX]))
        bands = np.array([Image.fromarray(b).resize((CONTEXT_PX,) * 2, method) for b in bands])
    if example.bands.dtype == np.uint8:
        if changes.single_look_share and rng.random() < changes.single_look_share:
            bands = _as_single_look(rng, bands)
        is_restretched = rng.random() < changes.restretched_share
        bands = (_stretched_anew(rng, bands) if is_restretched else np.rint(bands)) + GREY_FLOOR
    if rng.random() < 0.06:
        bands[:, :, : rng.integers(CONTEXT_PX // 8, CONTEXT_PX // 2)] = (
            GREY_FLOOR if example.bands.dtype == np.uint8 else 0
        )
    ratio = over_sea(list(bands), list(map(sea_amplitude, bands))) * np.float32(
        rng.lognormal(0, 0.1)
    )
    margin = (CONTEXT_PX - CROP_PX) // 2
    image = channels(
        ratio[margin:-margin, margin:-margin], white_level(ratio[::2, ::2]) * rng.lognormal(0, 0.2)
    )
    is_blank = (bands == bands[:, :1, :1]).all(axis=(0, 1))

    def placed(objects: np.ndarray) -> np.ndarray:
        objects = _with_mirror_images(objects, shape)
        objects[:, :2] = (objects[:, :2] - corner + 0.5) * scale - 0.5 - margin
        objects[:, [LENGTH, WIDTH]] *= scale
        reach = np.nan_to_num(objects[:, [LENGTH]]) / 4 + 2
        objects = objects[
            ((objects[:, :2] > -reach) & (objects[:, :2] < CROP_PX + reach)).all(axis=1)
        ]
        return objects[~is_blank[(objects[:, COL] + margin).astype(int).clip(0, CONTEXT_PX - 1)]]

    return _turned(rng, image, placed(ships), placed(ellipses_of(example.unsure)))


def ellipses_of(boxes: np.ndarray) -> np.ndarray:
    """A box that is far from square holds a ship along its longer side. Others tell no angle."""
    sides = boxes[:, 2:] - boxes[:, :2]
    long, short = sides.max(axis=1), sides.min(axis=1)
    is_upright = long > 2.5 * short
    angle = np.where(is_upright, np.pi / 2 * sides.argmax(axis=1), np.nan)
    length, width = (
        np.where(is_upright, long, 0.9 * np.hypot(long, short)),
        np.where(is_upright, short, np.nan),
    )
    return np.c_[(boxes[:, :2] + boxes[:, 2:]) / 2, length, width, angle]


def _mirrored(places: np.ndarray, count: int) -> np.ndarray:
    places = places % (2 * count)
    return np.where(places < count, places, 2 * count - 1 - places)


def _with_mirror_images(ships: np.ndarray, shape: np.ndarray) -> np.ndarray:
    for axis in (ROW, COL):
        copies = []
        for period in range(-2, 3):
            same, mirrored = ships.copy(), ships.copy()
            same[:, axis] += 2 * period * shape[axis]
            mirrored[:, axis] = 2 * period * shape[axis] - 1 - ships[:, axis]
            mirrored[:, ANGLE] *= -1
            copies += [same, mirrored]
        ships = np.concatenate(copies)
    return ships


def _stretched_anew(rng: np.random.Generator, bands: np.ndarray) -> np.ndarray:
    """As other tools would have made the picture: in power or dB, darker, or with more speckle."""
    values = bands / 255
    if rng.random() < 0.3:
        looks = np.float32(rng.uniform(3, 20))
        values *= np.sqrt(rng.standard_gamma(looks, values.shape, np.float32) / looks)
    if rng.random() < 0.3:
        # What was clipped gets a brightness of its own, so that ships are not always flat white.
        coarse = Image.fromarray(rng.lognormal(0, 0.5, (CONTEXT_PX // 3,) * 2).astype(np.float32))
        texture = np.asarray(coarse.resize((CONTEXT_PX,) * 2, Image.Resampling.BILINEAR))
        values += np.maximum(values - 0.6, 0) * texture * np.float32(rng.uniform(1, 8))
        values /= rng.uniform(1, max(values.max(), 1))
    if rng.random() < 0.7:
        values = values ** np.float32(math.exp(rng.uniform(-0.45, 0.85))) * np.float32(
            rng.lognormal(0.1, 0.25)
        )
    return np.rint(255 * values.clip(0, 1))


def _as_single_look(rng: np.random.Generator, bands: np.ndarray) -> np.ndarray:
    """With a complex image's full speckle, or with only its real part, as some quick looks have."""
    real, imaginary = rng.standard_normal((2, *bands.shape), np.float32)
    speckle = (np.hypot(real, imaginary) * 0.8, np.abs(real) * 1.25, np.maximum(real, 0) * 2.5)
    unclipped = bands + np.maximum(bands - 150, 0) * np.float32(rng.uniform(0, 4))
    return (unclipped * speckle[rng.integers(3)]).clip(0, 255)


def _turned(
    rng: np.random.Generator, image: np.ndarray, ships: np.ndarray, unsure: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    for axis in (ROW, COL):
        if rng.random() < 0.5:
            image = np.flip(image, axis + 1)
            for objects in (ships, unsure):
                objects[:, axis], objects[:, ANGLE] = (
                    CROP_PX - 1 - objects[:, axis],
                    -objects[:, ANGLE],
                )
    if rng.random() < 0.5:
        image = image.swapaxes(1, 2)
        for objects in (ships, unsure):
            objects[:, [ROW, COL]], objects[:, ANGLE] = (
                objects[:, [COL, ROW]],
                np.pi / 2 - objects[:, ANGLE],
            )
    return image, ships, unsure
