import io
import struct
import zipfile
import zlib

import numpy as np
import pandas as pd
import pytest
from helpers import call, listed, sea, tiff

from sarship.sample.opensarship import zipped
from sarship_models.errors import SarshipError

GRD = "S1A_IW_GRDH_1SDV_20150823T221233_20150823T221258_007396_00A2CA_54D0"
SHIP = """<ship><SARShipInformation><Center_x>{x}</Center_x><Center_y>7</Center_y>
<Incidence>30</Incidence></SARShipInformation><AISShipInformation><MMSI>41333800{x}</MMSI>
<Name>A<!\xe9 </Name><Length>{length}</Length><Width>32</Width></AISShipInformation>
<Elaborated_type>Bulk Carrier</Elaborated_type></ship>"""


def scene(bands=None):
    bands = [sea(level=0.003), sea(level=0.03)] if bands is None else bands
    ships = SHIP.format(x=1, length=190) + SHIP.format(x=2, length=0)
    return {
        "Patch/Search and Rescue vessel_x2_y7.tif": b"",
        "Patch_Cal/Cargo_x1_y7.tif": tiff(bands),
        "Patch_Cal/Search_x2_y7.tif": tiff(np.flip(bands, 1)),
        "Ship.xml": f"<ShipList>{ships}<\\ShipList>".encode("latin1"),
    }


def rar(files):
    """A RAR 4 archive with its members stored."""

    def block(kind, flags, body):
        header = struct.pack("<BHH", kind, flags, 7 + len(body)) + body
        return struct.pack("<H", zlib.crc32(header) & 0xFFFF) + header

    content = b"Rar!\x1a\x07\x00" + block(0x73, 0, bytes(6))
    for name, data in files.items():
        path = name.replace("/", "\\").encode()
        facts = (len(data), len(data), 2, zlib.crc32(data), 0, 20, 0x30, len(path), 0x20)
        content += block(0x74, 0x8000, struct.pack("<IIBIIBBHI", *facts) + path) + data
    return content + block(0x7B, 0, b"")


def wrapped(folder, files):
    return {f"{folder}/{name}": data for name, data in files.items()}


PACKINGS = {
    "release 2": lambda: {f"{GRD}.zip": zipped(scene())},
    "release 1": lambda: {"renamed.zip": zipped(wrapped(GRD, scene()))},
    "downloaded twice": lambda: {f"{GRD}(1).zip": zipped(scene())},
    "unpacked": lambda: wrapped(f"OpenSARShip_1/{GRD}", scene()),
    "rar": lambda: {f"{GRD}.rar": rar(scene())},
    "rar in a zip": lambda: {"OpenSARShip_2.zip": zipped({f"a/{GRD}.rar": rar(scene())})},
    "three deep": lambda: {"all.zip": zipped({"1.zip": zipped({f"{GRD}.zip": zipped(scene())})})},
    "from a Mac": lambda: {f"{GRD}.zip": zipped(scene() | wrapped("__MACOSX", scene()))},
    "from Windows": lambda: {
        f"{GRD}.ZIP": zipped({k.replace("/", "\\"): v for k, v in scene().items()})
    },
}


