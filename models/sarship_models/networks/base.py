"""What training and prediction ask of every network."""

from torch import Tensor, nn


class Network(nn.Module):
    """Takes standardised (co-pol, cross-pol) images, and one vector for each AIS size."""

    def embed(self, images: Tensor) -> Tensor:
        """One feature vector for each image."""
        raise NotImplementedError

    def classify(self, features: Tensor, sizes: Tensor) -> Tensor:
        """Logits. A row of zeros in `sizes` means that the size is unknown."""
        raise NotImplementedError

    def parts(self) -> dict[str, list[nn.Module]]:
        """The modules of the `backbone`, the `head` and the `front_end`, which learn apart."""
        raise NotImplementedError

    def constrain(self) -> None:
        """Bring bounded weights back into range. Called after each optimiser step."""

    def forward(self, images: Tensor, sizes: Tensor) -> Tensor:
        return self.classify(self.embed(images), sizes)
