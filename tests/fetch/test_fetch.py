"""What is fetched, and what the project then makes of it."""

import copy
import json
import re
import shutil
import zipfile
from datetime import date

import numpy as np
import pandas as pd
import pytest
from helpers import SARNET, call, read_in_browser, replace_section, run_stages, scan, shell
from providers import (
    EAST,
    NORTH,
    WEST,
    WHOLE,
    Provider,
    add_simulated_pass,
    detections_in,
    fetch,
    files_in,
    set_fetch,
)
from rasterio.shutil import copy as copy_raster

from sarship.detection.detector import SHIPPED
from sarship.fetch import scene as fetch_scene
from sarship.fetch.products import offer_of
from sarship.fetch.structures import CREDIT
from sarship.git import git
from sarship.globe import to_xyz
from sarship.layout import Project
from sarship.reports.data_quality import raw_input_concerns
from sarship.sample.scene import write_scene_and_ais
from sarship.scenes.scene_map import SceneMap
from sarship.service import fetching
from sarship.settings.file import update_params
from sarship.sources.ingest import ingest
from sarship.store.chips import read_chips
from sarship_models.errors import SarshipError

SAME = ["detection_id", "time", "lat", "lon", "length_m", "row", "col", "status", "mmsi"]
SAME += ["incidence_deg", "flight_heading_deg", "ais_type", "ais_length_m", "dark_ship"]
CORNER = [WEST - 1, -1, WEST + 0.045, 0.045]


def test_a_fetched_scene_gives_what_its_delivery_gives(project, provider, items, tmp_path):
    provider.publish(items)
    assert "New scenes: 3. New files of AIS: 3." in fetch(project)
    assert sum(path == "/search" for path, _ in provider.asked) == 2  # pages
    write_scene_and_ais((delivered := Project(tmp_path / "delivered")).data, seed=0)
    shutil.copy(project.params, delivered.params)
    whole, fetched = detections_in(delivered), detections_in(project)
    pd.testing.assert_frame_equal(fetched[SAME][: len(whole)], whole[SAME])
    assert fetched.groupby("scene")["dark_ship"].sum().tolist() == [1, 1, 1]

    stores = ingest(delivered), ingest(project)
    exact, packed = (
        np.array([chip.bands for chip in read_chips(store.folder, store.chips[: len(whole)])])
        for store in stores
    )
    assert packed.dtype == np.float32
    np.testing.assert_allclose(packed, exact, rtol=10**0.00501 - 1)  # 0.05 dB
    assert list(stores[1].chips["label"][: len(whole)]) == list(stores[0].chips["label"])


def test_fetching_again_changes_nothing(project, provider, items):
    provider.publish(items)
    fetch(project)
    before = files_in(project.data), git(project.root, "rev-parse", "HEAD"), len(provider.sent)
    assert fetch(project) == "Nothing new was fetched.\n"
    after = files_in(project.data), git(project.root, "rev-parse", "HEAD"), len(provider.sent)
    assert after == before and git(project.root, "status", "--porcelain") == ""
    assert "nfiles: 30" in (project.root / "data.dvc").read_text()


def test_a_dry_run_foretells_the_bytes_and_downloads_none(project, provider, items):
    for asset in items[0]["assets"].values():
        asset.pop("file:size", None)
    provider.publish(items)
    (provider.folder / "files/ais/2020-06-02.csv.zst").unlink()
    printed = fetch(project, "--dry-run")
    assert re.search(r"AIS of 2020-06-02 .* not published", printed)
    assert sum(size for _, size in provider.sent) < 10 and not files_in(project.data)
    foretold = re.search(r"Scenes: 3. Days of AIS: 3. About (\d+) MB to read", printed)[1]
    assert f"Read {foretold} MB" in fetch(project)


def test_both_days_count_and_an_empty_result_is_no_error(project, provider, items):
    provider.publish(items)
    assert "Nothing new" in fetch(project, first="2019-01-01", last="2020-05-31")
    assert "New scenes: 1." in fetch(project, first="2020-06-02", last="2020-06-02")
    with pytest.raises(SarshipError, match="2020-06-03, is after the last"):
        fetch(project, first="2020-06-03", last="2020-06-02")
    set_fetch(project, collection="sentinel1")
    with pytest.raises(SarshipError, match="has no collection `sentinel1`"):
        fetch(project)


