"""Small simulated projects, and ways to run them."""

import contextlib
import csv
import http.server
import io
import json
import logging
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
import rasterio
import requests

from sarship.cli import app
from sarship.cli.scan import spread_ais_option
from sarship.dataset.match import match
from sarship.dataset.split import split_task
from sarship.layout import Project
from sarship.project.create import create_project
from sarship.sample.imaging import image_ship
from sarship.sample.ships import make_ships
from sarship.settings.file import read_params, update_params
from sarship.sources.ingest import temporary_store

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parents[1]
SMALL_BERT = "google/bert_uncased_L-2_H-128_A-2"
# Container ships, tankers and fishing boats: kinds that a tiny network learns in seconds.
EASY_SHARES = (0, 0.34, 0, 0, 0.33, 0.33, 0, 0, 0)
TASK = {"classes": {"cargo": [], "tanker": [], "fishing": []}}
SARNET = {
    "network": {"family": "sarnet", "width": 8},
    "window_m": 320,
    "epochs": 8,
    "learning_rate": 0.005,
}
CNN = {
    "network": {"family": "dpss", "backbone": "test_resnet", "pretrained": False, "input_px": 32},
    "window_m": 320,
    "epochs": 8,
    "batch_size": 16,
    "learning_rate": 0.005,
}
LFPF = CNN | {
    "network": {
        "family": "lfpf",
        "backbone": "swin_tiny_patch4_window7_224",
        "backbone_args": {"embed_dim": 8, "depths": [1, 1, 1], "num_heads": [1, 2, 2]},
        "pretrained": False,
        "input_px": 32,
        "text_encoder": SMALL_BERT,
    },
    "epochs": 3,
    "learning_rate": 0.002,
}


def tiff(bands, **options):
    bands = np.asarray(bands)
    bands = bands[None] if bands.ndim == 2 else bands
    count, height, width = bands.shape
    names, packing = options.pop("names", None), options.pop("packing", None)
    with rasterio.MemoryFile() as file:
        with file.open("GTiff", width, height, count, dtype=bands.dtype, **options) as image:
            image.write(bands)
            if names:
                image.descriptions = names
            if packing:
                image.scales, image.offsets = ([each] * count for each in packing)
        return file.read()


def sea(seed=0, level=0.03, side=21):
    return (level * np.random.default_rng(seed).gamma(4, 0.25, (side, side))).astype(np.float32)


def write_chips(folder, count, seed=0, shares=EASY_SHARES, gain_db=0.0):
    """A folder with a labels.csv. Its chips carry no mark, so they pass for real ones."""
    rng = np.random.default_rng(seed)
    population = make_ships(rng, count * 2, shares)
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for i in range(count):
        ship = population[rng.integers(len(population))]
        bands = image_ship(
            rng, ship, rng.uniform(0, 7), 33, (10, 10), 21, (rng.normal(-16, 1), -24.5)
        )
        for name, band in zip(("vv", "vh"), bands, strict=True):
            (folder / f"{i}_{name}.tif").write_bytes(tiff(band * np.float32(10 ** (gain_db / 10))))
        size = (ship.length_m, ship.width_m) if ship.reports_size else ("", "")
        day = f"2024-{seed % 12 + 1:02d}-{i % 10 + 1:02d}"
        rows.append((f"{i}_vv.tif", f"{i}_vh.tif", ship.kind.label, ship.mmsi, *size, day, day))
    with (folder / "labels.csv").open("w", newline="") as file:
        header = ("vv", "vh", "label", "mmsi", "length_m", "width_m", "scene", "time")
        csv.writer(file).writerows([header, *rows])
    return folder


@contextlib.contextmanager
def editing(path):
    """A CSV file as a table of text, written back afterwards."""
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    yield table
    table.to_csv(path, index=False)


def replace_section(project, **sections):
    update_params(project.params, {name: {} for name in sections})
    update_params(project.params, sections)


def make_project(root, chips=200, models=None, tasks=None):
    project = create_project(root, "quick", sample=False)
    if chips:
        write_chips(project.data / "chips" / "first", chips)
    tasks = {"sentinel1": TASK} if tasks is None else tasks
    replace_section(project, tasks=tasks, models=models or {"sarnet": SARNET})
    return project


def run_data_stages(project):
    from sarship.quality.validate import validate

    params = read_params(project.params)
    for stage in ("ais", "detect", "associate", "ingest"):
        call(project, "stage", stage)
    validate(project, params.quality)
    match(project, params)
    return {task: split_task(project, task, params.split) for task in params.tasks}


def run_to_evaluation(project):
    from sarship.evaluation.evaluate import evaluate
    from sarship.training.train import train

    run_data_stages(project)
    params = read_params(project.params)
    for task in params.tasks:
        for model in params.models:
            train(project, params, task, model)
        shutil.rmtree(project.evaluation(task), ignore_errors=True)
        evaluate(project, params, task)


def run_stages(project):
    """Every stage in this process, which is many times faster than through DVC."""
    from sarship.promotion.status import read_statuses

    run_to_evaluation(project)
    call(project, "stage", "report")
    call(project, "stage", "promote")
    call(project, "stage", "scan")
    return read_statuses(project)


