"""Where DVC does not do what a run needs."""

import signal
import subprocess

import psutil
import pytest
from helpers import BIN, make_project, wait_for, write_chips

from sarship.pipeline.runner import reproduce
from sarship.store.chips import Store
from sarship_models.errors import SarshipError


def test_a_linked_folder_is_refused_and_linked_files_are_pinned(tmp_path):
    project, elsewhere = make_project(tmp_path / "p", chips=0), write_chips(tmp_path / "disk", 2)
    (link := project.data / "chips/mine").symlink_to(elsewhere)
    with pytest.raises(SarshipError, match="chips/mine is a link to a folder"):
        reproduce(project, "data.dvc")
    link.unlink()
    subprocess.run(["cp", "-rs", elsewhere, link], check=True)
    reproduce(project, "ingest")
    assert "nfiles: 5" in (project.root / "data.dvc").read_text()
    assert len(Store.open(project.store).chips) == 2 and len(list(elsewhere.iterdir())) == 5


def test_a_run_that_is_ended_leaves_no_stage_running(tmp_path):
    project, note = make_project(tmp_path, chips=0), tmp_path / "pid"
    (tmp_path / "dvc.yaml").write_text(
        "# sarship template 2\nstages: {slow: {cmd: 'echo $$ > pid; exec sleep 60'}}"
    )
    with subprocess.Popen([BIN / "sarship", "run"], cwd=project.root) as run:
        stage = psutil.Process(int(wait_for(lambda: note.exists() and note.read_text())))
        run.send_signal(signal.SIGTERM)
    assert not psutil.wait_procs([stage], 20)[1] or stage.status() == psutil.STATUS_ZOMBIE
