"""The detector's training loop. Images that it still gets wrong are drawn more often."""

import logging
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch.nn import functional

from sarship.detection import ships as maps
from sarship.detection.ships import ANGLE, COL, LENGTH, ROW, STRIDE, USUAL_PX, WIDTH
from sarship.detector_training.examples import CROP_PX, Augmentation, Example, random_crop
from sarship.detector_training.network import Network
from sarship.memory import reusing_freed_memory

log = logging.getLogger(__name__)
BATCH = 16
SIMULATED_IN_BATCH = 4
WEIGHT_DECAY = 0.05
CELLS = CROP_PX // STRIDE
POINT_PX = 10  # stands in for the size of a ship that is labelled by a point
REPORTS = 40


def fit(
    network: Network,
    real: Sequence[Example],
    simulated: Sequence[Example],
    steps: int,
    learning_rate: float,
    changes: Augmentation,
    device: torch.device,
    report: Callable[[int, float], object],
) -> None:
    rng, losses, recent = np.random.default_rng(0), np.ones(len(real)), []
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    decays = [
        {
            "params": [p for p in network.parameters() if (p.ndim > 1) == is_weight],
            "weight_decay": WEIGHT_DECAY * is_weight,
        }
        for is_weight in (True, False)
    ]
    optimiser = torch.optim.AdamW(decays, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, learning_rate, steps, pct_start=0.1, cycle_momentum=False, final_div_factor=10
    )
    with reusing_freed_memory():
        for step in range(1, steps + 1):
            weights = losses + 0.2 * losses.mean()
            drawn = rng.choice(len(real), BATCH - SIMULATED_IN_BATCH, p=weights / weights.sum())
            examples = [real[i] for i in drawn]
            examples += [
                simulated[i] for i in rng.integers(len(simulated), size=SIMULATED_IN_BATCH)
            ]
            crops = [random_crop(rng, example, changes) for example in examples]
            images = torch.from_numpy(np.stack([image for image, _, _ in crops])).float()
            targets = torch.from_numpy(np.stack([_targets(*labels) for _, *labels in crops]))
            outputs = network(images.to(device, memory_format=torch.channels_last))
            finding, measuring = _losses(outputs, targets.to(device))
            optimiser.zero_grad()
            (loss := (finding + measuring).mean()).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 10)
            optimiser.step()
            schedule.step()
            losses[drawn] += 0.2 * (
                finding[: len(drawn)].detach().cpu().numpy().clip(max=3) - losses[drawn]
            )
            recent.append(loss.item())
            if step % max(1, steps // REPORTS) == 0:
                report(step, float(np.mean(recent)))
                recent.clear()
    network.cpu().eval()


def _targets(ships: np.ndarray, unsure: np.ndarray) -> np.ndarray:
    """The maps, and then each cell's weight in finding a ship, and in measuring it."""
    targets = np.zeros((maps.MAPS + 2, CELLS, CELLS), np.float32)
    heat, finding, measuring = targets[0], targets[-2], targets[-1]
    finding += 1
    rows, cols = maps.cell_centres(CELLS)[:, None], maps.cell_centres(CELLS)
    for ship in unsure:
        finding[_bump(ship) > 0.02] = 0
    for ship in ships:
        bump = _bump(ship)
        if not (min(ship[:2]) >= -0.5 and max(ship[:2]) <= CROP_PX - 0.5):
            finding[bump > 0.02] = 0
            continue
        bump /= bump.max()
        own = (bump > heat) & (bump > 0.05)
        heat[own], finding[own] = bump[own], min(1.5, 6 / np.sqrt(bump.sum()) / 2)
        near = own & (bump > 0.3)
        measuring[near] = bump[near] / bump[bump > 0.3].sum()
        unit = maps.offset_unit(np.nan_to_num(ship[LENGTH], nan=USUAL_PX))
        # An ellipse that is nearly round has no angle worth learning.
        slender = np.nan_to_num(1 - (ship[WIDTH] / ship[LENGTH]) ** 2, nan=1)
        values = (
            (ship[ROW] - rows) / unit,
            (ship[COL] - cols) / unit,
            *np.log(ship[[LENGTH, WIDTH]].clip(1) / USUAL_PX),
            slender * np.cos(2 * ship[ANGLE]),
            slender * np.sin(2 * ship[ANGLE]),
        )
        for target, value in zip(targets[1:], values, strict=False):
            np.copyto(target, value, where=near, casting="unsafe")
    return targets


def _bump(ship: np.ndarray) -> np.ndarray:
    length = np.nan_to_num(ship[LENGTH], nan=POINT_PX)
    sides = (length / 2, length / 2) if np.isnan(ship[ANGLE]) else (length, ship[WIDTH])
    centres = maps.cell_centres(CELLS)
    along, across = maps.along_and_across(np.nan_to_num(ship), centres[:, None], centres)
    spread = np.maximum(np.array(sides) / [6, 4], 0.65 * STRIDE)
    return np.exp(-((along / spread[0]) ** 2 + (across / spread[1]) ** 2) / 2) + 1e-12


def _losses(outputs: torch.Tensor, targets: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """For each crop: a focal loss on the heat, and the error of the measurements that are known."""
    logits, heat = outputs[:, 0], targets[:, 0]
    entropy = functional.binary_cross_entropy_with_logits(logits, heat, reduction="none")
    finding = (entropy * (logits.sigmoid() - heat) ** 2 * targets[:, -2]).sum(dim=(1, 2))
    wanted = targets[:, 1:-2]
    errors = (outputs[:, 1:] - wanted.nan_to_num()).abs() * wanted.isfinite()
    return finding, 0.15 * (errors.sum(dim=1) * targets[:, -1]).sum(dim=(1, 2))
