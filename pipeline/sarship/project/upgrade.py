"""Brings a project that an earlier sarship made up to date."""

from filelock import FileLock, Timeout

from sarship.layout import Project


def move_out_of_cache(project: Project) -> None:
    """Version 0.1.0 kept Airflow's database and studies' results in .sarship/."""
    for result in project.state.glob("studies/*/result.json"):
        project.study_results.mkdir(exist_ok=True)
        result.replace(project.study_results / f"{result.parent.name}.json")
    if (old := project.state / "airflow").is_dir() and not project.airflow.exists():
        try:
            with FileLock(old / "up.lock", blocking=False):
                (old / ".gitignore").write_text("*\n")
                old.rename(project.airflow)
        except Timeout:
            return  # it is in use, and the next `sarship up` moves it
