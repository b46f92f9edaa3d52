"""LFPF-MFN's learnable front ends. Equation numbers and starting values are the paper's."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# Every unordered pair of pixels in a 3x3 window is one of these (rows, columns) apart.
OFFSETS = [(dy, dx) for dy in range(3) for dx in range(-2, 3) if (dy, dx) > (0, 0)]
PAIRS_PER_LEVEL = (12, 8, 16)  # adjacent, diagonal, long-range


class Plain(nn.Module):
    """No front end: one polarisation, three times over."""

    def __init__(self, channel: int) -> None:
        super().__init__()
        self.channel = channel

    def forward(self, images: Tensor) -> Tensor:
        return images[:, self.channel, None].expand(-1, 3, -1, -1)


class Pauli(nn.Module):
    """Three mixtures of the two polarisations (equations 1 and 2)."""

    start: Tensor

    def __init__(self, bound: float) -> None:
        super().__init__()
        self.bound = bound
        start = torch.tensor([[1.0, 1.0], [1.0, -1.0], [0.0, 1.0]]) / math.sqrt(2)
        self.register_buffer("start", start, persistent=False)
        self.basis = nn.Parameter(start.clone())

    def forward(self, images: Tensor) -> Tensor:
        return F.conv2d(images, self.basis[:, :, None, None])

    @torch.no_grad()
    def constrain(self) -> None:
        self.basis.clamp_(self.start - self.bound, self.start + self.bound)


class Texture(nn.Module):
    """A masked 3x3 sum of each polarisation, and their joint self-similarity."""

    def __init__(self) -> None:
        super().__init__()
        self.alpha = nn.Parameter(torch.ones(2))
        self.beta = nn.Parameter(torch.tensor(1.0))
        self.w = nn.Parameter(torch.ones(2, 9))
        self.gamma = nn.Parameter(torch.ones(2))
        self.eta = nn.Parameter(torch.tensor(0.5))
        self.lam = nn.Parameter(torch.tensor(0.5))
        self.mu = nn.Parameter(torch.tensor(0.5))
        self.phi = nn.Parameter(torch.zeros(3))

    def forward(self, images: Tensor) -> Tensor:
        # A plane for each polarisation: sums and splits over two channels are slow everywhere.
        planes = [F.pad(plane.contiguous(), (1, 1, 1, 1)) for plane in images.split(1, dim=1)]
        return torch.cat([*self._masked_sums(planes), self._similarity(planes)], dim=1)

    def _masked_sums(self, planes: list[Tensor]) -> list[Tensor]:
        """Equations 3 to 7."""
        rows, cols = (side - 2 for side in planes[0].shape[-2:])
        centres, scale = [plane[..., 1:-1, 1:-1] for plane in planes], self.alpha * self.beta
        # The centre differs from itself by nothing, so its mask is one.
        totals = [centres[i] * self.w[i, 4] for i in range(2)]
        for k in (0, 1, 2, 3, 5, 6, 7, 8):
            near = [plane[..., k // 3 : k // 3 + rows, k % 3 : k % 3 + cols] for plane in planes]
            co, cross = ((near[i] - centres[i]).abs() * scale[i] for i in range(2))
            mask = 1 - torch.tanh(co + cross)
            totals = [totals[i] + mask * near[i] * self.w[i, k] for i in range(2)]
        return totals

    def _similarity(self, planes: list[Tensor]) -> Tensor:
        """Equations 8 to 11. Windows share their pairs, so each offset is computed once."""
        rows, cols = planes[0].shape[-2:]
        level_weights, terms = self.phi.softmax(0), []
        for dy, dx in OFFSETS:
            left, right = max(-dx, 0), max(dx, 0)
            gaps = [
                plane[..., : rows - dy, left : cols - right] - plane[..., dy:, right : cols - left]
                for plane in planes
            ]
            fading = self.eta * math.hypot(dy, dx)
            co, cross = (torch.exp(-self.gamma[i] * gaps[i] ** 2 - fading) for i in range(2))
            fused = self.lam * co + (1 - self.lam) * cross + self.mu * co * cross
            in_window = sum(
                fused[..., y : y + rows - 2, x : x + cols - 2]
                for y in range(3 - dy)
                for x in range(3 - abs(dx))
            )
            level = min(dy * dy + dx * dx, 3) - 1
            terms.append(in_window * (level_weights[level] / PAIRS_PER_LEVEL[level]))
        return sum(terms[1:], terms[0])

    @torch.no_grad()
    def constrain(self) -> None:
        # Below zero, a bright ship's squared differences would overflow the exponential.
        self.gamma.clamp_(min=0)
