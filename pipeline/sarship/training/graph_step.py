"""The step on one GPU: bf16, a stream for each branch, and all of it replayed as one CUDA graph.

It may first meet a kind of GPU at a user's site. So each faster form must give the eager step's
loss and gradients there, and take less time, or it is not used.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor

from sarship.training.step import Step
from sarship_models.errors import SarshipError
from sarship_models.gpu.twin import compile_parts, gains_from_compiling, twin_of

log = logging.getLogger(__name__)
STEPS_BEFORE_CAPTURE = 3
TIMED_STEPS = 3
# Compiling takes about a minute, and about halves the time of a step.
MIN_SECONDS_TO_COMPILE = 120
MAX_LOSS_ERROR = 0.02
# Rounding alone moves gradients. A form may be twice as far from fp32 as an eager step in its
# precision is, and this much more.
MAX_EXTRA_GRADIENT_ERROR = 0.02


@dataclass(frozen=True)
class Trial:
    loss: float
    gradients: Tensor
    seconds: float

    def gradient_error(self, exact: "Trial") -> float:
        return float((self.gradients - exact.gradients).norm() / exact.gradients.norm())


class GraphStep(Step):
    graph: torch.cuda.CUDAGraph | None = None
    form = "eager"

    def prepare(self, steps: int, title: str) -> None:
        """Takes the fastest form that passes. The weights and the optimiser stay as they were."""
        self.classifier.train()
        self.rows.copy_(torch.arange(len(self.rows)) * (len(self.train.labels) // len(self.rows)))
        for group in self.optimiser.param_groups:
            group["lr"].zero_()
        try:
            self._try_forms(steps)
        except Exception as error:  # the compiler, Triton and CUDA each raise their own
            cause = str(error).partition("\n")[0]
            log.warning(
                "%s: using the %s step, as a faster one failed: %s", title, self.form, cause
            )

    def _try_forms(self, steps: int) -> None:
        bf16, self.bf16 = self.bf16, False
        try:
            best = exact = self._trial()
        finally:
            self.bf16 = bf16
        rounded = self._trial()
        for form in ("graph", "compiled graph"):
            if form == "compiled graph" and not self._repays_compiling(steps * best.seconds):
                return
            before = self.forward, self.graph
            try:
                trial = self._capture(compiled=form == "compiled graph")
                _check(trial, exact, rounded, best.seconds)
            except Exception:
                self.forward, self.graph = before
                self.bf16 = bf16 and (self.graph is not None or rounded.seconds < exact.seconds)
                raise
            best, self.form = trial, form

    def take(self) -> None:
        if self.graph:
            self.graph.replay()
        else:
            self.run()

    def _repays_compiling(self, seconds: float) -> bool:
        is_long = seconds >= MIN_SECONDS_TO_COMPILE
        return is_long and self.bf16 and gains_from_compiling(self.classifier)

    def _capture(self, compiled: bool) -> Trial:
        self.forward = twin = twin_of(self.classifier)
        if compiled:
            compile_parts(twin)
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        generator = torch.cuda.default_generators[torch.cuda.current_device()]
        untouched = generator.clone_state()
        with self._undone():
            torch.cuda.synchronize()
            # Capture needs the optimiser's state and cuDNN's plans, made on a side stream.
            with torch.cuda.stream(stream):
                for _ in range(STEPS_BEFORE_CAPTURE):
                    self.run()
                self.optimiser.zero_grad()
                self._allow_capture(True)
                try:
                    with torch.cuda.graph(graph, stream=stream):
                        self.run()
                except Exception:
                    # A broken capture leaves the generator refusing to draw outside a graph.
                    generator.graphsafe_set_state(untouched)
                    raise
                finally:
                    self._allow_capture(False)
        self.graph = graph
        return self._trial()

    def _allow_capture(self, allowed: bool) -> None:
        """The fused optimiser works alike either way, but warns if this is on outside a capture."""
        for group in self.optimiser.param_groups:
            group["capturable"] = allowed

    def _trial(self) -> Trial:
        with self._undone():
            torch.manual_seed(0)
            self.loss_sum.zero_()
            self.take()
            loss, seconds = self.loss_sum.item(), []
            parameters = [p for p in self.classifier.parameters() if p.grad is not None]
            gradients = torch.cat([p.grad.flatten() for p in parameters]).cpu()  # type: ignore[union-attr]
            for _ in range(TIMED_STEPS):
                started = time.perf_counter()
                self.take()
                self.loss_sum.item()  # waits for the GPU
                seconds.append(time.perf_counter() - started)
        return Trial(loss, gradients, min(seconds))

    @contextmanager
    def _undone(self) -> Iterator[None]:
        """Restores values in place, since a graph keeps using the same memory."""

        def tensors() -> list[Tensor]:
            moments = [t for state in self.optimiser.state.values() for t in state.values()]
            return [*self.classifier.parameters(), *self.classifier.buffers(), *moments]

        saved = {tensor: tensor.detach().to("cpu", copy=True) for tensor in tensors()}
        try:
            yield
        finally:
            torch.get_device_module(self.device).synchronize()
            for tensor in tensors():
                tensor.detach().copy_(saved.get(tensor, torch.zeros(())))


def _check(trial: Trial, exact: Trial, rounded: Trial, seconds_to_beat: float) -> None:
    """Written so that a NaN fails."""
    allowed = 2 * abs(rounded.loss - exact.loss) + MAX_LOSS_ERROR * exact.loss
    if not abs(trial.loss - exact.loss) <= allowed:
        raise SarshipError(f"its loss is {trial.loss:.4g}, and that of fp32 is {exact.loss:.4g}.")
    error = trial.gradient_error(exact)
    if not error <= 2 * rounded.gradient_error(exact) + MAX_EXTRA_GRADIENT_ERROR:
        raise SarshipError(f"its gradients differ from those of fp32 by {error:.0%}.")
    if trial.seconds >= seconds_to_beat:
        raise SarshipError("it is no faster.")
