"""A second form of a classifier, which shares its weights and runs faster on a GPU."""

import copy
from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from sarship_models.classifier import Classifier
from sarship_models.networks.sarnet import Sarnet

# Random numbers are drawn as eager PyTorch draws them, so that the two forms can be compared.
COMPILER_OPTIONS = {"fallback_random": True, "conv_1x1_as_mm": True}
# Parts of one class share the compiler's count of forms, which it would stop at 8.
MAX_COMPILED_FORMS = 256


def twin_of(classifier: Classifier) -> Classifier:
    """Each branch has its own stream. Training the twin trains `classifier`."""
    shared = chain(classifier.parameters(), classifier.buffers())
    twin = copy.deepcopy(classifier, {id(tensor): tensor for tensor in shared})
    twin.network.run_branches = partial(_side_by_side, {})  # type: ignore[method-assign]
    return twin


def gains_from_compiling(classifier: Classifier) -> bool:
    return not isinstance(classifier.network, Sarnet)


def compile_parts(twin: Classifier) -> None:
    """For 16-bit floats. Compiling happens at the first call, and needs Triton and a C compiler."""
    torch._dynamo.config.recompile_limit = MAX_COMPILED_FORMS
    for part in swap_blocks(twin.network):
        part.compile(dynamic=False, options=COMPILER_OPTIONS)


def swap_blocks(network: Any) -> list[nn.Module]:
    """Puts the faster blocks in, and gives the parts to compile.

    A Swin goes block by block, since its many blocks of one shape are then compiled once.
    """
    from sarship_models.gpu.mobilevit import TokenBlock
    from sarship_models.gpu.swin import WindowBlock

    for parent in list(network.modules()):
        for name, child in parent.named_children():
            for faster in (TokenBlock, WindowBlock):
                if faster.fits(child):
                    setattr(parent, name, faster(child))
    parts = [*getattr(network, "branches", []), *getattr(network, "front_ends", {}).values()]
    for patch_embed, *stages in getattr(network, "swins", {}).values():
        parts.append(patch_embed)
        for stage in stages:
            parts += [stage.downsample, *(getattr(each, "body", each) for each in stage.blocks)]
    return parts


def _side_by_side(
    streams: dict[int, torch.cuda.Stream], branches: Sequence[nn.Module], inputs: Sequence[Tensor]
) -> list[Tensor]:
    main, outputs = torch.cuda.current_stream(), []
    for i, (branch, each) in enumerate(zip(branches, inputs, strict=True)):
        stream = streams.setdefault(i, torch.cuda.Stream())
        stream.wait_stream(main)
        with torch.cuda.stream(stream):
            outputs.append(branch(each))
        # The allocator must not hand these out again while the other stream still reads them.
        each.record_stream(stream)
        outputs[-1].record_stream(main)
    for stream in streams.values():
        main.wait_stream(stream)
    return outputs
