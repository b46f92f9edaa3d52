"""Checks and times training and prediction on a GPU host, with no network: make gpu-check

Each published network is trained on simulated bars by the train stage's own code, saved, loaded
again and asked the same chips. With several GPUs, that is done once more on all of them. Then both
are timed beside stock PyTorch's best setting.
"""

import argparse
import logging
import multiprocessing
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from speed import Row, median_seconds, stock

from sarship.settings.schema import Compute, Model
from sarship.store.chips import read_chips
from sarship.training.device import choose_device, process_count
from sarship.training.fit import fit, preprocessing_for
from sarship.training.processes import in_processes
from sarship.training.timing import random_step
from sarship_models.classifier import Classifier
from sarship_models.errors import SarshipError
from sarship_models.gpu.engine import BATCH, CompiledEngine
from sarship_models.predictor import Predictor

CHIPS = 192
LONG_RUN_STEPS = 10**6
MAX_PROBABILITY_GAP = 1e-3
GB_FOR_A_TIMING = 9
TINY = {
    "dpss": {"backbone": "test_resnet", "input_px": 32},
    "lfpf": {
        "input_px": 32,
        "backbone_args": {"embed_dim": 8, "depths": [1, 1, 1], "num_heads": [1, 2, 4]},
    },
}


def bars(store):
    """A chip store of bright bars on speckle. Their length gives their class."""
    rng, kinds = np.random.default_rng(0), np.arange(CHIPS) % 3
    pixels = rng.gamma(4, 0.003, (CHIPS, 2, 64, 64)).astype("<f4")
    for chip, kind in zip(pixels, kinds, strict=True):
        chip[:, 28 - 9 * kind : 36 + 9 * kind, 29:35] *= 300
    pixels.tofile(store / "bars.bin")
    numbers = np.arange(CHIPS)
    return pd.DataFrame(
        {"shard": "bars", "offset": numbers * pixels[0].nbytes, "radiometry": "calibrated"}
        | {"has_co_pol": True, "has_cross_pol": True, "rows": 64, "cols": 64}
        | {"row_m": 10.0, "col_m": 10.0, "length_m": 80.0 + 180 * kinds, "width_m": 60.0}
        | {"task_class": np.array(list("abc"))[kinds], "ship": numbers.astype(str)}
        | {"split": np.where(numbers % 4, "train", "validation"), "simulated": True}
        | {"weight": 1.0, "sampling_weight": 1.0}
    )


def short_recipe(name, tiny):
    fields = stock.MODELS[name].model_dump() | {"epochs": 6, "warmup_epochs": 1}
    fields["network"] |= {"pretrained": False}
    fields["network"] |= {"sizes": "mlp"} if name == "lfpf" else {}
    if tiny:
        fields["network"] |= TINY[name]
        fields["learning_rate"] = 0.003
    return Model.model_validate(fields)


def check(name, model, compute):
    """Prints a row, and says whether the network learned and kept its answers."""
    with tempfile.TemporaryDirectory(prefix="sarship-") as scratch:
        folder, device = Path(scratch), choose_device(compute).type
        table, processes = bars(folder), process_count(compute, model.batch_size)
        arguments = table, folder, stock.TASK, model, compute, folder / "checkpoint", name
        fitted = in_processes(processes, device == "cuda", fit, *arguments)
        fitted.classifier.save(folder)
        fitted.predictor.save(folder)
        chips = list(read_chips(folder, table[table["split"] == "validation"][:12]))
        trained = fitted.predictor.predict(chips).with_size
        gap = max(
            np.abs(Predictor.load(folder, each).predict(chips).with_size - trained).max()
            for each in {device, "cpu"}
        )
    first, *_, last = (epoch["loss"] for epoch in fitted.progress.curves)
    passed = last < first and gap < MAX_PROBABILITY_GAP
    cells = name, processes, f"{first:.3f} to {last:.3f}", f"{gap:.0e}", "yes" if passed else "NO"
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    return passed


def our_training(name):
    model = stock.MODELS[name]
    step = random_step(stock.TASK, model, Compute(device="cuda"), LONG_RUN_STEPS)
    rows = torch.arange(model.batch_size, device="cuda")
    return lambda: (step(rows, 0.0), step.loss_sum.item()), model.batch_size


def our_prediction(name):
    """From prepared chips in the host's memory, where stock PyTorch's are already on the GPU."""
    model, count = stock.MODELS[name], 4 * BATCH
    side = preprocessing_for(stock.TASK, model).size_px
    classifier = stock.stirred(Classifier(model.network.untrained(), 6, side, 768))
    # Untrained, every chip would be a close call and be answered twice.
    [*classifier.network.head.parameters()][-1].data[0] += 5
    engine = CompiledEngine(classifier.to("cuda", memory_format=torch.channels_last))
    inputs = torch.randn(count, 2, side, side).numpy(), torch.randn(count, 768).numpy()
    return partial(engine.infer, *inputs), count


def stock_training(name):
    batch = stock.MODELS[name].batch_size
    return stock.training_step(name, batch, "cuda"), batch


def stock_prediction(name):
    return stock.prediction(name, BATCH, "cuda"), BATCH


def seconds_a_chip(all_ready, gpu, job):
    """Jobs compile side by side, and then take the GPU in turn."""
    try:
        work, chips = job()
        work()
    finally:
        all_ready.wait()
    with gpu:
        return median_seconds(work) / chips


def speed_rows():
    pairs = {
        f"GPU {work}, {title}": (partial(theirs, name), partial(ours, name))
        for work, theirs, ours in [
            ("training", stock_training, our_training),
            ("prediction", stock_prediction, our_prediction),
        ]
        for name, title in stock.TITLES.items()
    }
    jobs, seconds = [job for pair in pairs.values() for job in pair], []
    at_once = max(1, torch.cuda.mem_get_info()[0] // (GB_FOR_A_TIMING * 2**30))
    context = multiprocessing.get_context("spawn")
    for start in range(0, len(jobs), at_once):
        some = jobs[start : start + at_once]
        with context.Manager() as manager, ProcessPoolExecutor(len(some), context) as pool:
            timed = partial(seconds_a_chip, manager.Barrier(len(some)), manager.Lock())
            seconds += pool.map(timed, some)
    for work, theirs, ours in zip(pairs, seconds[::2], seconds[1::2], strict=True):
        yield Row(work, "bf16, compiled, one CUDA graph", theirs, ours, "2")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", action="store_true", help="Check tiny networks on the CPU.")
    on_cpu = parser.parse_args().cpu
    logging.basicConfig(format="%(message)s")
    device = choose_device(Compute(device="cpu" if on_cpu else "cuda")).type
    print("CPU" if on_cpu else torch.cuda.get_device_name(), "with torch", torch.__version__)
    print("\n| network | processes | loss | gap after loading | passed |\n|---|---|---|---|---|")
    passed = [
        check(name, short_recipe(name, on_cpu), Compute(device=device, processes=processes))
        for processes in sorted({1, 1 if on_cpu else torch.cuda.device_count()})
        for name in TINY
    ]
    if not on_cpu:
        torch.cuda.empty_cache()
        print("\n| work | rival | theirs | ours | ratio | target |\n|---|---|---|---|---|---|")
        print(*speed_rows(), sep="\n")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except SarshipError as error:
        sys.exit(str(error))
