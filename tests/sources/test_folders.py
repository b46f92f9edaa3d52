import numpy as np
import pandas as pd
import pytest
from helpers import listed, sea, tiff
from PIL import Image
from rasterio.transform import from_origin

from sarship.dataset.labels import class_of
from sarship.dataset.tasks import known_tasks
from sarship.sample.opensarship import zipped
from sarship.settings.schema import Task

VV, VH = sea(0, 0.03), sea(1, 0.003)
VV_DB = 10 * np.log10(np.median(VV))


def folder(root, table, **images):
    (root / "sub").mkdir(exist_ok=True)
    for name, content in ({"a_vv": tiff(VV), "a_vh": tiff(VH)} | images).items():
        (root / "sub" / f"{name}.tif").write_bytes(content)
    (root / "labels.csv").write_text(table)
    return listed(root)


def test_paths_as_people_type_them(tmp_path):
    chip = folder(
        tmp_path, "VV;VH;Label;MMSI\n.\\SUB\\A_VV.tif;./sub/a_vh.tif;Cargo;563012345,0\n"
    ).iloc[0]
    assert (chip["chip_id"], chip["mmsi"]) == (f"{tmp_path.name}/sub/a", 563012345)
    assert (chip["polarisations"], chip["co_pol_db"]) == ("VV+VH", pytest.approx(VV_DB, abs=1e-3))


@pytest.mark.parametrize(
    ("image", "units"),
    [
        (lambda: tiff([VV, VH]), ""),
        (lambda: tiff([VH, VV]), ""),
        (lambda: tiff([VH, VV * 0, VV], names=("Sigma0_VH", "angle", "Sigma0_VV")), ""),
        (lambda: tiff(10 * np.log10([VV, VH])), ""),
        (lambda: tiff(np.sqrt([VV, VH])), "Amplitude"),
        (
            lambda: tiff(np.rint(1e4 * np.log10([VV, VH]) + 6e4).astype("u2"), packing=(1e-3, -60)),
            "",
        ),
    ],
)
def test_one_file_of_any_band_order_and_units(tmp_path, image, units):
    chip = folder(tmp_path, f"path,label,units\nsub/b.tif,Cargo,{units}\n", b=image()).iloc[0]
    assert (chip["radiometry"], chip["polarisations"]) == ("calibrated", "VV+VH")
    assert chip["co_pol_db"] == pytest.approx(VV_DB, abs=1e-3)


def test_a_grey_picture_reads_the_same_however_it_was_saved(tmp_path):
    grey = np.random.default_rng(0).integers(256, size=(21, 21), dtype=np.uint8)
    paletted, coloured = Image.fromarray(255 - grey), Image.fromarray(grey)
    paletted.putpalette(bytes(255 - i for i in range(256) for _ in "rgb"))
    coloured.putpalette(bytes(level for i in range(256) for level in (i, 0, 255 - i)))
    pictures = {mode: Image.fromarray(grey).convert(mode) for mode in ("L", "LA", "RGB", "RGBA")}
    for name, picture in (pictures | {"P": paletted, "false": coloured}).items():
        for suffix in ("png", "tif"):
            picture.save(tmp_path / f"{name}-{suffix}.{suffix}")
    chips = listed(tmp_path)
    refused = chips["chip_id"].str.contains("false")
    assert chips.loc[refused, "remedy"].str.contains("false colours").sum() == 2
    assert list(chips.loc[~refused, "pixel_hash"]) == [chips["pixel_hash"].iloc[0]] * 10


def test_web_mercators_metres_are_halved_at_60_degrees(tmp_path):
    placed = tiff(VV, crs="EPSG:3857", transform=from_origin(0, 8_399_738, 20, 20))
    chip = folder(tmp_path, "vv,label\nsub/b.tif,x\n", b=placed).iloc[0]
    assert (chip["row_m"], chip["col_m"]) == pytest.approx((10, 10), abs=0.05)


def test_spacing_comes_from_the_table_then_the_image(tmp_path):
    placed = tiff(VV, crs="EPSG:32752", transform=from_origin(5e5, 9e6, 40, 40))
    table = "vv,label,pixel_m\nsub/b.tif,x,\nsub/b.tif,x,20\nsub/a_vv.tif,x,\n"
    assert list(folder(tmp_path, table, b=placed).query("problem == ''")["row_m"]) == [40, 20, 10]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("sub/none.tif,,Cargo,", "line 2: no image 'sub/none.tif'"),
        ("../outside.tif,,Cargo,", "no image '../outside.tif'"),
        ("sub/a_vv.tif,sub/small.tif,Cargo,", "differ in size"),
        ("sub/vrt.tif,,Cargo,", "not a readable image"),
        ("sub/a_vv.tif,,Cargo,5.63E+08", "rounded by a spreadsheet"),
        ("sub/a_vv.tif,,Cargo,563012345,9", "more cells than the header"),
    ],
)
def test_a_bad_row_costs_only_itself(tmp_path, row, message):
    (root := tmp_path / "chips").mkdir()
    (outside := tmp_path / "outside.tif").write_bytes(tiff(VV))
    vrt = (
        '<VRTDataset rasterXSize="21" rasterYSize="21"><VRTRasterBand dataType="Float32" band="1">'
        f"<SimpleSource><SourceFilename>{outside}</SourceFilename></SimpleSource>"
        "</VRTRasterBand></VRTDataset>"
    )
    table = f"vv,vh,label,mmsi\n{row}\nsub/a_vv.tif,sub/a_vh.tif,Cargo,\n"
    chips = folder(root, table, small=tiff(sea(side=9)), vrt=vrt.encode())
    assert message in chips["remedy"][0]
    assert chips["problem"][1] == ""


