import pytest
from helpers import ROOT

from sarship.project.create import create_project
from sarship.settings.file import read_params, update_params
from sarship_models.errors import SarshipError

STANDARD = (ROOT / "params.yaml").read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "learning_rate:",
            "learnig_rate:",
            "`models.sarnet.learnig_rate`. Did you mean `learning_rate`",
        ),
        ("backbone:", "backbon:", "`models.dpss.network.backbon`. Did you mean `backbone`"),
        ("family: dpss", "family: dpps", "`models.dpss.network`.*one of sarnet, dpss"),
        ("gate:", "gat:", "`gat`. Did you mean `gate`"),
        ("epochs: 100", "epochs: -1", "`models.dpss.epochs` is -1"),
        ("  dpss:", "  my model; rm:", "not a usable name"),
        ("test_share: 0.2", "test_share: 0.9", "leave nothing to train on"),
        ("  seed: 0", "\tseed: 0", r"line \d+"),
        ("format: 1", "format: 2", "format 2.*Upgrade sarship"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    (path := tmp_path / "params.yaml").write_text(STANDARD.replace(old, new, 1))
    with pytest.raises(SarshipError, match=f"params.yaml.*{message}"):
        read_params(path)


def test_an_update_keeps_comments_and_other_keys(tmp_path):
    (path := tmp_path / "params.yaml").write_text(STANDARD)
    update_params(path, {"split": {"seed": 7}})
    assert path.read_text() == STANDARD.replace("  seed: 0", "  seed: 7")


def test_presets(tmp_path):
    quick, standard, paper = (
        read_params(create_project(tmp_path / name, name, sample=False).params)
        for name in ("quick", "standard", "paper")
    )
    assert [m.network.family for m in quick.models.values()] == ["sarnet", "dpss", "lfpf"]
    assert standard.split.by == "ship"
    assert all(m.framing == "ground" for m in standard.models.values())
    assert all(standard.models[name].network.pretrained for name in ("dpss", "lfpf"))
    assert paper.split.by == "chip"
    assert [m.network for m in paper.models.values()] == [
        m.network for m in standard.models.values()
    ]
    assert (paper.models["dpss"].augment, paper.models["lfpf"].hide_size) == ("paper", 0)
    decays = [paper.models["lfpf"].for_task(f"opensarship-{n}").weight_decay for n in (3, 6)]
    assert decays == [3e-3, 3e-4]


def test_a_tasks_own_settings_are_checked(tmp_path):
    project = create_project(tmp_path, "paper", sample=False)
    update_params(
        project.params, {"models": {"lfpf": {"by_task": {"opensarship-3": {"epoch": 1}}}}}
    )
    with pytest.raises(SarshipError, match=r"models\.lfpf.*epoch.*Did you mean `epochs`"):
        read_params(project.params)
