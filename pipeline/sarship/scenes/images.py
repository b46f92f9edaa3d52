"""Opens a scene's TIFF, on disk or in a zip."""

from collections.abc import Iterator
from contextlib import contextmanager

import rasterio
from rasterio.errors import RasterioError

from sarship.limits import MAX_SCENE_SIDE_PX
from sarship_models.errors import SarshipError


@contextmanager
def open_image(path: str, where: str) -> Iterator[rasterio.DatasetReader]:
    try:
        with rasterio.open(path, driver="GTiff") as image:
            if max(image.shape) > MAX_SCENE_SIDE_PX:
                raise SarshipError(f"{where} is over {MAX_SCENE_SIDE_PX:,} pixels a side. Cut it.")
            yield image
    except RasterioError as error:
        raise SarshipError(f"{where} is damaged, or is no TIFF. Download it again.") from error
