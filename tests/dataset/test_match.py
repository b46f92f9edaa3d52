import pandas as pd
import pytest
from helpers import TASK, editing, make_project, replace_section, run_data_stages, write_chips

from sarship.dataset.labels import classes_of
from sarship.dataset.match import read_notes, validated_chips
from sarship.dataset.split import read_split
from sarship.dataset.tasks import known_tasks, supported_tasks
from sarship.quality.verdict import QualityStop
from sarship.sample.imaging import stretch
from sarship.sample.opensarship import write_opensarship
from sarship.settings.file import read_params
from sarship.settings.schema import Task
from sarship_models.errors import SarshipError


@pytest.fixture
def project(tmp_path):
    return make_project(tmp_path, chips=60)


def matched(project, task="sentinel1"):
    run_data_stages(project)
    return read_split(project.split(task)).set_index("chip_id")


def test_the_label_map():
    pairs = {
        ("CARGO", "Crude Oil Tanker"): "cargo",
        ("Other Type", "Fishing"): "fishing",
        ("Other Type", "Unspecified"): "other",
        ("LPG-Tanker", ""): "tanker",
        ("Ro-Ro/Passenger Ship", ""): "passenger",
        ("52.0", ""): "tug",
        ("Crago", ""): "",
    }
    chips = pd.DataFrame(list(pairs), columns=["label", "detailed_label"])
    task = Task.model_validate(known_tasks()["sentinel1"])
    assert list(classes_of(chips, task)) == list(pairs.values())


def test_corrections(project):
    replace_section(project, tasks={"sentinel1": TASK, "second": TASK})
    before = matched(project)
    ship = before["mmsi"].value_counts().index[0]
    first, *others = before.index[before["mmsi"] == ship]
    gone, only_second = before.index[(before["mmsi"] != ship) & (before["task_class"] == "cargo")][
        :2
    ]
    (project.data / "corrections.csv").write_text(
        f"chip_id,mmsi,label,task,note\n{first},,Fishing,,\n,{ship},tanker,,seen in port\n"
        f"{gone},,exclude,,\n{only_second},,fishing,second,\nnowhere,,cargo,,\n"
    )
    after = matched(project)
    assert after.at[first, "task_class"] == "fishing"
    assert set(after.loc[others, "task_class"]) == {"tanker"}
    assert after.at[gone, "set_aside"] == "excluded in corrections.csv"
    assert after.at[only_second, "task_class"] == "cargo"
    assert matched(project, "second").at[only_second, "task_class"] == "fishing"
    assert "corrections.csv, line 6 matches no chip" in read_notes(project)[0]


@pytest.mark.parametrize(
    ("line", "message"),
    [("first/0,,tankr,", "unknown label 'tankr'. Use cargo"), ("first/0,,cargo,x", "no task 'x'")],
)
def test_a_correction_that_cannot_be_applied_stops_the_run(project, line, message):
    (project.data / "corrections.csv").write_text(f"chip_id,mmsi,label,task\n{line}\n")
    with pytest.raises(SarshipError, match=f"data/corrections.csv, line 2: {message}"):
        run_data_stages(project)


def test_unknown_labels_are_set_aside_until_they_are_too_many(project):
    with editing(project.data / "chips/first/labels.csv") as table:
        table.loc[3, "label"] = "Crago"
    assert matched(project).at["first/3", "set_aside"] == "unknown label"
    (note,) = read_notes(project)
    assert "labels.csv, line 5: unknown label 'Crago'" in note and "tasks.sentinel1.classes" in note
    with editing(project.data / "chips/first/labels.csv") as table:
        table.loc[:20, "label"] = "Crago"
    with pytest.raises(QualityStop, match="Crago"):
        run_data_stages(project)


def test_simulated_chips_never_join_real_ones(project):
    write_opensarship(project.data / "opensarship", 48, seed=0)
    replace_section(project, tasks={"sentinel1": known_tasks()["sentinel1"]})
    chips = matched(project)
    assert chips["simulated"].any()
    assert not chips.query("set_aside == ''")["simulated"].any()


def test_radiometries_are_kept_apart(project):
    import rasterio
    from helpers import tiff

    for path in write_chips(project.data / "chips/pictures", 40, seed=1).glob("*.tif"):
        with rasterio.open(path) as image:
            bands = image.read()
        path.write_bytes(tiff(stretch(bands)))
    chips = matched(project)
    assert (chips["set_aside"] == "another radiometry").sum() == 40
    assert "No task uses 40 sentinel1 chips of 8-bit" in read_notes(project)[0]
    tasks = supported_tasks(validated_chips(project)[0], read_params(project.params))
    radiometries = {name: task["radiometry"] for name, task in tasks.items()}
    assert radiometries == {"sentinel1": "calibrated", "sentinel1-stretched": "stretched"}
