import numpy as np
import pandas as pd
import pytest
from helpers import call, make_project, run_data_stages
from hypothesis import given, settings
from hypothesis import strategies as st

from sarship.dataset.assignment import audit
from sarship.dataset.identity import ship_ids, with_identity
from sarship.dataset.split import read_split, split_table, used
from sarship.settings.file import update_params
from sarship.settings.schema import Split
from sarship_models.errors import SarshipError

GRD = "S1A_IW_GRDH_1SDV_20150823T221233_20150823T221258_007396_00A2CA_54D0"
SLC = "S1A_IW_SLC__1SDV_20150823T221232_20150823T221259_007396_00A2CA_1111"


def table(mmsis, classes="a", scenes=""):
    """`mmsis` has a list of candidates for each chip."""
    ids = [f"chip{i}" for i in range(len(mmsis))]
    chips = pd.DataFrame(
        {"chip_id": ids, "pixel_hash": ids, "original": ids, "task_class": classes, "scene": scenes}
    )
    chips = chips.assign(time=pd.NaT, set_aside="", simulated=False)
    ais = [(chip, mmsi) for chip, each in zip(ids, mmsis, strict=True) for mmsi in each]
    return with_identity(chips, pd.DataFrame(ais, columns=["chip_id", "mmsi"]))


def fleet(count):
    classes = np.random.default_rng(0).choice(list("abcd"), count, p=[0.7, 0.2, 0.097, 0.003])
    return table([[412_000_001 + i] for i in range(count)], classes)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.lists(st.integers(412_000_001, 412_000_040), max_size=3), min_size=2, max_size=80)
)
def test_no_ship_is_on_two_sides_and_none_moves_as_data_grows(mmsis):
    chips, rules = table(mmsis), Split(min_train_ships=2)
    whole, _ = split_table(chips, rules)
    part, _ = split_table(chips[: len(chips) // 2], rules)
    shuffled, _ = split_table(chips[::-1], rules)
    ships = ship_ids(used(whole))
    assert (whole["split"].reindex(ships.index).groupby(ships.to_numpy()).nunique() == 1).all()
    assert part["split"].equals(whole["split"][: len(part)])
    assert shuffled.sort_index().equals(whole)


def test_chips_with_no_usable_mmsi_go_by_acquisition():
    chips = table(
        [[], [123456789], [111111111], [412000000], [563012345]], "a", [GRD, SLC] * 2 + [GRD]
    )
    assert list(chips["ship"]) == ["pass:S1A_007396_00A2CA"] * 4 + ["563012345"]


def test_shares_and_small_classes():
    chips, summary = split_table(fleet(1000), Split())
    shares = chips["split"].value_counts(normalize=True).to_dict()
    assert shares == pytest.approx({"train": 0.65, "test": 0.2, "validation": 0.15}, abs=0.04)
    assert (summary.classes, summary.too_small_to_train) == (["a", "b", "c"], ["d"])
    assert split_table(fleet(1000), Split(min_test_ships=30))[1].too_small_to_judge == ["c"]


@pytest.mark.parametrize(
    ("balance", "column"), [("weights", "weight"), ("sampler", "sampling_weight")]
)
def test_balancing_evens_the_training_side_alone(balance, column):
    chips = used(split_table(fleet(1000), Split(balance=balance))[0])
    train, others = chips.query("split == 'train'"), chips.query("split != 'train'")
    assert list(train.groupby("task_class")[column].sum()) == pytest.approx([len(train) / 3] * 3)
    assert (others[["weight", "sampling_weight"]] == 1).all(axis=None)


def test_the_cap_trims_the_training_side_alone():
    chips, _ = split_table(fleet(1000), Split(balance="cap", cap=50))
    assert set(used(chips).query("split == 'train'")["task_class"].value_counts()) == {50}
    assert set(chips.query("set_aside == 'over the cap'")["split"]) == {"train"}


def test_the_audit_finds_ships_and_copies():
    chips = table([[412_000_001], [412_000_001], [412_000_002]]).assign(
        split=["train", "test", "train"]
    )
    with pytest.raises(SarshipError, match="412000001"):
        audit(chips, "")
    with pytest.raises(SarshipError, match=r"near-copies of one image.*chip1 and chip2"):
        audit(chips[1:].assign(original="same"), "")


def test_real_ships_leak_in_a_random_split_and_not_in_ours(real_data):
    ships = pd.read_csv(real_data / "opensarship1-metadata/metadata.csv")
    chips = table([[mmsi] for mmsi in ships["MMSI"]], ships["category"], ships["scene"])
    assert split_table(chips, Split(by="chip"))[1].leaking_ships > 500
    ours = split_table(chips, Split())[0].assign(mmsi=ships["MMSI"])
    assert (ours[ours["ship"].str.isdigit()].groupby("mmsi")["split"].nunique() == 1).all()


def test_a_list_carries_a_split_to_another_project(tmp_path):
    ours, theirs = (make_project(tmp_path / name, chips=80) for name in ("ours", "theirs"))
    update_params(ours.params, {"split": {"seed": 5}})
    (theirs.data / "chips/first").rename(theirs.data / "chips/renamed")

    def splits(project):
        run_data_stages(project)
        return list(read_split(project.split("sentinel1"))["split"])

    assert splits(ours) != splits(theirs)
    call(ours, "split", "export", "sentinel1", "--out", tmp_path / "list.csv")
    call(theirs, "split", "import", "sentinel1", tmp_path / "list.csv")
    assert splits(ours) == splits(theirs)

    leaky = pd.read_csv(tmp_path / "list.csv")
    leaky.loc[leaky.query("side == 'train'").duplicated("ship").idxmax(), "side"] = "test"
    leaky.to_csv(tmp_path / "list.csv", index=False)
    with pytest.raises(SarshipError, match="The split leaks"):
        call(theirs, "split", "import", "sentinel1", tmp_path / "list.csv")
    assert splits(ours) == splits(theirs)