def test_images_with_no_table_are_paired_by_name(tmp_path):
    files = {"a_VV": VV, "a_VH": VH, "b": VV, "b_vh": VH, "c_hh": VV, "d_vh": VH}
    for name, band in files.items():
        (tmp_path / f"{name}.tif").write_bytes(tiff(band))
    assert list(listed(tmp_path)["polarisations"]) == ["VV+VH", "VV+VH", "HH", "VH"]
    pair = listed(tmp_path / "a_VH.tif", tmp_path / "a_VV.tif")
    assert pair["co_pol_db"].item() == pytest.approx(VV_DB, abs=1e-3)


def test_fusar(tmp_path):
    grey = np.arange(64, dtype=np.uint8).reshape(8, 8)
    for number, bands in enumerate([grey, [grey.T] * 3, grey[:, :7]], 1):
        path = tmp_path / f"FUSAR_Ship1.0/Tug/BulkCarrier/Ship_C01S02N000{number}.tiff"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(tiff(bands))
    (tmp_path / "FUSAR_Ship1.0/meta.csv").write_text(
        "id,mmsi,length,width,polarMode,centerLookAngle,heightspace,widthspace,path\n"
        "Ship_C01S02N0001,351445000,229,32,DH,30,1.7,1.1,Tug\\BulkCarrier\n"
        "Ship_C01S02N0002,351445001,100,32,DV,30,1.7,1.1,Tug\\BulkCarrier\n"
        "Ship_C01S02N0002,351445002,120,32,DV,30,1.7,1.1,Tug\\BulkCarrier\n"
        "Ship_C01S02N0009,351445003,120,32,DV,30,1.7,1.1,Tug\\BulkCarrier\n"
    )
    chips = listed(tmp_path)
    assert list(chips["problem"]) == ["", "", "", "AIS record without a chip"]
    assert list(chips["polarisations"][:2]) == ["HH", "VV"]
    assert chips["mmsi"][:3].fillna(0).tolist() == [351445000, 0, 0]
    assert chips["length_m"][:2].fillna(0).tolist() == [229, 0]
    first = chips.iloc[0]
    assert (first["detailed_label"], first["col_m"]) == ("Tug/BulkCarrier", pytest.approx(2.2))


def test_fusar_classes_have_the_papers_counts(real_data):
    folders = pd.read_csv(real_data / "fusar-labels/folders.csv")
    task = Task.model_validate(known_tasks()["fusar-7"])
    counts = folders.groupby(folders["folder"].map(lambda f: class_of(f, task)))["chips"].sum()
    assert counts.to_dict() == {
        "bulk_carrier": 273,
        "container_ship": 65,
        "fishing": 785,
        "general_cargo": 41,
        "other": 1607,
        "other_cargo": 42,
        "tanker": 148,
    }


def test_every_real_ais_label_is_a_class_of_the_working_task(real_data):
    labels = pd.read_csv(real_data / "opensarship1-metadata/metadata.csv")["category"]
    task = Task.model_validate(known_tasks()["sentinel1"])
    classes = labels.map({label: class_of(label, task) for label in labels.unique()})
    expected = {
        "cargo": 4120,
        "tanker": 835,
        "other": 546,
        "tug": 90,
        "fishing": 63,
        "passenger": 19,
    }
    assert classes.value_counts().to_dict() == expected


@pytest.mark.parametrize("how", ["macOS", "Windows", "downloaded twice"])
def test_a_repacked_folder_reads_the_same(tmp_path, how):
    files = {"labels.csv": "vv,label\nimages/Ægir_vv.tif,Cargo\n".encode()}
    files["images/Ægir_vv.tif"] = tiff(sea())
    (tmp_path / "ships.zip").write_bytes(zipped(files))
    if how == "macOS":
        files = {f"Downloads/ships/{name}": content for name, content in files.items()}
        files |= {f"__MACOSX/{name}": b"junk" for name in files} | {"Downloads/.DS_Store": b""}
        # The name's UTF-8 goes in without its flag.
        content = zipped({name.replace("Æ", "@@"): each for name, each in files.items()})
        content = content.replace(b"@@gir", "Ægir".encode())
    elif how == "Windows":
        files |= {"Thumbs.db": b"junk", "~$labels.csv": b"junk"}
        content = zipped({f"ships/{name}".replace("/", "\\"): c for name, c in files.items()})
    else:
        content = zipped(files)
    (tmp_path / "ships (1).zip").write_bytes(content)
    clean, repacked = (listed(tmp_path / name) for name in ("ships.zip", "ships (1).zip"))
    columns = ["chip_id", "label", "pixel_hash", "problem"]
    assert repacked[columns].equals(clean[columns]) and list(clean["problem"]) == [""]