def lay_out(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return listed(folder)


@pytest.mark.parametrize("packing", PACKINGS)
def test_every_packing_reads_the_same(tmp_path, packing):
    chips = lay_out(tmp_path, PACKINGS[packing]())
    assert list(chips["problem"]) == ["", ""]
    assert list(chips["chip_id"]) == [f"{GRD}_x1_y7", f"{GRD}_x2_y7"]
    assert list(chips["label"]) == ["Cargo", "Search"]
    assert list(chips["mmsi"]) == [413338001, 413338002]
    assert chips["length_m"].fillna(-1).tolist() == [190, -1]
    first = chips.iloc[0]
    assert (first["detailed_label"], first["name"][:3]) == ("Bulk Carrier", "A<!")
    assert first["co_pol_db"] - first["cross_pol_db"] == pytest.approx(10, abs=0.01)


def test_slc_spacing_is_on_the_ground_and_one_band_is_co_pol(tmp_path):
    name = GRD.replace("GRDH_1SDV", "SLC__1SSV")
    chip = lay_out(tmp_path, {f"{name}.zip": zipped(scene([sea()]))}).iloc[0]
    assert (chip["product"], chip["polarisations"], chip["has_cross_pol"]) == ("SLC", "VV", False)
    assert (chip["row_m"], chip["col_m"]) == pytest.approx((13.9, 4.66))


@pytest.mark.parametrize("order", [1, -1])
def test_hh_and_hv_are_ordered_by_brightness(tmp_path, order):
    bands = [sea(level=0.003), sea(level=0.03)][::order]
    chips = lay_out(tmp_path, {GRD.replace("SDV", "SDH") + ".zip": zipped(scene(bands))})
    assert (chips["co_pol_db"] > chips["cross_pol_db"]).all()
    assert set(chips["polarisations"]) == {"HH+HV"}


def test_the_8_bit_download_pairs_its_files(tmp_path):
    files = {
        f"Patch_Uint8/Visual_Cargo_x1_y7_{name}.tif": tiff(np.full((9, 9), value, np.uint8))
        for name, value in (("vh", 10), ("vv", 100))
    }
    chip = lay_out(tmp_path, wrapped(GRD, files)).iloc[0]
    assert chip["radiometry"] == "stretched"
    assert (chip["co_pol_db"], chip["cross_pol_db"]) == pytest.approx((40, 20))


def test_damage_costs_only_what_is_damaged(tmp_path):
    broken = scene() | {"Patch_Cal/Cargo_x1_y7.tif": b"II*\0junk"}
    inner = {
        f"{GRD}.zip": zipped(broken),
        "cut.zip": zipped(scene())[:500],
        "cut.rar": rar(scene())[:900],
    }
    chips = lay_out(tmp_path, {"all.zip": zipped(inner)})
    assert list(chips["problem"]) == ["unreadable image", "", "unreadable file", "unreadable file"]
    assert "all.zip/cut.zip is damaged" in chips["remedy"].iloc[-1]
    with pytest.raises(SarshipError, match=r"cut\.zip is damaged.*again"):
        call(tmp_path, "chips", "all.zip", "--out", "chips.csv")
    assert len(pd.read_csv(tmp_path / "chips.csv")) == 1


def test_archives_nested_without_end_are_refused(tmp_path):
    content = zipped(scene())
    for _ in range(6):
        content = zipped({"inner.zip": content})
    assert "inside 4 archives" in lay_out(tmp_path, {"a.zip": content})["remedy"].item()


def test_real_archives(real_data, tmp_path):
    call(tmp_path, "chips", real_data / "opensarship", "--out", "chips.csv")
    chips = pd.read_csv(tmp_path / "chips.csv")
    assert len(chips) == chips["chip_id"].nunique() == chips["mmsi"].count() == 258
    assert chips["polarisations"].value_counts().to_dict() == {"VV+VH": 134, "VV": 124}
    assert set(chips["product"]) == {"GRD", "SLC"}
    scenes = chips.groupby("scene")[["co_pol_db", "cross_pol_db"]].median()
    assert scenes["co_pol_db"].between(-19, -10).all()
    assert scenes["cross_pol_db"].dropna().between(-27, -20).all()
    known = chips[chips["mmsi"] == 311013500].iloc[0]
    assert (known["length_m"], known["width_m"], known["name"]) == (189, 32, "BULK SATURN")


def test_real_vv_is_the_band_that_the_data_sets_own_vv_picture_shows(real_data):
    import rasterio
    from scipy.stats import spearmanr

    from sarship.sources.ingest import temporary_store
    from sarship.store.chips import read_chips

    path = next(real_data.glob("opensarship/*2D00.zip"))
    archive = zipfile.ZipFile(path)
    with temporary_store([path]) as store:
        for file, chip in zip(
            store.chips["file"], read_chips(store.folder, store.chips), strict=True
        ):
            name = "Patch_Uint8/Visual_" + file.rpartition("/")[2].replace(".tif", "_vv.tif")
            with rasterio.open(io.BytesIO(archive.read(name))) as picture:
                vv = picture.read(1).ravel()
            assert spearmanr(vv, chip.co_pol.ravel())[0] > spearmanr(vv, chip.cross_pol.ravel())[0]
