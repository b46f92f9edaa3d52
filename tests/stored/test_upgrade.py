"""A project that version 0.1.0 made and ran, with its git history, goes on with no manual step."""

import ast
import os
import shlex
import sys
import tarfile
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pytest
from helpers import ROOT, call, shell

from sarship.git import git
from sarship.layout import Project
from sarship.project.templates import MANAGED, checksum, is_unedited, template_text
from sarship_models.errors import SarshipError

NIGHTLY = "dags/sarship_nightly.py"


@pytest.fixture
def project(tmp_path):
    root = tmp_path / "project"
    with tarfile.open(Path(__file__).with_name("format-1-run.tar.xz")) as archive:
        archive.extractall(root, filter="data")
    # That version reached its code through these, which now lead to today's.
    (root / ".code").mkdir()
    (root / ".code/sarship").symlink_to(ROOT / "pipeline/sarship")
    (root / ".code/sarship_models").symlink_to(ROOT / "models/sarship_models")
    (root / ".code/run").write_text(
        f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m sarship "$@"\n'
    )
    (root / ".code/run").chmod(0o755)
    return Project(root)


def outdated(project):
    return [name for name in MANAGED if (project.root / name).read_text() != template_text(name)]


def edit(project, name):
    with (project.root / name).open("a") as file:
        file.write("# Our own line.\n")


def assert_went_on(project):
    """Its first verdict and tag are still there, and today's model has been judged."""
    call(project, "registry", "history", "--out", "history.csv")
    then, now = (pd.read_csv(project.root / f) for f in ("answers/history.csv", "history.csv"))
    pd.testing.assert_frame_equal(now[list(then)][:1], then, check_dtype=False)
    assert list(now["version"]) == [1, 2]
    assert then["commit"][0] in git(project.root, "rev-list", "--tags")
    assert outdated(project) == []


def test_unedited_copies_are_replaced_and_committed(project):
    path = project.root / "dvc.yaml"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    (project.root / "dags/sarship_intake.py").unlink()
    call(project, "upgrade")
    assert not (project.root / "dags/sarship_intake.py").exists()
    assert not (project.root / ".code").exists()
    for name in set(MANAGED) - {"dags/sarship_intake.py"}:
        assert git(project.root, "show", f"HEAD:{name}") == template_text(name).strip()


def test_an_edited_dag_is_kept_and_its_difference_shown(project, caplog):
    edit(project, NIGHTLY)
    call(project, "upgrade")
    assert outdated(project) == [NIGHTLY]
    assert "-# Our own line." in caplog.text and "+from sarship import dags" in caplog.text


def test_an_edited_graph_stops_the_run_until_it_is_replaced(project):
    edit(project, "dvc.yaml")
    with pytest.raises(SarshipError, match=r"(?s)\+  inventory:.*sarship upgrade --replace"):
        call(project, "prepare")
    call(project, "upgrade", "--replace")
    assert outdated(project) == []
    assert "# Our own line." in git(project.root, "show", "HEAD~1:dvc.yaml")


def test_an_edit_of_todays_copy_is_left_in_peace(project, caplog):
    call(project, "upgrade")
    edit(project, "dvc.yaml")
    caplog.clear()
    call(project, "upgrade")
    assert outdated(project) == ["dvc.yaml"] and not caplog.text


def test_a_newer_sarships_copy_is_never_replaced(project):
    (project.root / "dvc.yaml").write_text("# sarship template 99.\n")
    with pytest.raises(SarshipError, match="newer sarship"):
        call(project, "upgrade", "--replace")


def test_airflows_database_and_studies_leave_the_cache(project):
    for name in ("airflow/airflow.db", "studies/abc/result.json"):
        (project.state / name).parent.mkdir(parents=True)
        (project.state / name).write_text(name)
    call(project, "upgrade")
    assert (project.airflow / "airflow.db").read_text() == "airflow/airflow.db"
    assert (project.study_results / "abc.json").read_text() == "studies/abc/result.json"


@pytest.mark.parametrize("name", MANAGED)
def test_the_next_version_will_know_todays_copies(name):
    text = template_text(name)
    assert is_unedited(text), f"Add `{checksum(text)}  {name}` to template_checksums.txt."


@pytest.mark.parametrize("path", sorted(ROOT.glob("dags/*.py")), ids=lambda path: path.name)
def test_a_dag_uses_only_the_public_interface(path):
    nodes = ast.walk(ast.parse(path.read_text()))
    imports = [ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    assert [line for line in imports if "sarship" in line] == ["from sarship import dags"]


@pytest.mark.parametrize("name", MANAGED[1:])
def test_airflow_gets_todays_dag_from_its_first_reading_of_an_old_file(project, tmp_path, name):
    code = (
        "import sys; from airflow.dag_processing.dagbag import DagBag; bag = DagBag(sys.argv[1])\n"
        "print(bag.import_errors, [dag.default_args.get('retries') or dag.max_active_runs "
        "for dag in bag.dags.values()])"
    )
    env = os.environ | {"AIRFLOW_HOME": str(tmp_path)}
    printed = shell(tmp_path, "python", "-c", code, project.root / name, env=env).stdout
    assert printed.endswith("{} [10000]\n" if "approval" in name else "{} [3]\n")


def test_the_version_is_printed(tmp_path):
    assert shell(tmp_path, "sarship", "--version").stdout == f"sarship {version('sarship')}\n"


@pytest.mark.slow
def test_it_runs(project):
    shell(project.root, "sarship", "run")
    assert_went_on(project)


@pytest.mark.slow
def test_a_bare_dvc_repro_runs_it(project):
    shell(project.root, "dvc", "repro")
    assert_went_on(project)
    shell(project.root, "dvc", "repro", "inventory")
    assert not (project.root / ".code").exists()


@pytest.mark.slow
def test_airflow_runs_its_dags(project, tmp_path):
    env = os.environ | {
        "AIRFLOW_HOME": str(tmp_path / "airflow"),
        "AIRFLOW__CORE__DAGS_FOLDER": str(project.root / "dags"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
    }
    shell(tmp_path, "airflow", "db", "migrate", env=env)
    shell(tmp_path, "airflow", "dags", "test", "sarship_nightly", env=env)
    assert_went_on(project)
