"""A project's own mlflow.db, kept usable when MLflow is upgraded or the project is moved."""

import shutil
import sqlite3
import subprocess
import sys
import tempfile
import zlib
from contextlib import closing
from pathlib import Path

import mlflow
from filelock import FileLock

from sarship.files.atomic import replacing
from sarship_models.errors import SarshipError

# MLflow's tables hold absolute paths, in these columns.
PATH_COLUMNS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


def open_own_store(root: Path) -> mlflow.MlflowClient:
    """The file notes which MLflow last opened it, since another may need it migrated."""
    path, release = root / "mlflow.db", zlib.crc32(mlflow.__version__.encode()) >> 1
    with FileLock(root / "mlflow.db.lock"), closing(sqlite3.connect(path, timeout=30)) as database:
        if database.execute("PRAGMA user_version").fetchone() != (release,):
            # On a copy, which replaces the store in one transaction, so that Ctrl-C harms nothing.
            with (
                tempfile.TemporaryDirectory(prefix="mlflow.db.", dir=root) as scratch,
                closing(sqlite3.connect(_up_to_date(database, path, Path(scratch)))) as ready,
            ):
                ready.execute(f"PRAGMA user_version = {release}")
                ready.backup(database)
        _follow_move(database, root)
        return mlflow.MlflowClient()


def _up_to_date(database: sqlite3.Connection, path: Path, scratch: Path) -> Path:
    """A file with the store's contents in this MLflow's schema."""
    uri = f"sqlite:///{(copy := scratch / 'copy.db')}"
    if not _holds_runs(database):  # it is new, or its making was cut short
        mlflow.MlflowClient(uri, uri).search_experiments(max_results=1)
        return copy
    backup = path.with_name(f"{path.name}.before-{mlflow.__version__}")
    with closing(sqlite3.connect(copy)) as target:
        database.backup(target)
    if not backup.exists():
        with replacing(backup) as partial:
            shutil.copyfile(copy, partial)
    command = [sys.executable, "-m", "mlflow", "db", "upgrade", uri]
    if subprocess.run(command, capture_output=True).returncode:
        raise SarshipError(
            f"MLflow {mlflow.__version__} cannot migrate {path}, so a newer one may have made "
            "it. Upgrade MLflow. The store is unchanged."
        )
    return copy


def _holds_runs(database: sqlite3.Connection) -> bool:
    tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    return any(
        database.execute(f"SELECT count(*) FROM {table}").fetchone()[0] > least
        for table, least in (("runs", 0), ("registered_models", 0), ("experiments", 1))
        if table in tables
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
