"""The README's and the docs' commands, typed into a shell, with sarship installed from its wheel.

It runs in a path with spaces, inside someone's git repository, with no git identity, and with
every connection past loopback refused and noted. Only the models are changed, to tiny ones.
A block that cannot run here follows a comment that says why.
"""

import os
import re
import shutil
import site
import subprocess
import sys

import pandas as pd
import pytest
from helpers import CNN, LFPF, ROOT, SARNET, replace_section, run_stages, shell, write_chips

from sarship.git import git
from sarship.layout import Project
from sarship.sample.scene import write_scene_and_ais
from sarship.settings.file import update_params

pytestmark = pytest.mark.slow
BLOCK = re.compile(r"(<!-- not run by the tests: .+ -->\n)?```sh\n((?:.*\n)*?)```")
WATCH = """
import os, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        address = arguments[1] if event == "socket.connect" else arguments
        if isinstance(address, tuple) and address[0] not in (None, "127.0.0.1", "localhost", "::1"):
            with open(os.path.expanduser("~/connections"), "a") as file:
                print(sys.argv, address, file=file)
            raise OSError("no connections")

sys.addaudithook(watch)

class Absent:
    def find_spec(self, name, *_):
        if name in os.environ.get("ABSENT", "").split():
            raise ModuleNotFoundError(name, name=name)

sys.meta_path.insert(0, Absent())
"""
SHRINK = (
    "import sys; from pathlib import Path; from sarship.settings.file import update_params\n"
    f"for models in ({{}}, {{'sarnet': {SARNET}}}):\n"
    "    update_params(Path(sys.argv[1], 'params.yaml'), {'models': models})"
)
PRELUDE = """set -e
sarship() { command sarship "$@" && if [ "$1" = init ]; then python -c "$SHRINK" "$2"; fi; }
"""
PIPELINE_ONLY = "airflow boto3 dvc great_expectations nncf timm torch transformers"


def blocks(page):
    return [code for excuse, code in BLOCK.findall((ROOT / page).read_text()) if not excuse]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Its environment has the wheel, and borrows this one's libraries."""
    home = tmp_path_factory.mktemp("a stranger").resolve()
    shell(ROOT, "python", "-m", "hatchling", "build", "-t", "wheel", "-d", home)
    shell(home, "python", "-m", "venv", "--without-pip", "env")
    install = "install", "--no-deps", "--no-index", "--quiet", *home.glob("*.whl")
    shell(home, "python", "-m", "pip", "--python", home / "env/bin/python", *install)
    (packages,) = home.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join([*site.getsitepackages(), "import watch"]))
    (packages / "watch.py").write_text(WATCH)
    git(home, "init")
    write_chips(home / "my-chips", 200)
    write_chips(home / "new-chips", 10, seed=1)
    write_scene_and_ais(home, seed=0)
    shutil.copy(next(home.glob("scenes/*")), home / "scene.zip")
    shutil.copy(next(home.glob("ais/*")), home / "ais.csv")
    return home


def typed(home, folder, commands, **settings):
    env = {
        name: value
        for name, value in os.environ.items()
        if not re.match("GIT_|CI$|.*_TELEMETRY|.*ANALYTICS", name)
    }
    env |= {"HOME": str(home), "GIT_CONFIG_NOSYSTEM": "1", "SHRINK": SHRINK, **settings}
    env["PATH"] = os.pathsep.join([f"{home}/env/bin", os.path.dirname(sys.executable), env["PATH"]])  # noqa: PTH120
    done = subprocess.run(
        ["bash", "-c", PRELUDE + commands], cwd=folder, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, commands + done.stderr[-3000:]
    assert not (home / "connections").exists(), (home / "connections").read_text()
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def ships(home):
    printed = typed(home, home, "".join(blocks("README.md")))
    assert "Champion: sentinel1 version 1" in printed
    return Project(home / "ships")


def test_the_readme(home, ships):
    assert pd.read_csv(ships.root / "answers.csv")["predicted"].notna().sum() == 10
    assert (ships.root / "ships.geojson").read_text().count('"dark_ship":true') == 1
    assert git(home, "rev-list", "--all") == git(home, "diff", "--cached", "--name-only") == ""


@pytest.mark.parametrize(
    "page", ["data", "scan", "predict", "operate", "audit", "export", "experiments"]
)
def test_a_page(home, ships, page):
    (ships.root / "detections.csv").write_text(
        "detection_id,time,lat,lon,flight_heading_deg,incidence_deg\na,2020-06-01 06:00,1,2,348,35"
    )
    assert typed(home, ships.root, "".join(blocks(f"docs/{page}.md")))


def test_the_python_page(home, ships):
    code = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    (home / "example.py").write_text("".join(code))
    assert "predicted" in typed(home, ships.root, "python ~/example.py")
    assert (ships.root / "ships.gpkg").is_file()


def test_the_studies_page(home, ships):
    project = Project(shutil.copytree(ships.root, home / "studied", symlinks=True))
    lfpf = LFPF | {"network": LFPF["network"] | {"sizes": "mlp"}}
    replace_section(project, models={"sarnet": SARNET, "dpss": CNN, "lfpf": lfpf})
    assert "8 runs, 8 still to do" in typed(home, project.root, "".join(blocks("docs/studies.md")))
    assert list(pd.read_csv(project.study("papers") / "results.csv")["seeds"]) == [1] * 8


def test_the_review_page(home, ships):
    project = Project(shutil.copytree(ships.root, home / "reviewed", symlinks=True))
    update_params(project.params, {"models": {"sarnet": {"seed": 1}}, "gate": {"mode": "review"}})
    status = run_stages(project)["sentinel1"]
    # The page approves a held version. This one may be refused, so it is forced.
    forced = f"approve --version {status.version} --force"
    printed = typed(
        home, project.root, "".join(blocks("docs/review.md")).replace("approve", forced)
    )
    assert f"version {status.champion}, in place of {status.version}" in printed


def test_predicting_needs_no_pipeline_and_what_does_says_so(home, ships):
    commands = "sarship predict ~/new-chips; sarship registry list; sarship run || sarship up || :"
    printed = typed(home, ships.root, commands, ABSENT=PIPELINE_ONLY)
    assert "new-chips/9" in printed and "champion" in printed and "Traceback" not in printed
    assert "needs DVC" in printed and '".[pipeline]"' in printed


def test_every_page_with_commands_is_run():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
    run = {"README", "data", "scan", "predict", "operate", "studies", "review"}
    assert {page.stem for page in pages if blocks(page)} == run | {"audit", "export", "experiments"}
