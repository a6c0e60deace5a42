import os
import zipfile

import psutil
import pytest
from helpers import wait_until

import lab
from lab.generators.runs import open_run
from lab.jobs.queue import OUTPUT, jobs_of, submit
from lab.sharing import expire_visitors, owner_secret, visitor_workspace

ENDLESS = {"dataset": "paint", "run": "long", "model": "cvae", "size": 32, "minutes": 5}


pytestmark = pytest.mark.usefixtures("no_job_outlives_its_test")


def ended(job):
    wait_until(lambda: not job.is_active)
    return job.status


def test_jobs_take_turns_and_survive_a_dead_worker(paint, workspace):
    first = submit(workspace, "", "train", ENDLESS)
    second = submit(workspace, "", "sample", {"run": "quick", "per_class": 2, "out": OUTPUT})
    wait_until(lambda: "Training" in first.status.text)
    assert second.status.state == "queued"
    with pytest.raises(lab.LabError, match="in use"):
        lab.delete("run", "long")
    psutil.Process(first.record.pid).kill()
    assert "was killed" in ended(first).text
    assert ended(second).state == "finished"
    assert sum(name.endswith(".png") for name in zipfile.ZipFile(second.archive).namelist()) == 6
    assert open_run("long", workspace).status == "stopped"


def test_a_visitors_quotas(paint, workspace, monkeypatch):
    monkeypatch.setenv("DEFECT_LAB_VISITOR_JOB_MINUTES", "0.15")
    monkeypatch.setenv("DEFECT_LAB_VISITOR_QUEUE", "2")
    lab.publish("dataset", "paint")
    ann, bob = (visitor_workspace(workspace, token) for token in ("ann", "bob"))
    running, waiting = (submit(ann, "", "train", ENDLESS) for _ in range(2))
    with pytest.raises(lab.LabError, match="2 jobs at once"):
        submit(ann, "", "train", ENDLESS)
    with pytest.raises(lab.LabError, match="queue is full"):
        submit(bob, "", "train", ENDLESS)
    assert jobs_of(bob) == jobs_of(workspace) == []
    waiting.stop()
    assert ended(waiting).text == "Stopped before it began."
    assert "limit of 0.15 minutes" in ended(running).text
    monkeypatch.setenv("DEFECT_LAB_VISITOR_DISK_MB", "1")
    with pytest.raises(lab.LabError, match="may store 1 MB"):
        submit(ann, "", "train", ENDLESS)


def test_visitors_read_what_is_published_and_nothing_else(paint, workspace, source):
    from lab.workflows.studio import Studio

    ann, bob = (visitor_workspace(workspace, token) for token in ("ann", "../bob"))
    lab.import_dataset(source, "private", workspace=ann)
    assert (ann.names("dataset"), bob.names("dataset"), bob.names("run")) == (["private"], [], [])
    lab.publish("run", "quick")
    studio = Studio(open_run("quick", bob), bob)
    assert studio.copying(studio.grid(0, 0), 0) is None
    lab.publish("dataset", "paint")
    assert studio.copying(studio.grid(0, 0), 0) is not None
    for change in (
        lambda: lab.edit_dataset("paint", lab.Edit(action="exclude", rows=[0]), workspace=bob),
        lambda: lab.train("paint", "quick", resume=True, workspace=bob),
        lambda: lab.delete("run", "quick", workspace=bob),
    ):
        with pytest.raises(lab.LabError, match="read-only"):
            change()


def test_idle_visitors_expire(workspace):
    gone, present = (visitor_workspace(workspace, token) for token in "ab")
    os.utime(gone.home, (0, 0))
    expire_visitors(workspace)
    assert list(workspace.home.glob("visitors/*")) == [present.home]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no mode bits")
def test_the_secret_is_stable_and_private(workspace):
    assert owner_secret(workspace) == owner_secret(workspace) != ""
    assert (workspace.home / "owner.secret").stat().st_mode & 0o077 == 0
