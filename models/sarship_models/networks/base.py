"""What training and prediction ask of every network."""

from collections.abc import Sequence

from torch import Tensor, nn


class Network(nn.Module):
    """Takes standardised (co-pol, cross-pol) images, and one vector for each AIS size."""

    def embed(self, images: Tensor) -> Tensor:
        """One feature vector for each image."""
        raise NotImplementedError

    def classify(self, features: Tensor, sizes: Tensor) -> Tensor:
        """Logits. A row of zeros in `sizes` means that the size is unknown."""
        raise NotImplementedError

    def run_branches(self, branches: Sequence[nn.Module], inputs: Sequence[Tensor]) -> list[Tensor]:
        """Each branch on its input. A GPU runs them side by side."""
        return [branch(each) for branch, each in zip(branches, inputs, strict=True)]

    def parts(self) -> dict[str, list[nn.Module]]:
        """The modules of the `backbone`, the `head` and the `front_end`, which learn apart."""
        raise NotImplementedError

    def constrain(self) -> None:
        """Bring bounded weights back into range. Called after each optimiser step."""

    def forward(self, images: Tensor, sizes: Tensor) -> Tensor:
        return self.classify(self.embed(images), sizes)