def test_with_no_area_nothing_is_asked(project, provider):
    set_fetch(project, area=None)
    with pytest.raises(SarshipError, match=r"no `fetch\.area`"):
        fetch(project)
    assert fetching.dispatch(project, None, None) == [] and provider.asked == []


@pytest.mark.parametrize("layout", ["tiles", "strips", "no ranges"])
def test_only_the_area_is_read_and_kept(project, provider, tmp_path, monkeypatch, layout):
    monkeypatch.setattr(fetch_scene, "MARGIN_M", (500, 500))  # the scene is only 12 km long
    shutil.rmtree(provider.folder / "files")
    options = {"write_image": copy_raster} if layout == "strips" else {}
    item = add_simulated_pass(provider.folder, 0, **options)
    for asset in item["assets"].values():
        asset.pop("file:checksum", None)
    provider.publish([item]).ranges = layout != "no ranges"
    south, west = NORTH - 0.04, EAST - 0.06
    set_fetch(project, area=[west, south, EAST + 1, NORTH + 1])
    fetch(project)
    share = provider.image_bytes() / sum(item["assets"][p]["file:size"] for p in ("vv", "vh"))
    assert share <= {"tiles": 0.4, "strips": 0.6, "no ranges": 1}[layout]

    write_scene_and_ais(tmp_path, seed=0)
    whole = scan(tmp_path, "scenes", "--ais", "ais").query("lat > @south and lon > @west")
    assert len(whole) >= 2
    pd.testing.assert_frame_equal(detections_in(project)[SAME], whole[SAME].reset_index(drop=True))
    (folder,) = project.scene_folders()
    km2 = json.loads((folder / "scene.json").read_text())["searched_km2"]
    assert km2 == pytest.approx(0.04 * 110.6 * 0.06 * 111.3, rel=0.05)
    call(project, "stage", "scan")
    table = pd.read_parquet(next(project.scans.glob("*/detections.parquet")))
    scene_map = SceneMap.read(folder)
    places = scene_map.plane.xy(to_xyz(table["lat"].to_numpy(), table["lon"].to_numpy()))
    assert len(places) == len(whole) and scene_map.coverage_at(folder, places).all()


def test_a_footprint_that_promised_too_much_gives_an_empty_scene(project, provider, items):
    items[0]["geometry"]["coordinates"][0][2] = [EAST + 1, NORTH + 1]
    items[0]["bbox"][2:] = [EAST + 1, NORTH + 1]
    provider.publish(items[:1])
    set_fetch(project, area=[EAST + 0.5, NORTH + 0.5, EAST + 0.8, NORTH + 0.8])
    fetch(project)
    assert detections_in(project).empty and provider.image_bytes() < 100_000
    assert "Nothing new" in fetch(project)


def test_an_area_across_the_antimeridian(project, provider, monkeypatch):
    from sarship.sample import scene as simulated

    monkeypatch.setattr(simulated, "WEST_DEG", 179.92)
    shutil.rmtree(provider.folder / "files")
    item = add_simulated_pass(provider.folder, 0)
    halves = [
        [[[a, 0], [b, 0], [b, NORTH], [a, NORTH], [a, 0]]]
        for a, b in ((179.92, 180), (-180, -179.918))
    ]
    item |= {"geometry": {"type": "MultiPolygon", "coordinates": halves}}
    provider.publish([item | {"bbox": [179.92, 0, -179.918, NORTH]}])
    set_fetch(project, area=[179.5, -1, -179.5, 1])
    assert "New scenes: 1." in fetch(project)
    found = detections_in(project)
    assert len(found) == 30 and (found["status"] == "matched").sum() == 29
    assert found["lon"].min() < -179.9 and found["lon"].max() > 179.9


