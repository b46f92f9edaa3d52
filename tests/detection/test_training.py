"""Labels in each format, and a detector trained on them."""

import json

import mlflow
import numpy as np
import pytest
from helpers import call, ocean, scan, tiff
from PIL import Image
from rasterio.transform import from_origin

from sarship.detection.detector import Detector, shipped_detector
from sarship.detection.ships import ANGLE, COL, LENGTH, ROW, decode
from sarship.detector_training.examples import CROP_PX, WIDE, random_crop
from sarship.detector_training.fit import _targets
from sarship.detector_training.labels import read_labelled
from sarship.detector_training.scoring import are_right
from sarship.project.create import create_project
from sarship.settings.file import update_params
from sarship_models.errors import SarshipError

SHAPE = (120, 200)
SHIPS = [(30, 50, 5, 31), (80, 140, 41, 7)]  # row, column, rows, columns
BOXES = [[col - cols // 2, row - rows // 2, cols, rows] for row, col, rows, cols in SHIPS]


def write_labelled(folder, count):
    """As COCO and as YOLO at once."""
    for part in ("images", "labels", "annotations"):
        (folder / part).mkdir(parents=True)
    document = {"images": [], "annotations": []}
    for number in range(count):
        grey = (150 * np.sqrt(ocean(SHIPS, number, SHAPE)[0])).clip(0, 255).astype(np.uint8)
        Image.fromarray(grey).convert("RGB").save(folder / f"images/{number}.png")
        document["images"].append({"id": number, "file_name": f"{number}.png"})
        document["annotations"] += [{"image_id": number, "bbox": box} for box in BOXES]
        shares = [
            np.array([x + w / 2, y + h / 2, w, h]) / (SHAPE[::-1] * 2) for x, y, w, h in BOXES
        ]
        lines = [" ".join(map(str, [0, *each])) for each in shares]
        (folder / f"labels/{number}.txt").write_text("\r\n".join(lines), "utf-8-sig")
    (coco := folder / "annotations/instances.json").write_text(json.dumps(document))
    return coco


def test_the_three_formats_agree(tmp_path):
    (coco,), (yolo,) = read_labelled(write_labelled(tmp_path, 1)), read_labelled(tmp_path)
    expected = [[30, 50, 31, 5, np.pi / 2], [80, 140, 41, 7, 0]]
    assert coco.ships == pytest.approx(np.array(expected)) and coco.bands.shape == (1, *SHAPE)
    assert yolo.ships == pytest.approx(coco.ships) and yolo.boxes == pytest.approx(coco.boxes)

    (scene := tmp_path / "abc123v").mkdir()
    for name, band in zip(("VV", "VH"), ocean([(600, 140, 41, 7)], shape=(700, 200)), strict=True):
        (scene / f"{name}_dB.tif").write_bytes(tiff(10 * np.log10(band)))
    (table := tmp_path / "validation.csv").write_text(
        "scene_id,detect_scene_row,detect_scene_column,vessel_length_m,confidence\n"
        "abc123v,600,140,410,HIGH\nabc123v,650,20,,LOW\n"
    )
    (tile,) = read_labelled(table)
    assert list(tile.ships[0, :3]) == [88, 140, 41] and len(tile.unsure) == 1
    assert tile.bands[0, 88, 140] > 1 > tile.bands[0].mean() > tile.bands[1].mean()
    assert "1.000" in call(tmp_path, "detector", "score", table)
    assert np.isfinite(_targets(*random_crop(np.random.default_rng(0), tile, WIDE)[1:])[0]).all()


def test_an_outline_gives_the_axis(tmp_path):
    document = json.loads((coco := write_labelled(tmp_path, 1)).read_text())
    document["annotations"][0]["segmentation"] = [[10, 14, 14, 10, 54, 50, 50, 54]]
    document["annotations"][1]["iscrowd"] = 1
    coco.write_text(json.dumps(document))
    (example,) = read_labelled(coco)
    assert example.ships[0, LENGTH] == pytest.approx(40 * 2**0.5) and len(example.unsure) == 1
    assert np.degrees(example.ships[0, ANGLE]) % 180 == pytest.approx(45)


@pytest.mark.parametrize(
    ("file", "text", "given", "message"),
    [
        ("labels/0.txt", "0 50 30 31 5", "", r"0\.txt, line 1 is not a class and a box"),
        ("labels/0.txt", "", "", "labels no ship"),
        ("images/0.png", "<html>", "", "not a readable image"),
        ("a.json", "[]", "a.json", "is not COCO"),
        ("a.json", '{"images": [],\n}', "a.json", "is not valid JSON.*line 1"),
        (
            "a.json",
            '{"annotations": [{"image_id": 1, "bbox": [1, NaN, 2, 2]}],'
            '"images": [{"id": 1, "file_name": "0.png"}]}',
            "a.json",
            "not all numbers",
        ),
        (
            "a.json",
            '{"annotations": [], "images": [{"id": 1, "file_name": "x.png"}]}',
            "a.json",
            "names x.png",
        ),
    ],
)
def test_mistaken_labels_are_named(tmp_path, file, text, given, message):
    write_labelled(tmp_path, 1)
    (tmp_path / file).write_text(text)
    with pytest.raises(SarshipError, match=message):
        read_labelled(tmp_path / given)


def test_a_crops_labels_lie_on_its_ships_and_decode_to_themselves(tmp_path):
    (example,), rng, checked = (
        read_labelled(write_labelled(tmp_path, 1)),
        np.random.default_rng(0),
        0,
    )
    for _ in range(60):
        image, ships, unsure = random_crop(rng, example, WIDE)
        inside = ships[((ships[:, :2] > 25) & (ships[:, :2] < CROP_PX - 25)).all(axis=1)]
        decoded = decode(_targets(ships, unsure)[:7], 0.999)
        for ship in inside:
            axis = np.array([np.cos(ship[ANGLE]), np.sin(ship[ANGLE])]) * ship[LENGTH]
            places = np.rint(ship[[ROW, COL]] + np.linspace(-0.35, 0.35, 7)[:, None] * axis)
            assert np.median(image[0][*places.astype(int).T]) > np.median(image[0]) + 0.15
            same = decoded[np.hypot(*(decoded[:, :2] - ship[:2]).T).argmin()]
            assert same[:4] == pytest.approx(ship[:4], abs=0.01)
            assert np.sin(same[ANGLE] - ship[ANGLE]) == pytest.approx(0, abs=0.01)
            checked += 1
    assert checked > 50


def test_a_box_takes_only_one_detection():
    boxes = np.array([[0, 0, 10, 10], [5, 5, 20, 20]])
    places = np.array([[6, 6], [2, 2], [9, 9], [15, 15], [30, 30]])
    assert list(are_right(places, boxes)) == [True, False, True, False, False]


def test_train_score_and_scan_with_ones_own_detector(tmp_path):
    project = create_project(tmp_path / "project", "quick", sample=False)
    with pytest.raises(SarshipError, match="Label more images"):
        call(
            project,
            "detector",
            "train",
            write_labelled(tmp_path / "few", 2),
            "--out",
            "a.safetensors",
        )
    coco = write_labelled(tmp_path / "many", 40)
    printed = call(project, "detector", "train", coco, "--out", "mine.safetensors", "--steps", 20)
    assert "sarship's own" in printed
    own = Detector.load(project.root / "mine.safetensors")
    assert not np.array_equal(*(each.weights["head.0.bias"] for each in (own, shipped_detector())))
    call(project, "detector", "score", tmp_path / "many", "--detector", "mine.safetensors")
    client = mlflow.MlflowClient(f"sqlite:///{project.root}/mlflow.db")
    scored, trained = client.search_runs([client.get_experiment_by_name("detector").experiment_id])
    assert scored.data.metrics["ships"] == 80 and scored.data.metrics["f1"] > 0.95
    assert len(client.get_metric_history(trained.info.run_id, "loss")) == 20
    assert [each.path for each in client.list_artifacts(trained.info.run_id)] == [
        "mine.safetensors"
    ]

    place = {"crs": "EPSG:32601", "transform": from_origin(500_000, 20_000, 10, 10)}
    (project.root / "a.tif").write_bytes(tiff(ocean(SHIPS, shape=SHAPE), **place))
    before = scan(project.root, "a.tif")
    update_params(project.params, {"scan": {"detector": "mine.safetensors"}})
    after = scan(project.root, "a.tif")
    assert len(before) == len(after) == 2 and list(before["score"]) != list(after["score"])
