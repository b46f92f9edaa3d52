"""Opens a scene's TIFF, on disk or in a zip."""

from collections.abc import Iterator
from contextlib import contextmanager

import rasterio

from sarship.files.rasters import UNREADABLE
from sarship.limits import MAX_SCENE_SIDE_PX
from sarship_models.errors import SarshipError


@contextmanager
def open_image(path: str, where: str) -> Iterator[rasterio.DatasetReader]:
    try:
        with rasterio.open(path, driver="GTiff") as image:
            if max(image.shape) > MAX_SCENE_SIDE_PX:
                raise SarshipError(f"{where} is over {MAX_SCENE_SIDE_PX:,} pixels a side. Cut it.")
            if image.dtypes[0].startswith("complex"):
                raise SarshipError(f"{where} has complex pixels. Scan the GRD of the same pass.")
            yield image
    except UNREADABLE as error:
        raise SarshipError(f"{where} is damaged, or is no TIFF. Download it again.") from error