def renamed(item, provider, old, new, **properties):
    """Another product with the same pixels."""
    other = json.loads(json.dumps(item).replace(old, new))
    source = provider.folder / "files" / item["assets"]["vv"]["href"].split("/")[2]
    shutil.copytree(source, source.with_name(source.name.replace(old, new)))
    other["id"] += "_other"
    other["properties"] |= properties
    return other


def test_one_product_of_a_pass_is_fetched(project, provider, items):
    first = items[0]
    first["properties"]["s1:processing_datetime"] = "2020-06-01T09:00:00Z"
    later = {"s1:processing_datetime": "2021-01-01T00:00:00Z"}
    reprocessed = renamed(first, provider, "000000_0000", "000000_AAAA", **later)
    single = renamed(first, provider, "1SDV", "1SSV", **later)
    single["id"] += "2"
    provider.publish([first, reprocessed, single])
    fetch(project)
    assert [path.name[-4:] for path in project.fetched.iterdir()] == ["AAAA"]
    newest = renamed(
        first, provider, "000000_0000", "000000_BBBB", **{"s1:processing_datetime": "2022"}
    )
    provider.publish([first, newest])
    assert "Nothing new" in fetch(project)


def test_a_ship_in_overlapping_slices_counts_once(project, provider, items):
    longer = {"end_datetime": "2020-06-01T06:00:09Z", "start_datetime": "2020-06-01T06:00:01Z"}
    provider.publish([items[0], renamed(items[0], provider, "T060001", "T060009", **longer)])
    assert "New scenes: 2. New files of AIS: 1." in fetch(project)
    found = detections_in(project)
    assert len(found) == 60 and found["duplicate"].sum() == 30 and found["dark_ship"].sum() == 1
    assert (ingest(project).chips["label"] != "").sum() == 29
    call(project, "stage", "scan")
    assert (
        "30 counted in another scene" in read_in_browser(*sorted(project.scans.glob("*/*.html")))[1]
    )


def test_a_delivery_goes_before_the_same_product_fetched(project, provider, items):
    provider.publish(items[:1])
    fetch(project)
    write_scene_and_ais(project.data, seed=0)
    assert len(detections_in(project)) == 30 and len(project.scene_folders()) == 1


def test_other_settings_search_again_and_leave_the_old_result(project, provider, items):
    provider.publish(items[:1])
    fetch(project)
    before = files_in(project.data)
    update_params(project.params, {"scan": {"threshold_sd": 80}})
    assert len(detections_in(project)) == 30
    assert "fetch --from 2020-06-01 --to 2020-06-01" in "".join(raw_input_concerns(project))
    assert "New scenes: 1. New files of AIS: 0." in fetch(project)
    assert len(detections_in(project)) < 30 and raw_input_concerns(project) == []
    assert before.items() < files_in(project.data).items()


def test_a_catalogue_of_zips(project, provider, items):
    write_scene_and_ais(provider.folder / "files", seed=0)
    (file,) = (provider.folder / "files/scenes").iterdir()
    assert zipfile.is_zipfile(file)
    items[0]["assets"] = {"Product": {"href": f"HOST/files/scenes/{file.name}"}}
    provider.publish(items[:1])
    set_fetch(project, area=CORNER)
    fetch(project)
    assert 0 < len(detections_in(project)) < 5


def test_items_that_cannot_be_used_are_named(project, provider, items, caplog):
    items[0]["assets"]["vv"]["href"] = "file:///measurement/vv.tiff"
    items[1] = json.loads(json.dumps(items[1]).replace("GRDH", "SLC_"))
    provider.publish(items)
    assert "New scenes: 1." in fetch(project)
    assert "neither on HTTP nor on S3" in caplog.text and "not a Sentinel-1 GRD" in caplog.text
    with pytest.raises(SarshipError, match="2 items cannot be used"):
        fetch(project, last="2020-06-02")


def test_real_items_name_their_real_files(real_data):
    for path in sorted(real_data.glob("stac/S1*.json")):
        text = path.read_text().replace("../../../tests/data-files/grd", "https://example.org")
        item = json.loads(text)
        unlisted = copy.deepcopy(item)
        unlisted["assets"] = {k: a for k, a in item["assets"].items() if len(k) == 2}
        product = offer_of(item).product
        assert product.name == item["properties"]["s1:product_identifier"]
        assert len(product.assets) == 5 and offer_of(unlisted).product == product
        for asset in product.assets.values():
            file = real_data / "sentinel1" / asset.address.removeprefix("https://example.org/")
            assert file.is_file() or file.suffix == ".tiff"


