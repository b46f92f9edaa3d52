"""Whole commands, each in a process of its own."""

import math
import os
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import full_scene

from sarship.dataset.split import read_split, used
from sarship.project.create import create_project
from sarship.settings.file import read_params, update_params
from sarship.store.chips import read_chips
from sarship_models.predictor import Predictor
from speed import Row, inputs, median_seconds, python, sarship
from speed.networks import eager_seconds, plain_step_seconds
from speed.stock import MODELS, TITLES

UNZIP_AND_OPEN = """
import pathlib, sys, tempfile, zipfile, rasterio
settings = rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR")
with tempfile.TemporaryDirectory() as scratch, settings:
    for path in pathlib.Path(sys.argv[1]).glob("*.zip"):
        zipfile.ZipFile(path).extractall(pathlib.Path(scratch, path.stem))
    for path in pathlib.Path(scratch).glob("**/Patch_Cal/*.tif"):
        with rasterio.open(path) as image:
            image.read()
"""
READ_PIXELS = """
import sys, rasterio
for path in sys.argv[1:]:
    with rasterio.open(path) as image:
        image.read(1)
"""
FROM_PYTHON = """
import sys, sarship
sarship.open_project().champion("sentinel1").predict(sys.argv[1])
"""
DATA_STAGES = "-m", "dvc", "repro", "split"


def trained_project(root):
    """With the standard preset's sarnet as its champion."""
    project = create_project(root, "standard", sample=False)
    sarnet = read_params(project.params).models["sarnet"].model_dump(mode="json")
    update_params(project.params, {"models": {}})
    update_params(project.params, {"models": {"sarnet": sarnet | {"epochs": 5}}})
    inputs.write_scenes(project.data / "opensarship", 600)
    sarship("run", folder=root)
    return project


def epoch(scratch, large):
    """The train stage's second epoch, with its feeding, validation and checkpoint."""
    project = three_class_project(scratch, "standard", chips=150)
    changes = {"epochs": 3, "network": {"pretrained": False}}
    update_params(project.params, {"models": dict.fromkeys(TITLES, changes)})
    update_params(project.params, {"compute": {"device": "cpu"}})
    python(*DATA_STAGES, folder=project.root)
    splits = used(read_split(project.split("sentinel1")))["split"].value_counts()
    for name, title in TITLES.items():
        batch = MODELS[name].batch_size
        theirs = math.ceil(splits["train"] / batch) * plain_step_seconds(name, batch)
        theirs += splits["validation"] * eager_seconds(name, 1)
        command = [sys.executable, "-m", "sarship", "stage", "train", "sentinel1", name]
        with subprocess.Popen(command, cwd=project.root, stderr=subprocess.PIPE) as stage:
            ends = (time.perf_counter() for line in stage.stderr if b": epoch " in line)
            first, second = next(ends), next(ends)
            stage.kill()
        work = f"an epoch of {splits['train']} chips, {title}"
        yield Row(work, "eager fp32", theirs, second - first, "3")


def three_class_project(root, preset, chips):
    project = create_project(root, preset, sample=False)
    task = {"classes": {"cargo": [], "tanker": [], "fishing": []}, "ignore": ["*"]}
    update_params(project.params, {"tasks": {"sentinel1": task}})
    inputs.write_scenes(project.data / "opensarship", chips)
    return project


def predict(scratch, large):
    project = trained_project(scratch / "project")
    # Its time in the network alone, from a few batches, as though reading were free.
    rival = min(eager_seconds("dpss", batch) for batch in (1, 4, 16))
    # The first call after a change to the registry has to load MLflow.
    for count, when in ((100, ", after a promotion"), (100, ""), (10_000, ""))[: 2 + large]:
        inputs.write_pairs(chips := scratch / f"{count}{when}", count)
        seconds, _ = sarship("predict", chips, "--out", "answers.csv", folder=project.root)
        work = f"`predict` with sarnet, {count:,} chips{when}"
        yield Row(
            work, "eager DPSSMobileViTv2", rival * count, seconds, "50" if count > 100 else ""
        )
        if not when:
            from_python, _ = python("-c", FROM_PYTHON, chips, folder=project.root)
            yield Row("the same from Python", "the command", seconds, from_python, "1")
    predictor = Predictor.load(project.model("sentinel1", "sarnet"))
    chip = list(read_chips(project.store, read_split(project.split("sentinel1"))[:1]))
    ours = median_seconds(lambda: predictor.predict(chip))
    yield Row("sarnet, one chip", "eager DPSSMobileViTv2", eager_seconds("dpss", 1), ours, "30")


