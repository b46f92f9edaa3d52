"""Input past a limit is refused by the real command, under a cap on its memory and time."""

import gzip
import resource
import subprocess
import zipfile

import numpy as np
import pyarrow as pa
import pytest
import rasterio
from helpers import BIN, listed, sea, tiff, write_chips

from sarship.files.tree import on_disk
from sarship.sample.opensarship import zipped
from sarship.scenes.safe import read_gain
from sarship_models.errors import SarshipError

MB = 2**20


def huge_member(path):
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("a.zip", "w") as a,
    ):
        for _ in range(400):
            a.write(bytes(MB))


def nested(width, depth):
    def write(path):
        content = zipped({"notes.txt": b""})
        for _ in range(depth):
            content = zipped({f"{i}.zip": content for i in range(width)})
        path.write_bytes(content)

    return write


def sparse(side, **options):
    def write(path):
        with rasterio.open(
            path, "w", "GTiff", side, side, 1, dtype="float32", sparse_ok=True, **options
        ):
            pass

    return write


def on_a_map(pixel_m):
    return {"crs": "EPSG:32631", "transform": rasterio.Affine(pixel_m, 0, 5e5, 0, -pixel_m, 0)}


def endless_lines(path):
    frame = pa.compress(b"\n" * 64 * MB, "zstd", asbytes=True)
    path.write_bytes(pa.compress(b"mmsi,lat,lon\n", "zstd", asbytes=True) + frame * 100)


CASES = {
    "huge member": ("chips", "a.zip", huge_member, "the limit for its size"),
    "deep": ("chips", "a.zip", nested(1, 6), "inside 4 archives"),
    "wide": ("chips", "a.zip", nested(60, 3), "a.zip"),
    "large chip": ("chips", "a.tif", sparse(50_000), "at most 4 of 2048"),
    "hollow chip": ("chips", "a.tif", sparse(2048), "the limit for its size"),
    "large scene": ("scan", "a.tif", sparse(200_000, tiled=True, **on_a_map(10)), "pixels a side"),
    "fine scene": ("scan", "a.tif", sparse(3000, **on_a_map(0.001)), "finer than 0.4 m"),
    "long line": (
        "ais",
        "a.gz",
        lambda p: p.write_bytes(gzip.compress(b"a" * 64 * MB, 1) * 99),
        "many megabytes",
    ),
    "endless lines": ("ais", "a.zst", endless_lines, "the limit for its size"),
    "long table": ("chips", "labels.csv", lambda p: p.write_bytes(b"vv\n" * 3_000_000), "lines"),
}


@pytest.mark.parametrize("case", CASES)
def test_it_is_refused_quickly(tmp_path, case):
    command, name, write, message = CASES[case]
    write(tmp_path / name)

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (3000 * MB,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (40, 40))

    done = subprocess.run(
        [BIN / "sarship", command, name],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=cap,
    )
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert message in done.stderr and len(done.stderr) < 2000


def test_no_member_or_cell_reaches_outside_its_folder(tmp_path):
    (secret := tmp_path / "outside.tif").write_bytes(tiff(sea()))
    vrt = f'<VRTDataset rasterXSize="21" rasterYSize="21"><VRTRasterBand band="1"><SimpleSource><SourceFilename>{secret}</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>'  # noqa: E501
    cells = ["../outside.tif", "..\\outside.tif", secret, f"file://{secret}", "pointer.tif"]
    files = {
        "labels.csv": "\n".join(["vv", *map(str, cells)]).encode(),
        "pointer.tif": vrt.encode(),
    }
    (tmp_path / "in").mkdir()
    for name, content in files.items():
        (tmp_path / "in" / name).write_bytes(content)
    (tmp_path / "in.zip").write_bytes(zipped(files | {"../written.tif": secret.read_bytes()}))
    chips = listed(tmp_path / "in", tmp_path / "in.zip")
    assert len(chips) == 2 * len(cells) and chips["offset"].isna().all()
    assert not list(tmp_path.parent.rglob("written.tif"))


def test_an_xml_entity_is_never_read(tmp_path):
    (tmp_path / "outside").write_text("600 600")
    (folder := tmp_path / "scene/annotation/calibration").mkdir(parents=True)
    vector = "<calibrationVector><line>{}</line><pixel>0 9</pixel><sigmaNought>{}</sigmaNought></calibrationVector>"  # noqa: E501

    def gain(values):
        head = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{(tmp_path / "outside").as_uri()}">]>'
        vectors = "".join(vector.format(line, values) for line in (0, 9))
        (folder / "calibration-a-vv-1.xml").write_text(f"{head}<a>{vectors}</a>")
        return read_gain(on_disk(tmp_path / "scene", "scene"), "vv")(np.ones(1), np.ones(1))

    assert gain("600 600") == pytest.approx(600)
    with pytest.raises(SarshipError, match="lacks sound sigmaNought"):
        gain("&e;")


def test_a_link_to_a_folder_above_is_not_followed(tmp_path):
    (write_chips(tmp_path / "chips", 2) / "again").symlink_to(tmp_path / "chips")
    assert len(listed(tmp_path / "chips")) == 2
