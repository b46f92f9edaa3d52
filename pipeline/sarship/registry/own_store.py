"""A project's own mlflow.db, kept usable when MLflow is upgraded or the project is moved."""

import sqlite3
import subprocess
import sys
import zlib
from contextlib import closing
from pathlib import Path

import mlflow
from filelock import FileLock

from sarship_models.errors import SarshipError

# MLflow's tables hold absolute paths, in these columns.
PATH_COLUMNS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


def open_own_store(root: Path, uri: str) -> mlflow.MlflowClient:
    """The file notes which MLflow last opened it, since another may need it migrated."""
    path, release = root / "mlflow.db", zlib.crc32(mlflow.__version__.encode()) >> 1
    with FileLock(root / "mlflow.db.lock"), closing(sqlite3.connect(path, timeout=30)) as database:
        (noted,) = database.execute("PRAGMA user_version").fetchone()
        if noted != release and path.stat().st_size:
            _migrate(database, path, uri)
        client = mlflow.MlflowClient()
        if noted != release:
            database.execute(f"PRAGMA user_version = {release}")
        _follow_move(database, root)
    return client


def _migrate(database: sqlite3.Connection, path: Path, uri: str) -> None:
    if not (backup := path.with_name(f"{path.name}.before-{mlflow.__version__}")).exists():
        with closing(sqlite3.connect(backup)) as copy:
            database.backup(copy)
    command = [sys.executable, "-m", "mlflow", "db", "upgrade", uri]
    if subprocess.run(command, capture_output=True).returncode:
        raise SarshipError(
            f"MLflow {mlflow.__version__} cannot migrate {path}, so a newer one may have made "
            f"it. Upgrade MLflow. {backup.name} is the store as it was."
        )


def _follow_move(database: sqlite3.Connection, root: Path) -> None:
    """After a project is moved or copied, point its store at the files that came with it."""
    with database:
        for (location,) in database.execute("SELECT artifact_location FROM experiments").fetchall():
            old, found, _ = (location or "").rpartition("/mlartifacts/")
            if found and old.startswith("/") and old != str(root):
                for table, column in PATH_COLUMNS.items():
                    database.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE substr({column}, 1, length(:old)) = :old",
                        {"old": old + found, "new": f"{root}{found}"},
                    )