def ingest(scratch, large):
    for count in (300, 9000)[: 1 + large]:
        project = create_project(scratch / str(count), "quick", sample=False)
        inputs.write_scenes(project.data / "opensarship", count, whole=True)
        theirs, _ = python("-c", UNZIP_AND_OPEN, "data/opensarship", folder=project.root)
        ours, _ = sarship("stage", "ingest", folder=project.root)
        yield Row(f"ingest, {count:,} chips", "unzip, then rasterio", theirs, ours, "3")


def new_data(scratch, large):
    for count in (15_000, 150_000)[: 1 + large]:
        project = three_class_project(scratch / str(count), "quick", count)
        theirs, memory_gb = python(*DATA_STAGES, folder=project.root)
        yield Row(f"data stages, {count:,} chips", ours=theirs, target="4 GB", memory_gb=memory_gb)
        inputs.write_scenes(project.data / "opensarship", count // 100, first=count)
        ours, _ = python(*DATA_STAGES, folder=project.root)
        yield Row("the same with 1% new", "from nothing", theirs, ours, "10")
        shutil.rmtree(project.root)


def ais(scratch, large):
    script = Path(__file__).with_name("duckdb_ais.sql").read_text()
    for millions in (1, 10)[: 1 + large]:
        inputs.write_ais(scratch / "ais.csv", millions)
        theirs, _ = python("-c", f"import duckdb; duckdb.execute({script!r})", folder=scratch)
        ours, memory_gb = sarship("ais", "ais.csv", "--out", "clean.parquet", folder=scratch)
        work = f"`ais`, {millions} million rows"
        yield Row(work, "DuckDB", theirs, ours, "2, and 2 GB", memory_gb)


def scan(scratch, large):
    if not (real_data := os.environ.get("SARSHIP_REAL_DATA")):
        yield Row("`scan`")
        return
    chips = full_scene.real_chips(Path(real_data))
    for rows, size in ((2048, "an eighth of a scene"), (None, "a full scene"))[: 1 + large]:
        full_scene.build(Path(real_data), scratch, chips[: 20 if rows else None], rows)
        images = list(scratch.glob("*.SAFE/measurement/*"))
        theirs, _ = python("-c", READ_PIXELS, *images, folder=scratch)
        ours, _ = sarship("scan", full_scene.PRODUCT, "--out", "found.csv", folder=scratch)
        yield Row(f"`scan`, {size}", "reading its pixels", theirs, ours, "0.25")
    with zipfile.ZipFile(scratch / "scene.zip", "w", zipfile.ZIP_DEFLATED, True, 1) as archive:
        for path in scratch.glob("*.SAFE/**/*.*"):
            archive.write(path, path.relative_to(scratch))
    inside = [f"/vsizip/scene.zip/{path.relative_to(scratch)}" for path in images]
    theirs, _ = python("-c", READ_PIXELS, *inside, folder=scratch)
    ours, _ = sarship("scan", "scene.zip", "--out", "found.csv", folder=scratch)
    yield Row("the same, zipped", "reading its pixels", theirs, ours, "0.25")


def start(scratch, large):
    yield Row("`--help`", ours=sarship("--help", folder=scratch)[0], target="0.3 s")
    project = trained_project(scratch / "project")
    yield Row("`run` with nothing to do", ours=sarship("run", folder=project.root)[0], target="8 s")
