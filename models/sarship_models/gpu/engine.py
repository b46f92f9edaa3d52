"""Prediction on a GPU in fp16, compiled for one batch size."""

import logging
import threading

import numpy as np
import torch

from sarship_models.classifier import Classifier
from sarship_models.export import with_close_calls_redone
from sarship_models.gpu.twin import compile_parts, twin_of

log = logging.getLogger(__name__)
BATCH = 128
# Chips whose two best logits are closer than this are answered again in fp32.
CLOSE_CALL = 0.05


class CompiledEngine:
    """Its first batch is compared with fp32. If it differs or fails, fp32 answers instead."""

    def __init__(self, classifier: Classifier) -> None:
        self.exact, self.is_checked = classifier, False
        self.twin: Classifier | None = twin_of(classifier).eval()
        self._lock = threading.Lock()

    def infer(self, images: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with self._lock:
            if not self.is_checked:
                self._check(images[:BATCH], sizes[:BATCH])
            if self.twin is None:
                return self.exact.infer(images, sizes)
            answers = _in_fp16(self.twin, images, sizes)
            return with_close_calls_redone(answers, CLOSE_CALL, self.exact.infer, images, sizes)

    def _check(self, images: np.ndarray, sizes: np.ndarray) -> None:
        assert self.twin
        self.is_checked = True
        try:
            compile_parts(self.twin)
            logits = _in_fp16(self.twin, images, sizes)[1]
            gap = np.abs(logits - self.exact.infer(images, sizes)[1]).max()
            problem = "" if gap < CLOSE_CALL / 2 else f"its logits differ by {gap:.2g}"
        except Exception as error:  # the compiler, Triton and CUDA each raise their own
            problem = str(error).partition("\n")[0]
        if problem:
            log.warning("Predicting in fp32, since the compiled network failed: %s", problem)
            self.twin = None


@torch.no_grad()
def _in_fp16(
    twin: Classifier, images: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    count = len(images)
    # The last batch is filled up with the first chips, so that all have one shape.
    rows = torch.arange(count + -count % BATCH, device=twin.pixel_mean.device) % count
    parts = [torch.as_tensor(each).to(twin.pixel_mean)[rows] for each in (images, sizes)]
    with torch.autocast("cuda", torch.float16):
        answers = map(twin.answer, *(each.split(BATCH) for each in parts))
        features, logits = zip(*answers, strict=True)
    return (
        torch.cat(features)[:count].float().cpu().numpy(),
        torch.cat(logits, 1)[:, :count].float().cpu().numpy(),
    )
