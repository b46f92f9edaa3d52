"""Simulated calibrated seas, for what 8-bit pictures lack: faint boats, and no clipping."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from sarship.detector_training.examples import Example
from sarship.sample.imaging import hull_echoes
from sarship.sample.ships import SENTINEL1_SHARES, make_ships

SIDE_PX = 256
REACH_PX = 45


def simulated_example(seed: int) -> Example:
    rng = np.random.default_rng([seed, 16])
    pixel_m = float(rng.choice([10, 10, 10, 10, 10, 5, 20, 30, 40]))
    resolution_px = rng.uniform(1.8, 2.4) if pixel_m in (5, 10) else rng.uniform(1.1, 2.3)
    power, land = _sea(rng), np.zeros((SIDE_PX, SIDE_PX), dtype=bool)
    if rng.random() < 0.3:
        land = _smooth(rng, rng.uniform(15, 50)) + 0.15 * _smooth(rng, 4) > rng.uniform(0, 1)
        power = np.where(land, _land(rng), power)
    shore_px = ndimage.distance_transform_edt(~land) if land.any() else np.inf + land
    padded = np.pad(power, [(0, 0), *[(REACH_PX, REACH_PX)] * 2])
    ships: list[tuple[float, ...]] = []
    for ship in make_ships(rng, int(rng.choice([0, 1, 2, 4, 8])), SENTINEL1_SHARES):
        is_boat = rng.random() < 0.35
        length_m = rng.uniform(10, 35) if is_boat else ship.length_m
        length_px, width_px = np.array([1, ship.width_m / ship.length_m]) * length_m / pixel_m
        row, col = rng.integers(4, SIDE_PX - 4, 2)
        apart = [np.hypot(row - s[0], col - s[1]) - s[2] / 2 for s in ships]
        if min([shore_px[row, col], *apart]) < length_px / 2 + 5:
            continue
        ship = replace(ship, scatterers_m=ship.scatterers_m * length_m / ship.length_m)
        angle = rng.uniform(0, np.pi)
        echoes = hull_echoes(
            rng, ship, angle, 2 * REACH_PX + 1, (pixel_m,) * 2, resolution_px * pixel_m
        )
        peak_db = rng.uniform(8, 22) if is_boat else rng.uniform(13, 42)
        gains = 10 ** ((peak_db + rng.normal([0, -1], 2.5)) / 10) * power[:, row, col]
        echoes *= (gains / echoes.max(axis=(1, 2)))[:, None, None]
        padded[:, row : row + 2 * REACH_PX + 1, col : col + 2 * REACH_PX + 1] += _smeared(
            rng, echoes
        )
        ships.append((row, col, length_px + resolution_px, width_px + resolution_px, angle))
    power = padded[:, REACH_PX:-REACH_PX, REACH_PX:-REACH_PX] * _speckle(rng, resolution_px)
    table = np.array(ships, float).reshape(-1, 5)
    reach = np.maximum(table[:, [2]] / 2, 3)
    boxes = np.c_[table[:, :2] - reach, table[:, :2] + reach]
    return Example(
        f"simulated-{seed}", np.sqrt(power).astype(np.float16), table, boxes, boxes[:0], True
    )


def _smooth(rng: np.random.Generator, scale_px: float | tuple[float, float]) -> np.ndarray:
    """Normal noise with a standard deviation of 1, and blobs of this size."""
    spectrum = np.fft.rfft2(rng.standard_normal((SIDE_PX, SIDE_PX)))
    noise = np.fft.irfft2(ndimage.fourier_gaussian(spectrum, scale_px, SIDE_PX))
    return (noise - noise.mean()) / noise.std()


def _sea(rng: np.random.Generator) -> np.ndarray:
    """Wind, waves, slicks and fronts show in co-pol. Cross-pol is mostly the radar's own noise."""
    rows, cols = np.mgrid[:SIDE_PX, :SIDE_PX]
    turn = rng.uniform(0, 2 * np.pi)
    ahead = (rows - SIDE_PX / 2) * np.cos(turn) + (cols - SIDE_PX / 2) * np.sin(turn)
    db = rng.uniform(0, 1.5) * _smooth(rng, tuple(rng.uniform(8, 50, 2)))
    db += rng.uniform(0, 1.4) * _smooth(rng, tuple(rng.uniform(0.8, 4, 2)))
    if rng.random() < 0.25:
        db += rng.uniform(0.5, 2) * np.sin(ahead / rng.uniform(1.5, 6) + _smooth(rng, 20))
    if rng.random() < 0.25:
        db -= rng.uniform(3, 10) * (
            _smooth(rng, tuple(rng.uniform(4, 30, 2))) > rng.uniform(0, 1.5)
        )
    if rng.random() < 0.25:
        front = ahead + rng.uniform(-60, 60) + rng.uniform(0, 15) * _smooth(rng, 30)
        db += rng.uniform(2, 7) * np.exp(-((front / rng.uniform(1, 6)) ** 2))
    bands = np.stack([db, db * rng.uniform(0, 0.6)])
    if rng.random() < 0.3:
        bands += (
            (cols > rng.integers(SIDE_PX)) * rng.uniform(-3, 3) * np.array([0.5, 1])[:, None, None]
        )
    return 10 ** (bands / 10)


def _land(rng: np.random.Generator) -> np.ndarray:
    db = rng.uniform(4, 16) + rng.uniform(1, 3) * _smooth(rng, 6) + 1.5 * _smooth(rng, 1.5)
    towns = np.maximum(_smooth(rng, 12) + rng.uniform(-1.5, 1), 0).clip(max=1.2)
    db += towns * rng.uniform(3, 6) * (0.5 + np.maximum(_smooth(rng, 1), -0.5))
    return 10 ** (np.stack([db, db + rng.uniform(-5, 2)]) / 10)


def _smeared(rng: np.random.Generator, echoes: np.ndarray) -> np.ndarray:
    """A rolling ship smears along the flight, and a bright corner rings in both directions."""
    if rng.random() < 0.4:
        smear = ndimage.gaussian_filter1d(echoes, rng.uniform(3, 14), axis=1)
        echoes = echoes + smear * 10 ** rng.uniform(-1.8, -0.4)
    if rng.random() < 0.4:
        _, row, col = np.unravel_index(echoes.argmax(), echoes.shape)
        steps = np.arange(echoes.shape[1])
        down, across = (steps - row)[:, None], steps - col
        ringing = rng.uniform(0.8, 1.6)
        for a, b in ((down, across), (across, down)):
            arm = (0.3 + np.cos(a * ringing) ** 2) / (4 + np.abs(a) ** 1.5) * np.exp(-(b**2) / 1.5)
            echoes = echoes + echoes[:, [row], [col], None] * arm * 10 ** rng.uniform(-2, -0.7)
    return echoes


def _speckle(rng: np.random.Generator, resolution_px: float) -> np.ndarray:
    looks = rng.choice([2, 4, 4, 4, 5, 5, 10])
    if rng.random() < 0.15:  # as after resampling to the nearest pixel
        return (
            rng.gamma(looks, 1 / looks, (2, SIDE_PX // 2, SIDE_PX // 2)).repeat(2, 1).repeat(2, 2)
        )
    noise = rng.standard_normal((2, 2 * looks, SIDE_PX, SIDE_PX), np.float32)
    grain = resolution_px * rng.uniform(0.25, 0.5)
    power = (
        ndimage.gaussian_filter(noise, (0, 0, grain, grain), mode="wrap", truncate=2.5) ** 2
    ).sum(axis=1)
    return power / power.mean()
