"""Jobs live on disk and in their own processes, so they outlast a page and the server."""

import os
import secrets
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import psutil
from filelock import FileLock
from pydantic_core import to_jsonable_python

import lab
from lab.errors import LabError
from lab.sharing import Rights
from lab.storage import Record, patiently, remove_folder
from lab.workspace import Workspace

State = Literal["queued", "running", "finished", "stopped", "failed"]
OUTPUT = "<output>"  # As an argument: a folder that the job fills and then zips for download.
INPUT = "<input>"  # As an argument: the folder of uploads that the job is given.
PHOTOS = "photos"  # the name of that folder, which must not pass for a class
KEPT_JOBS = 20


class JobRecord(Record):
    title: str
    workflow: str  # a name in the Python API
    arguments: dict[str, Any]
    workspace: Workspace
    item: str = ""  # the id of what its card belongs to
    names: dict[str, str] = {}  # of the items whose ids are among the arguments
    pid: int
    born: float  # with the pid, tells the process from a later one of the same number


class JobStatus(Record):
    state: State = "queued"
    fraction: float = 0
    text: str = "Waiting for its turn"
    result: str = ""  # the id of what it made
    revision: str = ""  # of its item, when it made its download or added its photos
    is_empty: bool = False  # It finished, but changed nothing.


class Job:
    def __init__(self, folder: Path) -> None:
        self.folder, self.record = folder, JobRecord.read(folder / "job.json")
        self.archive = folder / "output.zip"

    def _is_alive(self) -> bool:
        try:
            process = psutil.Process(self.record.pid)
            same = abs(process.create_time() - self.record.born) < 5
            return same and process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False

    @property
    def status(self) -> JobStatus:
        alive, file = self._is_alive(), self.folder / "status.json"
        status = JobStatus.read(file) if file.exists() else JobStatus()
        if status.state in ("queued", "running") and not alive:
            return JobStatus(
                state="failed",
                text="The job ended without a word: it was killed, or memory or disk ran out. "
                "Its saved work is intact; resume it or start it again.",
            )
        return status

    @property
    def is_active(self) -> bool:
        return self.status.state in ("queued", "running")

    @property
    def seconds_since_news(self) -> float:
        return time.time() - (self.folder / "status.json").stat().st_mtime

    def stop(self) -> None:
        (self.folder / "stop").touch()

    def dismiss(self) -> None:
        remove_folder(self.folder)


def queue_folder(workspace: Workspace) -> Path:
    """Visitors share the owner's queue, as they share the cores."""
    return (workspace.host or workspace.home) / "jobs"


def all_jobs(queue: Path) -> list[Job]:
    """Oldest first."""
    jobs = []
    for file in sorted(queue.glob("[0-9]*/job.json")):
        with suppress(FileNotFoundError, LabError):  # dismissed this instant, or damaged
            jobs.append(Job(file.parent))
    return jobs


def jobs_of(workspace: Workspace) -> list[Job]:
    return [
        job
        for job in all_jobs(queue_folder(workspace))
        if job.record.workspace.root == workspace.home
    ]


def submit(
    workspace: Workspace,
    title: str,
    workflow: str,
    arguments: dict[str, Any],
    uploads: Path | None = None,
    item: str = "",
) -> Job:
    """The folder `uploads` moves into the job, which reads it as INPUT."""
    arguments = to_jsonable_python(arguments)
    queue = queue_folder(workspace)
    queue.mkdir(parents=True, exist_ok=True)
    with FileLock(queue / ".lock"):
        for job in jobs_of(workspace) if item and not uploads else ():  # a second click
            if (job.record.workflow, job.record.arguments) == (
                workflow,
                arguments,
            ) and job.is_active:
                return job
        rights = Rights(workspace)
        rights.check_queue(job.record.workspace for job in all_jobs(queue) if job.is_active)
        rights.check_room(*job_folders(workspace))
        for job in [job for job in jobs_of(workspace) if not job.is_active][:-KEPT_JOBS]:
            job.dismiss()
        folder = queue / f"{time.time_ns()}-{secrets.token_hex(4)}"
        folder.mkdir()
        if uploads:
            (folder / "input").mkdir()
            patiently(uploads.rename, folder / "input" / PHOTOS)
        search_path = [
            str(Path(lab.__file__).parents[1]),
            *filter(None, [os.environ.get("PYTHONPATH")]),
        ]
        with (folder / "log.txt").open("wb") as log:
            process = psutil.Popen(
                [sys.executable, "-P", "-m", "lab.jobs.worker", str(folder)],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(search_path)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C at the server must not reach it.
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        JobRecord(
            title=title,
            workflow=workflow,
            arguments=arguments,
            item=item,
            names={i.id: i.name for i in workspace.all_items() if i.id in str(arguments)},
            workspace=workspace.model_copy(update={"root": workspace.home}),
            pid=process.pid,
            born=process.create_time(),
        ).write(folder / "job.json")
    return Job(folder)


def job_folders(workspace: Workspace) -> list[Path]:
    return [job.folder for job in jobs_of(workspace)]
