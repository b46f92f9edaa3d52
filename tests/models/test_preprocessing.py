import numpy as np
import pytest
from helpers import sea

from sarship.sources.ingest import temporary_store
from sarship.store.chips import read_chips
from sarship_models.chip import guess_units, make_chip
from sarship_models.preprocessing import Preprocessing

GROUND = Preprocessing("calibrated", 64, 10)


@pytest.mark.parametrize("pixel_m", [(10, 10), (13.9, 3.8), (2.5, 2.5)])
def test_a_ship_keeps_its_size_on_the_ground(pixel_m):
    band = sea(side=161)
    half_rows, half_cols = round(50 / pixel_m[0]), round(100 / pixel_m[1])
    band[80 - half_rows : 80 + half_rows, 80 - half_cols : 80 + half_cols] = 10
    hull = GROUND([make_chip(band, None, pixel_m)])[0, 0] > 7
    assert hull.any(axis=1).sum() == pytest.approx(10, abs=1.5)
    assert hull.any(axis=0).sum() == pytest.approx(20, abs=1.5)


def test_a_small_chip_is_centred_in_db_and_a_missing_band_is_marked():
    band = sea()
    ((co_pol, cross_pol),) = GROUND([make_chip(band, None, (10, 10))])
    assert np.allclose(co_pol[21:42, 21:42], 10 * np.log10(band), atol=1e-4)
    assert np.isfinite(co_pol).all() and np.isnan(cross_pol).all()


def test_no_data_becomes_sea():
    band = sea(side=64)
    band[:10], band[-1] = 0, np.nan
    assert GROUND([make_chip(band, None, (10, 10))])[0, 0].min() > -30


def test_padding_looks_like_the_real_sea_it_extends(real_data):
    def texture(strip):
        grain = np.corrcoef(strip[:, 1:].ravel(), strip[:, :-1].ravel())[0, 1]
        return np.median(strip), strip.std(), grain

    with temporary_store([real_data / "opensarship"]) as store:
        chips = store.chips.query("product == 'GRD' and 33 <= rows <= 45")
        real = [texture(10 * np.log10(chip.co_pol[:8])) for chip in read_chips(store.folder, chips)]
        padded = [texture(image[0, :8]) for image in GROUND(read_chips(store.folder, chips))]
    level_db, spread_db, grain = np.abs(np.median(np.array(padded) - real, axis=0))
    assert len(chips) > 30
    assert level_db < 0.3 and spread_db < 0.3 and grain < 0.08


def test_exact_conversions_give_the_same_image():
    band = sea()
    forms = [(band, None), (10 * np.log10(band), None), (np.sqrt(band), "amplitude")]
    images = GROUND(make_chip(pixels, None, (10, 10), units) for pixels, units in forms)[:, 0]
    assert np.abs(images - images[0]).max() < 1e-3


def test_units_are_told_from_the_values():
    picture = np.arange(256).reshape(16, 16)
    cases = [(picture, "8bit"), (picture / 255, "8bit"), (picture * 9.0, "dn"), (sea(), "sigma0")]
    cases += [(picture.astype(np.uint16), "dn"), (10 * np.log10(sea()), "db")]
    assert [guess_units(pixels) for pixels, _ in cases] == [units for _, units in cases]


def test_the_papers_framings():
    large, small = (make_chip(sea(side=side), None, (10, 10)) for side in (101, 21))
    cropped, stretched = Preprocessing("calibrated", 64, 10, "crop_or_resize", "amplitude")(
        [large, small]
    )
    assert np.allclose(cropped[0], np.sqrt(large.co_pol[18:82, 18:82]))
    assert stretched[0, 0, 0] == pytest.approx(np.sqrt(small.co_pol[0, 0]), rel=1e-3)
