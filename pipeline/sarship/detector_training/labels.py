"""Reads labelled images: a COCO file, a YOLO folder, or xView3's table of points."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio
import shapely
from rasterio.windows import Window

from sarship.detector_training.examples import Example, ellipses_of
from sarship.files.rasters import DRIVERS, UNREADABLE, is_image, unpacked
from sarship.tables.cells import parse_number
from sarship.tables.encodings import encoding_of
from sarship.tables.reading import file_content, read_table
from sarship_models.chip import guess_units
from sarship_models.errors import SarshipError

POINT_REACH_PX = 20  # xView3 counts a detection within 200 m
TILE_PX = 512
XVIEW3_PIXEL_M = 10
XVIEW3 = "scene_id detect_scene_row detect_scene_column vessel_length_m confidence"
FORMS = "Give a COCO .json file, a YOLO folder with images/ and labels/, or xView3's .csv file."


def read_labelled(path: Path) -> list[Example]:
    """Every category counts as a ship."""
    if path.is_dir():
        examples = list(_yolo(path))
    elif path.suffix.lower() == ".json":
        examples = list(_coco(path))
    elif path.suffix.lower() in (".csv", ".gz", ".xlsx", ".parquet"):
        examples = list(_xview3(path))
    else:
        raise SarshipError(f"{path} holds no labelled images. {FORMS}")
    if not any(len(each.ships) for each in examples):
        raise SarshipError(f"{path} labels no ship. {FORMS}")
    return sorted(examples, key=lambda each: each.name)


def read_image(path: Path, window: Window | None = None) -> np.ndarray:
    """(bands, rows, columns) of uint8 for a picture, and otherwise of amplitude."""
    try:
        with rasterio.open(path, driver=DRIVERS[0] if window else None) as image:
            if image.driver not in (*DRIVERS, "BMP"):
                raise SarshipError(f"{path} is not a TIFF, PNG, JPEG or BMP image.")
            # A colour picture is a grey one that was saved in colour.
            bands = [unpacked(image.read(i, window=window), image, i) for i in image.indexes[:2]]
            pixels = np.stack(bands if image.count == 2 else bands[:1])
    except UNREADABLE as error:
        raise SarshipError(f"{path} is not a readable image. Replace or remove it.") from error
    if (units := guess_units(pixels)) == "8bit":
        return (
            pixels
            if pixels.dtype == np.uint8
            else np.rint(255 * pixels / max(pixels.max(), 1)).astype(np.uint8)
        )
    values = np.nan_to_num(np.abs(pixels) if units == "dn" else pixels).astype(np.float32)
    if units == "db":
        return np.where(values == 0, 0, 10 ** (values / 20))
    return np.sqrt(values.clip(0)) if units == "sigma0" else values


def _text(path: Path) -> str:
    content = file_content(path)
    return content.decode(encoding_of(content), "replace").lstrip("\ufeff")


def _example(
    name: str,
    bands: np.ndarray,
    outlines: list[np.ndarray],
    boxes: list[np.ndarray],
    unsure: list[np.ndarray],
) -> Example:
    """Outlines and boxes are corners as (x, y), counted from the image's outer corner."""

    def as_boxes(shapes: list[np.ndarray]) -> np.ndarray:
        return (
            np.reshape([[*s.min(axis=0)[::-1], *s.max(axis=0)[::-1]] for s in shapes], (-1, 4))
            - 0.5
        )

    own = as_boxes(boxes)
    if not np.isfinite(own).all():
        raise SarshipError(f"{name} has a box whose corners are not all numbers.")
    if ((own[:, :2] + own[:, 2:]) / 2 > bands.shape[1:]).any():
        raise SarshipError(f"{name} has a box outside the image. Was the image resized?")
    ships = ellipses_of(own)
    for ship, outline in zip(ships, outlines, strict=True):
        envelope = shapely.oriented_envelope(shapely.multipoints(outline[:, ::-1] - 0.5))
        # An outline that is only the box again tells no angle.
        if envelope.area and (
            len(np.unique(outline[:, 0])) > 2 or len(np.unique(outline[:, 1])) > 2
        ):
            corners = shapely.get_coordinates(envelope)[:4]
            short, long = sorted(np.diff(corners[:3], axis=0), key=np.linalg.norm)
            ship[:] = (
                *corners.mean(axis=0),
                np.hypot(*long),
                np.hypot(*short),
                np.arctan2(*long[::-1]),
            )
    return Example(name, bands, ships, own, as_boxes(unsure))


