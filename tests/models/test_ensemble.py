import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import label, regionprops
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from sarship_models import shape
from sarship_models.forest import Forest
from sarship_models.size_classifier import SizeClassifier


def test_a_forest_answers_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    rows, fresh = rng.normal(size=(2, 200, 5)).astype(np.float32)
    classifier = ExtraTreesClassifier(9, min_samples_leaf=2).fit(rows, rows.argmax(axis=1))
    regressor = ExtraTreesRegressor(9).fit(rows, rows[:, 0] ** 2)
    assert np.allclose(Forest.of(classifier)(fresh), classifier.predict_proba(fresh), atol=1e-6)
    assert np.allclose(Forest.of(regressor)(fresh)[:, 0], regressor.predict(fresh), atol=1e-5)


def test_sister_ships_outvote_their_neighbours_where_sizes_recur():
    sizes = np.repeat([[length, 32] for length in range(180, 200)], 4, axis=0)
    labels = (sizes[:, 0] % 5 == 0).astype(int)
    size_classifier = SizeClassifier.fit(sizes, labels, np.arange(len(sizes)), 2)
    assert size_classifier(np.array([[190, 32], [191, 32], [40, 8]])).argmax(axis=1).tolist() == [
        1,
        0,
        0,
    ]


@pytest.mark.parametrize("seed", range(25))
def test_one_ship_is_not_believed_where_sizes_say_little(seed):
    rng = np.random.default_rng(seed)
    sizes = np.column_stack([rng.integers(50, 300, 400), rng.integers(10, 40, 400)])
    labels = (rng.random(400) < 0.2).astype(int)
    shares = SizeClassifier.fit(sizes, labels, np.arange(400), 2)(sizes)
    assert shares[labels == 1, 1].max() < 0.5


def test_a_ship_seen_often_counts_once():
    sizes, labels = np.array([[100, 20]] * 12), np.array([0] * 9 + [1] * 3)
    size_classifier = SizeClassifier.fit(sizes, labels, np.array([0] * 9 + [1, 2, 3]), 2)
    assert size_classifier.counts.tolist() == [[1, 3]]


def hull(rows, cols, side=64):
    image = np.full((1, 2, side, side), -20, dtype=np.float32)
    image[..., (side - rows) // 2 : (side + rows) // 2, (side - cols) // 2 : (side + cols) // 2] = 0
    return image


def test_the_hull_is_measured_and_its_neighbour_only_counted():
    image = hull(24, 6)
    image[..., 2:8, 50:60] = 0
    columns = np.exp(shape.measure(image)[0, -7 * len(shape.LEVELS) :].reshape(-1, 7))
    area, narrow, long, down, across, _, blobs = columns[shape.LEVELS.index(0.5)]
    assert area - 1 == pytest.approx(24 * 6, rel=0.05) and blobs - 1 == pytest.approx(2)
    assert np.sqrt(12 * np.array([long, narrow])) == pytest.approx([24, 6], rel=0.05)
    assert (down, across) == pytest.approx((long, narrow))


@pytest.mark.parametrize("side", [8, 33, 64])
def test_a_chip_measures_the_same_in_any_batch(side):
    images = np.random.default_rng(0).normal(size=(70, 2, side, side)).astype(np.float32)
    images[1, 1], images[2] = np.nan, 5
    together = shape.measure(images)
    alone = np.concatenate([shape.measure(image[None]) for image in images])
    assert np.allclose(together, alone, atol=1e-4, equal_nan=True)
    assert np.isnan(together).any(axis=1).nonzero()[0].tolist() == [1]


def test_size_alone_on_opensarship(real_data):
    from sarnet_folds import sizes

    three, six = sizes(real_data / "opensarship1-metadata/metadata.csv")
    assert three > 0.915 and six > 0.75


def region_measures(image):
    """What scikit-image says of the blob nearest the centre, at each level."""
    smooth, nearness = ndimage.gaussian_filter(image, 0.8), shape.nearness(64).reshape(64, 64)
    for level in shape.LEVELS:
        blobs = regionprops(label(smooth > level), nearness)
        hull = max(blobs, key=lambda blob: blob.image_intensity.sum())
        # A pixel is a unit square, which adds 1/12 to each variance.
        long, narrow = np.add(hull.inertia_tensor_eigvals, 1 / 12)
        across, down = np.diag(hull.inertia_tensor) + 1 / 12
        tilt = abs(hull.inertia_tensor[0, 1]) / np.sqrt(down * across)
        yield *np.log([1 + hull.area, narrow, long, down, across]), tilt, np.log1p(len(blobs))


def test_hulls_measure_as_scikit_images_region_properties_do():
    rng = np.random.default_rng(0)
    images = ndimage.gaussian_filter(rng.normal(size=(20, 64, 64)), (0, 3, 2)).astype("f4")
    images *= 1.5 / images.max(axis=(1, 2), keepdims=True)
    expected = [np.ravel(list(region_measures(image))) for image in images]
    np.testing.assert_allclose(shape._hulls(images.reshape(20, -1), 64), expected, atol=1e-4)
