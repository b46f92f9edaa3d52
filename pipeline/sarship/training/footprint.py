"""How much memory a training step takes on a CPU, and how to keep that down."""

import torch
from torch import Tensor, nn

from sarship.training.data import SplitTensors
from sarship_models.classifier import Classifier
from sarship_models.errors import SarshipError

GB = 10**9
MAX_ACTIVATION_BYTES = 2 * GB
# The gradients, AdamW's two moments, and the weights of the best epoch.
COPIES_OF_WEIGHTS = 4


def fit_in_memory(classifier: Classifier, train: SplitTensors, batch: int, title: str) -> int:
    """How many chips of a batch to take at once. Raises if even that cannot fit.

    Summing the parts' gradients gives the whole batch's, unless the network has batch statistics.
    """
    import psutil

    chip_bytes, at_once = _activation_bytes(classifier, train), batch
    if not any(isinstance(each, nn.modules.batchnorm._BatchNorm) for each in classifier.modules()):
        while at_once > 1 and at_once * chip_bytes > MAX_ACTIVATION_BYTES:
            at_once = (at_once + 1) // 2
    weights = sum(each.nbytes for each in classifier.parameters())
    needed, free = at_once * chip_bytes + COPIES_OF_WEIGHTS * weights, psutil.virtual_memory()
    if needed > free.available + psutil.swap_memory().free:
        raise SarshipError(
            f"{title} needs at least {needed / GB:.1f} GB more memory, and "
            f"{free.available / GB:.1f} GB is free. Close other programs, or lower its "
            "`batch_size` or `network.input_px` in params.yaml."
        )
    return at_once


def _activation_bytes(classifier: Classifier, train: SplitTensors) -> int:
    """What one chip's forward pass keeps for the backward pass. The model is left unchanged."""
    weights, kept = {each.data_ptr() for each in classifier.parameters()}, {}

    def note(tensor: Tensor) -> Tensor:
        if (storage := tensor.untyped_storage()).data_ptr() not in weights:
            kept[storage.data_ptr()] = storage.nbytes()
        return tensor

    was_training = classifier.training
    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        classifier.eval()(train.images[:1].float(), train.sizes[:1])
    classifier.train(was_training)
    return sum(kept.values())