def test_a_damaged_fetched_scene_is_named(project, provider, items):
    provider.publish(items[:1])
    fetch(project)
    next(project.fetched.glob("*/pixels.bin")).write_bytes(b"")
    with pytest.raises(SarshipError, match="is not a whole fetched scene"):
        detections_in(project)


@pytest.mark.slow
def test_from_init_with_an_area_to_a_champion_that_outlives_the_provider(tmp_path, monkeypatch):
    monkeypatch.setenv("SARSHIP_REMOTE", str(tmp_path / "remote"))
    corners = [WHOLE[:2], [WHOLE[2], WHOLE[1]], WHOLE[2:], [WHOLE[0], WHOLE[3]], WHOLE[:2]]
    (tmp_path / "gulf.geojson").write_text(
        json.dumps({"type": "Polygon", "coordinates": [corners]})
    )
    shell(tmp_path, "sarship", "init", "gulf", "--area", "gulf.geojson")
    project, days = Project(tmp_path / "gulf"), ["--from", "2020-06-01", "--to", "2020-06-30"]
    replace_section(project, models={"sarnet": SARNET})
    with Provider(tmp_path).publish(
        [add_simulated_pass(tmp_path, s) for s in range(7)]
    ) as provider:
        set_fetch(project, catalogue=provider.url, ais=provider.ais)
        (tmp_path / "files/ais").rename(tmp_path / "late")
        assert "No AIS is published" in shell(project.root, "sarship", "fetch", *days).stdout
        assert "30 without AIS coverage" in shell(project.root, "sarship", "run").stdout
        (tmp_path / "late").rename(tmp_path / "files/ais")
        assert "New files of AIS: 7." in shell(project.root, "sarship", "fetch").stdout
    assert "Champion: sentinel1-simulated version 1" in shell(project.root, "sarship", "run").stdout

    git(tmp_path, "clone", "--branch", git(project.root, "tag"), "gulf", "clone")
    shell(tmp_path / "clone", "sarship", "prepare")
    run_stages(clone := Project(tmp_path / "clone"))
    weights = [p.model("sentinel1", "sarnet") / "weights.safetensors" for p in (project, clone)]
    assert weights[0].read_bytes() == weights[1].read_bytes()


def test_structures_come_from_overpass_once_and_whole(project, provider, items):
    provider.publish(items[:1])
    fetch(project)
    (dark,) = detections_in(project).query("dark_ship").itertuples()
    elements = [
        {"type": "way", "id": 1, "center": {"lat": dark.lat, "lon": dark.lon}},
        {"type": "node", "id": 2, "lat": 5, "lon": 5},
    ]
    set_fetch(project, structures=f"{provider.url}/files/interpreter")
    answer = provider.folder / "files/interpreter"
    answer.write_text(json.dumps({"elements": elements, "remark": "runtime error: timed out"}))
    with pytest.raises(SarshipError, match="only a part of the list"):
        fetch(project)
    answer.write_text(json.dumps({"elements": elements}))
    fetch(project)
    (file,) = project.structures
    assert pd.read_csv(file)[["osm", "source"]].to_numpy().tolist() == [["way/1", CREDIT]]
    found = detections_in(project)
    assert found["fixed"].sum() == 1 and not found["dark_ship"].any()
    assert "Nothing new" in fetch(project)


def test_a_worker_gets_the_projects_own_detector(project, provider, items):
    shutil.copy(SHIPPED, own := project.root / "mine.safetensors")
    update_params(project.params, {"scan": {"detector": own.name}})
    provider.publish(items[:1])
    batches = fetching.dispatch(project, date(2020, 6, 1), date(2020, 6, 1))
    own.unlink()
    for batch in batches:
        fetching.run_batch(batch)
    assert len(fetching.collect(project, fetching.shared_staging(project))) == 2
