"""Providers on loopback: rustac's STAC API, and a file server that can be made to fail."""

import contextlib
import hashlib
import http.server
import io
import json
import re
import secrets
import shutil
import subprocess
import tempfile
import threading
import time
import zipfile
from datetime import datetime, timedelta
from pathlib import Path

import pandas as pd
import rasterio
import requests
from compression import zstd
from helpers import BIN, call, free_port, wait_for
from rasterio.shutil import copy as copy_raster

from sarship.sample import scene as simulated
from sarship.sentinel1 import SENTINEL1_NAME
from sarship.settings.file import update_params

PAGE = 2  # items, however many are asked for
WEST, SOUTH = simulated.WEST_DEG, 0
EAST, NORTH = WEST + simulated.COLS * simulated.LON_PER_COL, simulated.ROWS * simulated.LAT_PER_ROW
WHOLE = [WEST - 0.1, SOUTH - 0.1, EAST + 0.1, NORTH + 0.1]


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_GET(self):
        own, (path, _, query) = self.server.provider, self.path.partition("?")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        own.asked.append((path, dict(self.headers)))
        fault = own.next_fault(path, self.headers.get("Range", ""))
        if isinstance(fault, int):
            self.answer(fault, b"", {"Retry-After": "0"})
        elif path.startswith("/token/"):
            self.answer(200, json.dumps({"token": f"sig={own.signature}"}).encode())
        elif not path.startswith("/files/"):
            self.search(own, body)
        elif own.wants_signature and query != f"sig={own.signature}":
            self.answer(403, b"")
        elif not (file := own.folder / path.lstrip("/")).is_file():
            self.answer(404, b"")
        else:
            self.send_file(own, file, fault)

    do_POST = do_GET

    def search(self, own, body):
        query = json.loads(body) | {"limit": PAGE} if body else None
        reply = requests.request(self.command, own.stac + self.path, json=query, timeout=30)
        text = reply.text.replace("SIGNATURE", own.signature)
        self.answer(reply.status_code, text.encode(), {"Content-Type": "application/json"})

    def send_file(self, own, file, fault):
        size, span = (
            file.stat().st_size,
            re.match(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")),
        )
        start, end = (
            (int(span[1]), min(int(span[2] or size) + 1, size)) if own.ranges else (0, size)
        )
        with file.open("rb") as stream:
            stream.seek(start)
            content = stream.read(end - start)
        headers = {"ETag": str(file.stat().st_mtime_ns)}
        headers |= {"Content-Range": f"bytes {start}-{end - 1}/{size}"} if own.ranges else {}
        own.sent.append((file.name, len(content)))
        time.sleep(len(content) / own.bytes_per_s)
        self.answer(206 if own.ranges else 200, content, headers, cut=fault == "cut")

    def answer(self, status, content, headers=None, cut=False):
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **(headers or {})}.items():
            self.send_header(name, value)
        self.close_connection = cut
        with contextlib.suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(content[: len(content) // 2] if cut else content)


class Provider(contextlib.ExitStack):
    """Serves `folder`/files, and a catalogue of the items that `publish` is given."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.asked, self.sent, self.faults = folder, [], [], []
        self.signature, self.wants_signature = secrets.token_hex(8), False
        self.ranges, self.bytes_per_s, self.lock = True, float("inf"), threading.Lock()
        server = self.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.provider, server.handle_error = self, lambda *_: None
        self.url = f"http://127.0.0.1:{server.server_port}"
        self.ais = self.url + "/files/ais/{date}.csv.zst"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self.callback(server.shutdown)

    def publish(self, items):
        file = Path(self.enter_context(tempfile.TemporaryDirectory()), "items.json")
        features = json.dumps({"type": "FeatureCollection", "features": items})
        file.write_text(features.replace("HOST", self.url))
        address = f"127.0.0.1:{free_port()}"
        command = [BIN / "rustac", "serve", file, "--create-collections", "-a", self.url]
        server = self.enter_context(subprocess.Popen([*command, "-b", address]))
        self.callback(server.kill)
        self.stac = f"http://{address}"

        def answers():
            with contextlib.suppress(requests.ConnectionError):
                return requests.get(self.stac, timeout=30).ok

        wait_for(answers, 60, 0.02)
        return self

    def fail(self, pattern, *faults):
        """The next requests whose path and range fit get these: a status, "cut", or a callback."""
        self.faults += [(pattern, fault) for fault in faults]

    def next_fault(self, path, span):
        with self.lock:
            found = next((f for f in self.faults if re.search(f[0], f"{path} {span}")), None)
            if found:
                self.faults.remove(found)
        return found and (found[1]() if callable(found[1]) else found[1])

    def expire(self):
        self.signature = secrets.token_hex(8)

    def image_bytes(self):
        return sum(size for name, size in self.sent if name.endswith(".tiff"))


def as_cog(source, target, tile_px=128):
    copy_raster(source, target, driver="COG", compress="zstd", blocksize=tile_px, level=1)


def item_of(folder, name, corners, start, stop):
    """As the Planetary Computer lists a product: with its report on interference for a schema."""

    def asset(path):
        with (file := folder / "files" / name / path).open("rb") as stream:
            checksum = "d50110" + hashlib.file_digest(stream, "md5").hexdigest()
        facts = {"file:size": file.stat().st_size, "file:checksum": checksum}
        return {"href": f"HOST/files/{name}/{path}", **facts}

    assets = {}
    for pol in ("vv", "vh"):
        assets[pol] = asset(f"measurement/iw-{pol}.tiff")
        assets[f"schema-calibration-{pol}"] = asset(
            f"annotation/calibration/calibration-iw-{pol}.xml"
        )
        assets[f"schema-product-{pol}"] = {
            "href": f"HOST/files/{name}/annotation/rfi/rfi-iw-{pol}.xml"
        }
    lons, lats = zip(*corners, strict=True)
    return {
        "type": "Feature",
        "stac_version": "1.0.0",
        "id": name[:-5],
        "collection": "sentinel-1-grd",
        "geometry": {"type": "Polygon", "coordinates": [[*corners, corners[0]]]},
        "bbox": [min(lons), min(lats), max(lons), max(lats)],
        "properties": {
            "datetime": f"{start.isoformat()}Z",
            "start_datetime": f"{start.isoformat()}Z",
            "end_datetime": f"{stop.isoformat()}Z",
        },
        "links": [],
        "assets": assets,
    }


def add_product(folder, name, files, write_image=as_cog):
    """`files` has a product's contents by ESA's paths. They are stored under AWS's shorter ones."""
    for path, content in files.items():
        short = re.sub(r"s1a-iw-grd-(v[vh])-[^.]*", r"iw-\1", path.partition(".SAFE/")[2])
        (target := folder / "files" / name / short).parent.mkdir(parents=True, exist_ok=True)
        if path.endswith(".tiff"):
            with rasterio.open(
                io.BytesIO(content) if isinstance(content, bytes) else content
            ) as image:
                write_image(image, target)
        else:
            target.write_bytes(content)


def add_simulated_pass(folder, seed, **options):
    """A scene of 25 ships, a day after the last seed's, and its day of AIS. Gives its item."""
    simulated.write_scene_and_ais(made := folder / f"made-{seed}", seed, days_apart=1)
    (zipped,), (ais,) = made.glob("scenes/*"), made.glob("ais/*")
    name = SENTINEL1_NAME.search(zipped.name)
    with zipfile.ZipFile(zipped) as archive:
        files = {path: archive.read(path) for path in archive.namelist()}
    add_product(folder, name[0], files, **options)
    start = datetime.fromisoformat(name["start"])
    elsewhere = [
        f"366000001,{start.isoformat()},5.0,-29.9,10,0,511,FAR AWAY,70,100,20",
        f"366000002,{start:%Y-%m-%d}T18:00:00,0.05,-29.9,10,0,511,MUCH LATER,70,100,20",
    ]
    (day := folder / f"files/ais/{start:%Y-%m-%d}.csv.zst").parent.mkdir(exist_ok=True)
    day.write_bytes(zstd.compress((ais.read_text() + "\n".join(elsewhere)).encode()))
    shutil.rmtree(made)
    stop = start + timedelta(seconds=simulated.ROWS * simulated.SECONDS_PER_ROW)
    corners = [[WEST, SOUTH], [EAST, SOUTH], [EAST, NORTH], [WEST, NORTH]]
    return item_of(folder, name[0], corners, start, stop)


def fetch(project, *options, first="2020-06-01", last="2020-06-03"):
    return call(project, "fetch", "--from", first, "--to", last, *options)


def set_fetch(project, **settings):
    update_params(project.params, {"fetch": settings})


def detections_in(project):
    for stage in ("ais", "detect", "associate"):
        call(project, "stage", stage)
    return pd.read_parquet(project.detections)


def files_in(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }
