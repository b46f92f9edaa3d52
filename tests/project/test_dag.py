import os

import pytest
from helpers import ROOT, call, make_project, shell

from sarship.project.graph import read_stages


def test_the_dags_order_is_dvcs_own(tmp_path):
    from dvc.repo import Repo

    with Repo(str(make_project(tmp_path, chips=0).root)) as repo:
        edges = {
            (a.name.split("@")[0], b.name.split("@")[0])
            for a, b in repo.index.graph.edges
            if not b.is_data_source
        }
    ours = {
        (name, after)
        for name, stage in read_stages(ROOT / "dvc.yaml").items()
        for after in stage.after
    }
    assert ours == edges


@pytest.mark.slow
def test_airflow_runs_a_new_project_to_a_champion(tmp_path):
    project = make_project(tmp_path / "project", tasks={})
    env = os.environ | {
        "AIRFLOW_HOME": str(tmp_path / "airflow"),
        "AIRFLOW__CORE__DAGS_FOLDER": str(project.root / "dags"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
    }
    shell(tmp_path, "airflow", "db", "migrate", env=env)
    shell(tmp_path, "airflow", "dags", "test", "sarship_nightly", env=env)
    assert "sentinel1 version 1: champion" in call(project, "registry", "show")
    assert "md5:" in (project.root / "data.dvc").read_text()


@pytest.mark.parametrize(("executor", "trainings"), [("Local", 1), ("Celery", None)])
def test_airflows_own_defaults_do_not_apply(tmp_path, executor, trainings):
    code = (
        "import runpy; nightly, approval = (runpy.run_path(f'dags/sarship_{name}.py') "
        "for name in ('nightly', 'approval')); night = nightly['names'].operator.dag\n"
        "print(night.catchup, night.get_task('train').max_active_tis_per_dag, "
        "approval['ask'].dag.max_active_runs > 365)"
    )
    env = os.environ | {
        "AIRFLOW_HOME": str(tmp_path),
        "AIRFLOW__CORE__EXECUTOR": f"{executor}Executor",
        "AIRFLOW__SCHEDULER__CATCHUP_BY_DEFAULT": "true",
    }
    assert shell(ROOT, "python", "-c", code, env=env).stdout.endswith(f"False {trainings} True\n")


def test_dag_files_import_nothing_heavy(tmp_path):
    code = (
        "import runpy, sys, airflow.sdk; before = set(sys.modules)\n"
        "for file in sys.argv[1:]: runpy.run_path(file)\n"
        "print({'torch', 'pandas', 'dvc', 'mlflow', 'rasterio'} & (set(sys.modules) - before))"
    )
    env = os.environ | {"AIRFLOW_HOME": str(tmp_path)}
    assert shell(tmp_path, "python", "-c", code, *ROOT.glob("dags/*.py"), env=env).stdout.endswith(
        "set()\n"
    )