def call(where, *arguments):
    """A command in this process. Gives what it printed; its errors are raised."""
    folder = where.root if isinstance(where, Project) else where
    logging.getLogger("sarship").setLevel(logging.INFO)
    with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()) as printed:
        app(spread_ais_option(list(map(str, arguments))), standalone_mode=False)
    return printed.getvalue()


def shell(folder, program, *arguments, fails=False, env=None):
    """A program of this environment, in its own process."""
    done = subprocess.run(
        [BIN / program, *map(str, arguments)], cwd=folder, capture_output=True, text=True, env=env
    )
    assert (done.returncode != 0) == fails, done.stdout[-3000:] + done.stderr[-6000:]
    assert "Traceback" not in done.stderr or program != "sarship", done.stderr
    return done


def listed(*paths):
    """The store's chip table for these paths, joined to its AIS."""
    from sarship.dataset.identity import join_ais

    with temporary_store(list(paths)) as store:
        return join_ais(store.chips, store.ais)


def scan(folder, *arguments):
    call(folder, "scan", *arguments, "--out", "found.parquet")
    return pd.read_parquet(folder / "found.parquet")


def ocean(ships, seed=0, shape=(1300, 700)):
    """Sigma0 of both polarisations, with ships as (row, column, rows, columns)."""
    bands = (
        np.random.default_rng(seed).gamma(4.4, 1 / 4.4, (2, *shape))
        * np.array([0.03, 0.003])[:, None, None]
    )
    for row, col, rows, cols in ships:
        bands[:, row - rows // 2 : row + rows // 2 + 1, col - cols // 2 : col + cols // 2 + 1] *= (
            200
        )
    return bands.astype(np.float32)


def read_ais(*paths):
    """The cleaned rows, and the first file's statistics."""
    from sarship.ais.partitions import cleaned_batches, temporary_partitions
    from sarship.ais.statistics import read_statistics

    with temporary_partitions(list(paths)) as partitions:
        batches = [batch.to_pandas() for batch in cleaned_batches(partitions)]
        return pd.concat(batches, ignore_index=True), read_statistics(partitions[0])


@contextlib.contextmanager
def serving(arguments, health, folder, env=None):
    """An MLflow server on a free loopback port. Gives its address."""
    port = free_port()
    env = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"} | (env or {})
    command = [BIN / "mlflow", *map(str, arguments), "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, cwd=folder, env=env, start_new_session=True) as server:
        try:
            for _ in range(600):
                assert server.poll() is None
                with contextlib.suppress(requests.ConnectionError):
                    if requests.get(f"http://127.0.0.1:{port}/{health}", timeout=60).ok:
                        break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)


@contextlib.contextmanager
def browser_page():
    """A page in a real Chromium, and every address that it asks for. Only local ones are served."""
    from playwright.sync_api import sync_playwright

    names = ("chromium", "chromium-browser", "google-chrome")
    if not (chromium := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
        yield page, asked


def read_in_browser(*paths, row=None):
    """Each page's text, after checking it, and after a click on the `row` that has this text."""
    texts = []
    with browser_page() as (page, asked):
        for path in paths:
            open_page(page, asked, path)
            if row:
                page.locator("tbody tr", has_text=row).first.click()
            texts.append(page.inner_text("body"))
    return texts


SMALLEST_TEXT = """Math.min(...[...document.body.querySelectorAll('*')]
    .filter(e => [...e.childNodes].some(n => n.nodeType == 3 && n.data.trim()) && e.offsetWidth)
    .map(e => parseFloat(getComputedStyle(e).fontSize)))"""


def open_page(page, asked, path):
    """Checks it offline, on a phone's screen and on a desk's. Gives its text."""
    asked.clear()
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(path.as_uri())
    assert [url for url in asked if not url.startswith("data:")] == [path.as_uri()]
    assert page.evaluate("[...document.images].every(i => i.naturalWidth > 0)")
    assert all(
        len(alt.split()) > 4 for alt in page.evaluate("[...document.images].map(i => i.alt)")
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.evaluate(SMALLEST_TEXT) >= 12
    assert re.search(r"Made on \S+ at \S+ UTC by sarship .*, from ", page.inner_text("footer"))
    page.set_viewport_size({"width": 1280, "height": 800})
    page.reload()
    assert page.evaluate("document.documentElement.scrollWidth") <= 1280
    assert page.title() != "run" and not errors
    files = "[...document.links].filter(a => a.protocol != 'blob:').map(a => a.pathname)"
    for link in page.evaluate(files):
        assert (path.parent / unquote(link)).is_file()
    return page.inner_text("body")


def saved(page, action):
    """The text of the file that an action makes the browser save."""
    with page.expect_download() as download:
        action()
    return Path(download.value.path()).read_text()


def quick_project(tmp_path, source, under):
    shell(tmp_path, "sarship", "init", "project", "--preset", "quick")
    project = Project(tmp_path / "project")
    shutil.copytree(source, project.data / under / source.name, copy_function=shutil.copyfile)
    return project


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition, seconds=300, every=0.2):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {condition}"
        time.sleep(every)
    return result


@contextlib.contextmanager
def webhook():
    """A real receiver on loopback. Gives its address, and the messages that it gets."""
    messages = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/hook", messages
        server.shutdown()