def _coco(path: Path) -> Iterator[Example]:
    try:
        document = json.loads(_text(path))
        by_image = defaultdict(list)
        for each in document["annotations"]:
            x, y, width, height = map(float, each["bbox"])
            box = np.array([[x, y], [x + width, y + height]])
            parts = each.get("segmentation")
            has_outline = isinstance(parts, list) and parts and np.size(parts[0]) >= 6
            outline = np.concatenate(parts).reshape(-1, 2) if has_outline else box
            by_image[each["image_id"]].append(
                (box, outline, each.get("iscrowd") or each.get("ignore"))
            )
        names = {each["id"]: each["file_name"].replace("\\", "/") for each in document["images"]}
    except json.JSONDecodeError as error:
        raise SarshipError(f"{path} is not valid JSON: {error}.") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise SarshipError(
            f"{path} is not COCO, with `images` and `annotations` that have a `bbox`."
        ) from error
    folders = _image_folders(path)
    for image_id, name in names.items():
        places = (folder / each for folder in folders for each in (name, Path(name).name))
        if not (file := next(filter(Path.is_file, places), None)):
            raise SarshipError(
                f"{path} names {name}, which is neither beside it nor under images/."
            )
        sure = [each for each in by_image[image_id] if not each[2]]
        unsure = [box for box, _, is_unsure in by_image[image_id] if is_unsure]
        yield _example(
            file.name, read_image(file), [e[1] for e in sure], [e[0] for e in sure], unsure
        )


def _image_folders(path: Path) -> list[Path]:
    """annotations/instances_train.json may have its images in train/, images/train/ or images/."""
    words = path.stem.split("_")
    roots = [root / under for root in path.resolve().parents[:2] for under in ("", "images")]
    return [root / name for name in (path.stem, *words, "") for root in roots]


def _yolo(folder: Path) -> Iterator[Example]:
    """A line is a class, and then a box or an outline, as shares of the image."""
    files = [
        f
        for f in sorted(folder.resolve().rglob("[!.]*"))
        if is_image(f.name) or f.suffix.lower() == ".bmp"
    ]
    for file in files:
        start, found, rest = file.with_suffix(".txt").as_posix().rpartition("/images/")
        places = [Path(f"{start}/labels/{rest}")] * bool(found) + [file.with_suffix(".txt")]
        labels, bands, shapes = next(filter(Path.is_file, places), None), read_image(file), []
        # An image with no file of labels shows no ship.
        for number, line in enumerate(_text(labels).splitlines() if labels else (), 1):
            if words := line.split()[1:]:
                shapes.append(_yolo_shape(words, f"{labels}, line {number}") * bands.shape[:0:-1])
        yield _example(file.name, bands, shapes, shapes, [])


def _yolo_shape(words: list[str], where: str) -> np.ndarray:
    try:
        # A fifth number is a confidence.
        corners = np.array(
            [parse_number(w) for w in words[: 4 if len(words) == 5 else None]]
        ).reshape(-1, 2)
        if len(corners) < 2 or not (np.abs(corners - 0.5) <= 0.6).all():
            raise ValueError
    except ValueError as error:
        raise SarshipError(
            f"{where} is not a class and a box in shares of the image, from 0 to 1."
        ) from error
    return corners if len(corners) > 2 else corners[0] + [[-0.5], [0.5]] * corners[1]


def _xview3(path: Path) -> Iterator[Example]:
    """Only the tiles that hold a label are read. Structures count too, as in xView3's own score."""
    columns = XVIEW3.split()
    table = read_table(file_content(path), str(path), columns, ["detect_scene_row"])
    tiles = defaultdict(list)
    for row in table.rows:
        down, across, length_m = (row.value(column, parse_number) for column in columns[1:4])
        if down is None or across is None or not row.text("scene_id"):
            raise SarshipError(f"{row.where} needs a {', '.join(columns[:3])}.")
        is_low = row.text("confidence").upper() == "LOW"
        tile = row.text("scene_id"), int(down // TILE_PX), int(across // TILE_PX)
        tiles[tile].append(
            (down % TILE_PX, across % TILE_PX, (length_m or np.nan) / XVIEW3_PIXEL_M, not is_low)
        )
    for (scene, down, across), labels in tiles.items():
        places = (folder / scene for folder in _image_folders(path))
        if not (folder := next((each for each in places if (each / "VH_dB.tif").is_file()), None)):
            raise SarshipError(
                f"{path} names the scene {scene}, and {scene}/VH_dB.tif is not beside it."
            )
        window = Window(across * TILE_PX, down * TILE_PX, TILE_PX, TILE_PX)
        bands = np.concatenate(
            [read_image(file, window) for file in sorted(folder.glob("V[VH]_dB.tif"), reverse=True)]
        )
        points, is_sure = np.array(labels, float)[:, :3], np.array(labels)[:, 3] > 0
        boxes = np.c_[points[:, :2] - POINT_REACH_PX, points[:, :2] + POINT_REACH_PX]
        ships = np.c_[points, np.full((len(points), 2), np.nan)]
        name = f"{scene}/{down}_{across}"
        yield Example(
            name,
            bands.astype(np.float16),
            ships[is_sure],
            boxes[is_sure],
            boxes[~is_sure],
            keeps_scale=True,
        )
