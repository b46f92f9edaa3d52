import numpy as np
import pandas as pd

from sarship.dataset.findings import conflicting_labels, confounded_classes, implausible_sizes
from sarship.evaluation.drift import measure_drift

LEVELS = ["co_pol_db", "cross_pol_db", "co_pol_peak_db", "cross_pol_peak_db"]


def draw(rng, scenes):
    """Scenes that differ by their wind as OpenSARShip's do."""
    scene = np.repeat(np.arange(scenes), 30)
    wind = rng.normal(0, 1, scenes)[scene]
    noise = rng.normal(size=(4, len(scene))) * [[1], [0.7], [6], [5]]
    levels = np.array([[-15], [-24], [12], [-2]]) + np.array([[2.5], [1], [0], [0]]) * wind + noise
    return pd.DataFrame(dict(zip(LEVELS, levels, strict=True))).assign(
        scene=[f"{rng.bit_generator.state['state']['state']}-{s}" for s in scene],
        pixel_hash="",
        length_m=rng.lognormal(5, 0.5, len(scene)),
        task_class=rng.choice(["cargo", "tanker", "tug"], len(scene), p=[0.6, 0.3, 0.1]),
    )


def fires(before, after, gain_db=0):
    after = after.assign(**{column: after[column] + gain_db for column in LEVELS})
    return any(shift.drifted for shift in measure_drift(before, after))


def test_quiet_on_fresh_scenes_and_loud_on_3_db():
    rng = np.random.default_rng(0)
    pairs = [(draw(rng, 12), draw(rng, 4)) for _ in range(60)]
    assert np.mean([fires(*pair) for pair in pairs]) <= 0.05
    assert np.mean([fires(*pair, 3) for pair in pairs]) >= 0.95
    assert np.mean([fires(*pair, -3) for pair in pairs]) >= 0.95


def test_on_real_chips(real_data):
    from helpers import listed

    chips = listed(real_data / "opensarship").rename(columns={"label": "task_class"})
    for seed in range(10):
        half = np.random.default_rng(seed).random(len(chips)) < 0.5
        assert not fires(chips[half], chips[~half])
        assert fires(chips[half], chips[~half], 3)


def test_findings_in_real_metadata(real_data):
    ships = pd.read_csv(real_data / "opensarship1-metadata/metadata.csv")
    chips = pd.DataFrame(
        {
            "ship": ships["MMSI"].astype(str),
            "ships": ships["MMSI"].astype(str),
            "name": ships["Name"].fillna(""),
            "task_class": ships["Elaborated_type"].str.lower().str.replace(" ", "_"),
            "length_m": ships["AIS_Length"].replace(0, np.nan),
            "product": ships["scene"].str[7:10],
            "source": "opensarship",
            "polarisations": "VV+VH",
        }
    ).dropna(subset="task_class")
    assert len(conflicting_labels(chips)) == 15
    six = chips[chips["task_class"].isin(chips["task_class"].value_counts().index[:7])]
    assert any(
        line.startswith("72% of container_ship chips have product SLC")
        for line in confounded_classes(six)
    )
    assert (
        confounded_classes(six.assign(product=np.random.default_rng(0).permutation(six["product"])))
        == []
    )
    odd = implausible_sizes(pd.concat([six, six[:1].assign(task_class="tug")], ignore_index=True))
    assert odd.index[-1] == len(six) and len(odd) < 0.01 * len(six)
