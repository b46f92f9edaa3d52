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
        padded = F.pad(images.contiguous(), (1, 1, 1, 1))
        return torch.cat([self._masked_sums(padded), self._similarity(padded)], dim=1)

    def _masked_sums(self, padded: Tensor) -> Tensor:
        """Equations 3 to 7."""
        centre = padded[..., 1:-1, 1:-1]
        rows, cols = centre.shape[-2:]
        scale = (self.alpha * self.beta)[:, None, None]
        total = torch.zeros_like(centre)
        for k in range(9):
            neighbour = padded[..., k // 3 : k // 3 + rows, k % 3 : k % 3 + cols]
            mask = 1 - torch.tanh(((neighbour - centre).abs() * scale).sum(1, keepdim=True))
            total = total + mask * neighbour * self.w[:, k, None, None]
        return total

    def _similarity(self, padded: Tensor) -> Tensor:
        """Equations 8 to 11. Windows share their pairs, so each offset is computed once."""
        rows, cols = padded.shape[-2:]
        level_weights = self.phi.softmax(0)
        total = torch.zeros_like(padded[:, :1, 2:, 2:])
        for dy, dx in OFFSETS:
            left, right = max(-dx, 0), max(dx, 0)
            gap = (
                padded[..., : rows - dy, left : cols - right]
                - padded[..., dy:, right : cols - left]
            )
            alike = torch.exp(-self.gamma[:, None, None] * gap**2 - self.eta * math.hypot(dy, dx))
            co, cross = alike.split(1, dim=1)
            fused = self.lam * co + (1 - self.lam) * cross + self.mu * co * cross
            in_window = F.avg_pool2d(fused, (3 - dy, 3 - abs(dx)), stride=1, divisor_override=1)
            level = min(dy * dy + dx * dx, 3) - 1
            total = total + in_window * (level_weights[level] / PAIRS_PER_LEVEL[level])
        return total

    @torch.no_grad()
    def constrain(self) -> None:
        # Below zero, a bright ship's squared differences would overflow the exponential.
        self.gamma.clamp_(min=0)
